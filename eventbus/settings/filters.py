"""The filter language that sinks and rules share."""

import difflib
import logging
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import lru_cache
from threading import current_thread, main_thread
from typing import Annotated, Any, Self, TypeVar

import msgspec
from pydantic import BeforeValidator, Field, field_validator, model_validator

from eventbus.event import BUS_EVENTS, CLIENT_EVENTS, Event
from eventbus.hook.limit import Overdue, TimeLimit
from eventbus.hook.matcher import COMMAND, PLAIN_COMMAND, Call, Matcher
from eventbus.options import Table
from eventbus.settings.patterns import name_regex, path_regexes, program

log = logging.getLogger("eventbus.filters")

CLIENT_TOOLS = frozenset(
    """Agent AskUserQuestion Bash BashOutput CronCreate CronDelete CronList Edit EnterPlanMode
    EnterWorktree ExitPlanMode ExitWorktree Glob Grep KillShell LSP Monitor MultiEdit NotebookEdit
    NotebookRead PowerShell Read SendMessage Skill Task TaskCreate TaskGet TaskList TaskOutput
    TaskStop TaskUpdate TeamCreate TeamDelete TodoRead TodoWrite ToolSearch WebFetch WebSearch
    Write""".split()  # noqa: SIM905
)
_SHORT_FIELDS = ("command", "prompt", "content")
_NAME = re.compile(r"(?!.*\.\*)[\w.:*?\[\]-]+")

# A regular expression, a Windows path, several globs in one text, or a stray space.
_NO_GLOB = re.compile(r"[\\|]|^\^|\$$|^[^{]*,\s*[*.~]|^\s|\s$")
#: Of the processor's time, so that a busy or sleeping machine does not count.
_PATTERN_SECONDS = 0.5

Item = TypeVar("Item")
#: A list that is not empty. A single item stands for a list of one.
Several = Annotated[
    list[Item],
    Field(min_length=1),
    BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value]),
]
Text = Annotated[str, Field(min_length=1)]


class Conditions(Table):
    """All keys that are given must hold. Of a key's patterns, one is enough."""

    events: Several[Text] | None = Field(default=None, description="Event types; `*` is a wildcard")
    tools: Several[Text] | None = Field(default=None, description="Tool names; `*` is a wildcard")
    paths: Several[Text] | None = Field(
        default=None, description="Globs for the file that is acted on"
    )
    projects: Several[Text] | None = Field(
        default=None, description="Project names, folders or globs"
    )
    fields: dict[str, Several[Text]] = Field(
        default={}, description="Regular expressions, by field"
    )

    @field_validator("events")
    @classmethod
    def _check_events(cls, names: list[str] | None) -> list[str] | None:
        return names and [_spell(name, CLIENT_EVENTS | BUS_EVENTS, "event") for name in names]

    @field_validator("tools")
    @classmethod
    def _check_tools(cls, names: list[str] | None) -> list[str] | None:
        names = names and [_spell(name, CLIENT_TOOLS, "tool") for name in names]
        renamed = names and "Task" in names and "Agent" not in names  # the client takes both names
        return [*names, "Agent"] if names and renamed else names

    @field_validator("paths", "projects")
    @classmethod
    def _check_globs(cls, globs: list[str] | None) -> list[str] | None:
        for glob in globs or ():
            if glob.startswith(("!", "$")):
                raise ValueError(f"'{glob}': use `unless` for exceptions, and ~ for your home")
            if _NO_GLOB.search(glob):
                raise ValueError(f"'{glob}' is not one glob, such as src/**/*.py or *.{{js,ts}}")
            if not path_regexes(glob):
                raise ValueError(f"'{glob}' names nothing")
        return globs

    @field_validator("fields", mode="before")
    @classmethod
    def _flatten_fields(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        flat = list(_flatten(table, ""))
        if len(dict(flat)) < len(flat):
            raise ValueError("one field is given under two names")
        return dict(flat)

    @field_validator("fields")
    @classmethod
    def _check_regexes(cls, fields: dict[str, list[str]]) -> dict[str, list[str]]:
        for name, regexes in fields.items():
            if name != "prompt_id" and (meant := _likely_meant(name, _SHORT_FIELDS)):
                raise ValueError(f"unknown field '{name}' (did you mean '{meant}'?)")
            for regex in regexes:
                if "\b" in regex:
                    raise ValueError(rf"{name}: TOML reads \b as a backspace; use 'single quotes'")
                try:
                    program(regex)
                except (re.error, OverflowError, RecursionError) as error:
                    raise ValueError(f"{name}: not a regular expression: {error}") from None
        return fields

    def regexes(self, *, confined: bool = False) -> dict[str, list[str]]:
        """The conditions as regular expressions by config key, the cheapest to test first."""
        found = {
            "events": [name_regex(name) for name in self.events or ()],
            "tools": [name_regex(name) for name in self.tools or ()],
            "projects": [r for one in self.projects or () for r in path_regexes(one, project=True)],
            "paths": [r for one in self.paths or () for r in path_regexes(one, confined=confined)],
        } | {f"fields.{name}": regexes for name, regexes in self.fields.items()}
        return {key: regexes for key, regexes in found.items() if regexes}


class Filter(Conditions):
    unless: Several[Conditions] | None = Field(
        default=None, description="Exceptions, with the same keys"
    )

    @model_validator(mode="after")
    def _check_exceptions(self) -> Self:
        if not all(exception.regexes() for exception in self.unless or ()):
            raise ValueError("an `unless` without a condition would except everything")
        return self

    def plan(self, *, strict: bool = False) -> tuple[Any, Any, bool]:
        """The arguments of a `Matcher`, as plain data. The event's type is left to the caller."""
        own = self.regexes(confined=strict)
        own.pop("events", None)
        if strict and COMMAND in own:
            own[PLAIN_COMMAND] = own.pop(COMMAND)
        conditions, *unless = (
            [(key, [program(regex) for regex in regexes]) for key, regexes in table.items()]
            for table in (own, *(exception.regexes() for exception in self.unless or ()))
        )
        return conditions, unless, strict

    def compile(self, default_events: Sequence[str] = ("*",)) -> Callable[[Event], str | None]:
        """A function that says why an event does not match, or returns None if it does."""
        names = [re.compile(name_regex(name)) for name in self.events or default_events]

        @lru_cache(maxsize=256)
        def wrong_type(type: str) -> str | None:
            return None if any(name.match(type) for name in names) else "no match for events"

        conditions, unless, strict = self.plan()
        if not conditions and not unless:
            return lambda event: wrong_type(event.type)
        matcher = Matcher(conditions, unless, strict)
        fields = {name.split(".")[0] for one in (self, *(self.unless or ())) for name in one.fields}
        envelope = fields & {"session", "session_id", "host", "nested"}

        def mismatch(event: Event) -> str | None:
            if reason := wrong_type(event.type):
                return reason
            data = event.data
            if envelope:
                data = data | {name: msgspec.to_builtins(getattr(event, name)) for name in envelope}
            call = Call(event.type, data, event.project)
            # Only the main thread gets signals. It is where the daemon and workers route events.
            if not fields or current_thread() is not main_thread():
                return matcher.mismatch(call)
            try:
                with TimeLimit(_PATTERN_SECONDS, cpu=True):
                    return matcher.mismatch(call)
            except Overdue as error:
                log.warning(
                    "%s was filtered, as a pattern in `fields` ran away: %s", event.id, error
                )
                return f"a pattern in `fields` ran away: {error}"

        return mismatch


def _spell(name: str, known: Collection[str], noun: str) -> str:
    """The client's spelling of a name. Others pass, unless they look like a slip."""
    name = name.strip()
    if name in known:
        return name
    if not _NAME.fullmatch(name):
        raise ValueError(f"'{name}' is not one {noun} name: list names, with * as the wildcard")
    meant = None if set(name) & set("*?[") else _likely_meant(name, known)
    if meant and meant.lower() != name.lower():
        raise ValueError(f"unknown {noun} '{name}' (did you mean '{meant}'?)")
    return meant or name


def _likely_meant(name: str, known: Collection[str]) -> str | None:
    spellings = {one.lower(): one for one in known if abs(len(one) - len(name)) <= 3}
    close = difflib.get_close_matches(name.lower(), spellings, n=1, cutoff=0.8)
    return spellings[close[0]] if close and name not in known else None


def _flatten(table: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    """TOML reads `a.b = 1` as nested tables. Numbers and booleans stand for just themselves."""
    for key, value in table.items():
        name = f"{prefix}{key}".removeprefix("data.")
        if isinstance(value, dict) and value:
            yield from _flatten(value, f"{name}.")
        else:
            items = value if isinstance(value, list) else [value]
            regexes = [f"^{str(one).lower()}$" if isinstance(one, int) else one for one in items]
            yield "command" if name == "tool_input.command" else name, regexes
