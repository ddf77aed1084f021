"""The one matcher of sinks and rules. `eventbus.settings.filters` compiles what it runs."""

import _sre  # type: ignore[import-not-found]
import posix

TYPE_CHECKING = False
if TYPE_CHECKING:
    from re import Pattern
    from typing import Any

    #: The arguments of `_sre.compile`. Importing `re` takes longer than a whole hook.
    Program = tuple[Any, ...]
    #: Each config key, such as `tools` or `fields.command`, with its patterns.
    Conditions = list[tuple[str, list[Program]]]
    #: The ways to write one thing, such as a path from the root and from the project.
    Value = tuple[str, ...]

COMMAND = "fields.command"
#: The commands of a line that does nothing but run them. Only these can be allowed.
PLAIN_COMMAND = "fields.command (each command, in full)"

_PATH_FIELDS = (
    "tool_input.file_path",
    "tool_input.notebook_path",
    "tool_input.path",
    "file_path",
    "paths",
)
_CONTENT_FIELDS = ("content", "new_string", "new_source", "edits.new_string")
_WORKTREES = "./.claude/worktrees/"
_MAX_LINKS = 40


class Call:
    """An event as filters see it. Each value is worked out when a filter first asks for it."""

    def __init__(
        self, event: str, data: "dict[str, Any]", project: str | None, follow_links: bool = False
    ) -> None:
        self.event, self.data, self.project = event, data, project
        self._follow_links = follow_links
        self._known: dict[str, list[Value]] = {}

    def values(self, key: str) -> "list[Value]":
        if key not in self._known:
            if key == "paths":
                self._known[key] = [self._path_forms(path) for path in self._paths()]
            else:
                self._known[key] = [(text,) for text in self._texts(key)]
        return self._known[key]

    def field(self, dotted: str) -> list[str]:
        """The texts at a dotted name. A list stands for its items, a table for its values."""
        found = []
        pending: list[tuple[Any, list[str]]] = [(self.data, dotted.split("."))]
        while pending:
            value, names = pending.pop()
            if isinstance(value, list):
                pending += [(item, names) for item in reversed(value)]
            elif isinstance(value, dict):
                pending.append((value.get(names[0]) if names else [*value.values()], names[1:]))
            elif value is not None and not names:
                found.append(value if isinstance(value, str) else str(value).lower())
        return found

    def _texts(self, key: str) -> list[str]:
        if key == "events":
            return [self.event]
        if key == "tools":
            return self.field("tool_name")
        if key == "projects":
            return self._spellings(self.project) if self.project else []
        if key == "fields.content":
            return [text for name in _CONTENT_FIELDS for text in self.field(f"tool_input.{name}")]
        if key not in (COMMAND, PLAIN_COMMAND):
            return self.field(key.removeprefix("fields."))

        from . import shell

        lines = self.field("tool_input.command") or self.field("command")
        if key == COMMAND:
            return [text for line in lines for text in shell.readings(line)]
        if len(lines) != 1 or "true" in self.field("tool_input.dangerouslyDisableSandbox"):
            return []
        return [shell.join(words) for words in shell.plain_commands(lines[0])]

    def _paths(self) -> list[str]:
        cwd = next(iter(self.field("cwd")), self.project or "/")
        paths = []
        for path in [path for name in _PATH_FIELDS for path in self.field(name) if path]:
            if path == "~" or path.startswith("~/"):
                path = posix.environ.get(b"HOME", b"").decode(errors="surrogateescape") + path[1:]
            paths += self._spellings(path if path.startswith("/") else f"{cwd}/{path}")
        return paths

    def _spellings(self, path: str) -> list[str]:
        """As written, then where it leads, whether `..` is applied after links or before."""
        written = resolve(path, follow_links=False)
        if not self._follow_links:
            return [written]
        real = [resolve(one) for one in dict.fromkeys((path, written))]
        return list(dict.fromkeys((written, *real)))

    def _path_forms(self, path: str) -> "Value":
        forms = [path]
        for (project,) in self.values("projects"):
            if f"{path}/".startswith(inside := project.rstrip("/") + "/"):
                forms.append(relative := "./" + path[len(inside) :])
                if relative.startswith(_WORKTREES):
                    forms.append("./" + relative.removeprefix(_WORKTREES).partition("/")[2])
        return tuple(forms)


class Matcher:
    """Every condition must hold, and no exception.

    An event can have several values for a key: a link and its target, the commands of a line.
    One that matches is enough, and an exception must cover all that did. A `strict` matcher, which
    grants something, turns that around: all must match in full, and one excepted value undoes it.
    """

    def __init__(self, conditions: "Conditions", unless: "list[Conditions]", strict: bool) -> None:
        own, *exceptions = (
            [(key, [_sre.compile(*one) for one in programs]) for key, programs in table]
            for table in (conditions, *unless)
        )
        steps = [(False, [condition]) for condition in own] + [(True, one) for one in exceptions]
        # The user's own patterns can run away, so they come after all else that rules a call out.
        self._steps = sorted(steps, key=lambda step: step[1][-1][0].startswith("fields."))
        self._strict = strict

    def mismatch(self, call: Call) -> str | None:
        """Why the call does not match, or None if it does."""
        hits: dict[str, list[Value]] = {}
        for is_exception, table in self._steps:
            key, patterns = table[0]
            if is_exception:
                if all(self._excepts(call, hits, *condition) for condition in table):
                    return f"excepted by unless.{key}"
            elif self._strict:
                if not _all_match(call.values(key), [one.fullmatch for one in patterns]):
                    return f"no match for {key}"
            elif not hits.setdefault(key, _hits(call, key, patterns)):
                return f"no match for {key}"
        return None

    def _excepts(
        self, call: Call, hits: "dict[str, list[Value]]", key: str, patterns: "list[Pattern[str]]"
    ) -> bool:
        if self._strict:
            # What a line with a variable or the like would run is unknown, so it may be excepted.
            unknown = key == COMMAND and call.values(key) and not call.values(PLAIN_COMMAND)
            return bool(unknown or _hits(call, key, patterns))
        return _all_match(hits.get(key) or call.values(key), [one.search for one in patterns])


def _hits(call: Call, key: str, patterns: "list[Pattern[str]]") -> "list[Value]":
    hits = []
    for pattern in patterns:
        found = [value for value in call.values(key) if any(map(pattern.search, value))]
        if key == COMMAND and not found:  # a pattern may span commands, or name a redirect
            lines = call.field("tool_input.command")
            found = [(match[0],) for line in lines for match in pattern.finditer(line)]
        hits += found
    return hits


def _all_match(values: "list[Value]", tests: "list[Any]") -> bool:
    return bool(values) and all(
        any(test(form) for form in value for test in tests) for value in values
    )


def resolve(path: str, follow_links: bool = True) -> str:
    """An absolute path without `.`, `..` and links. It need not exist."""
    resolved, links = "", 0
    pending = path.split("/")[::-1]
    while pending:
        name = pending.pop()
        if name == "..":
            resolved = resolved.rpartition("/")[0]
        elif name not in ("", "."):
            target = _link_target(f"{resolved}/{name}") if follow_links else None
            if target is None:
                resolved += f"/{name}"
            elif (links := links + 1) > _MAX_LINKS:
                raise OSError("the path leads through a loop of symbolic links")
            else:
                resolved = "" if target.startswith("/") else resolved
                pending += target.split("/")[::-1]
    return resolved or "/"


def _link_target(path: str) -> str | None:
    try:
        return posix.readlink(path)
    except OSError:
        return None
