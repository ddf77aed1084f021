"""A `[[rules]]` table: a filter, and what the gate does with a call that matches it."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from eventbus.options import Seconds
from eventbus.session import EDITING_TOOLS
from eventbus.settings.filters import Filter, Several, Text

Action = Literal["deny", "ask", "allow", "context", "backup", "check"]

_EVENTS_OF = {
    "deny": ("PreToolUse", "UserPromptSubmit", "PermissionRequest"),
    "check": ("PreToolUse", "UserPromptSubmit", "PermissionRequest"),
    "ask": ("PreToolUse",),
    "allow": ("PermissionRequest",),
    "context": ("PreToolUse", "UserPromptSubmit", "SessionStart"),
    "backup": ("PreToolUse",),
}
_ACTIONS_WITH = {"text": ("context",), "files": ("context",), "run": ("context", "check")}

# What calls hold. A condition on anything else would leave its rule without effect, unnoticed.
_TOOL_EVENTS = ("PreToolUse", "PermissionRequest")
_FIELDS_OF: dict[tuple[str, ...], str] = {
    (*_TOOL_EVENTS, "UserPromptSubmit", "SessionStart"): """events projects agent_id agent_type
        context_window cwd effort hook_event_name model permission_mode prompt_id session_id
        session_title transcript_path""",
    _TOOL_EVENTS: """tools paths command content mcp_server permission_suggestions tool_input
        tool_name tool_use_id""",
    ("UserPromptSubmit",): "prompt attachments",
    ("SessionStart",): """source context_tokens estimated_cache_write_usd
        prompt_cache_likely_expired seconds_since_last_response""",
}
SOURCES = ("startup", "resume", "clear", "compact", "fork")
_SHELL_TOOLS, _READ_TOOLS = ["Bash", "PowerShell"], ["Read", "Grep", "Glob"]
_OTHER_TOOLS = ["Agent", "WebFetch", "WebSearch"]
_TOOLS_WITHOUT = {
    "paths": _SHELL_TOOLS + _OTHER_TOOLS,
    "fields.command": [*EDITING_TOOLS, *_READ_TOOLS, *_OTHER_TOOLS],
    "fields.content": _SHELL_TOOLS + _READ_TOOLS + _OTHER_TOOLS,
}


def _as_words(run: Any) -> Any:
    return ["/bin/sh", "-c", run] if isinstance(run, str) and run.strip() else run


class Rule(Filter):
    action: Action
    name: Text | None = Field(default=None, description="What messages and events call the rule")
    reason: Text | None = Field(default=None, description="Shown with a refusal or a question")
    text: Text | None = Field(default=None, description="Context for Claude")
    files: Several[Text] | None = Field(default=None, description="Files whose text is context")
    run: Annotated[Several[str], BeforeValidator(_as_words)] | None = Field(
        default=None, description="A program and its arguments, or a line for the shell"
    )
    timeout: Annotated[Seconds, Field(gt=0, le=30)] = 5
    on_failure: Literal["block", "continue"] | None = None

    @model_validator(mode="before")
    @classmethod
    def _fill_in(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        for key in ("command", "prompt", "content", "source"):
            if key in table:
                hint = ", or `run` to run a program" if key == "command" else ""
                raise ValueError(f"unknown key '{key}': write fields.{key} to match it{hint}")
        return {"tools": [*EDITING_TOOLS]} | table if table.get("action") == "backup" else table

    @model_validator(mode="after")
    def _check_action(self) -> Self:
        for key, actions in _ACTIONS_WITH.items():
            if getattr(self, key) and self.action not in actions:
                raise ValueError(f"`{key}` does not go with the action {self.action}")
        if self.run and not self.run[0].strip():
            raise ValueError("`run` is empty")
        if self.action == "check" and not self.run:
            raise ValueError("a check needs `run`")
        if self.action == "context" and not (self.text or self.files or self.run):
            raise ValueError("context needs `text`, `files` or `run`")
        if self.action == "allow" and not self.tools:
            raise ValueError("an allow rule must name its `tools`")
        if self.action in ("deny", "ask") and not (self.regexes() or self.unless):
            raise ValueError(f"without a condition, this would {self.action} every tool call")
        for event in self.hook_events:
            if event not in _EVENTS_OF[self.action]:
                possible = ", ".join(_EVENTS_OF[self.action])
                raise ValueError(f"{self.action} works on {possible}, not on {event}")
            if event == "SessionStart" and self.on_failure == "block":
                raise ValueError("the start of a session cannot be blocked")
        return self

    @model_validator(mode="after")
    def _check_conditions(self) -> Self:
        own = self.regexes()
        for key in own:
            for event in self.hook_events:
                if event not in _events_with(key):
                    raise ValueError(f"{event} has nothing that `{key}` could match")
            for tool in self.tools or ():
                if tool in _TOOLS_WITHOUT.get(key, ()):
                    hint = ". Give it a rule with fields.command" if tool in _SHELL_TOOLS else ""
                    raise ValueError(f"a call of {tool} has nothing that `{key}` could match{hint}")
        for key in (key for exception in self.unless or () for key in exception.regexes()):
            if not set(self.hook_events) & set(_events_with(key)):
                raise ValueError(
                    f"{self.hook_events[0]} has nothing that `unless.{key}` could match"
                )
        for regex in self.fields.get("source", ()):
            if not any(re.search(regex, source) for source in SOURCES):
                raise ValueError(f"fields.source: '{regex}' is none of {', '.join(SOURCES)}")
        if self.action == "allow" and "tool_input" in self.fields:
            raise ValueError("an allow rule must name a field of tool_input, not all of it")
        return self

    @property
    def hook_events(self) -> list[str]:
        """The events that are named, or else the one that the action and conditions imply."""
        if self.events:
            return list(dict.fromkeys(self.events))
        if "prompt" in self.fields:
            return ["UserPromptSubmit"]
        if self.action == "context" and all(
            "SessionStart" in _events_with(key) for key in self.regexes()
        ):
            return ["SessionStart"]
        return [_EVENTS_OF[self.action][0]]

    @property
    def blocks_on_failure(self) -> bool:
        if self.on_failure is None:
            return self.action in ("deny", "check")
        return self.on_failure == "block"

    def label(self, index: int) -> str:
        return self.name or f"#{index + 1}"


def _events_with(key: str) -> tuple[str, ...]:
    """The events that have what a condition asks about."""
    name = key.removeprefix("fields.").partition(".")[0]
    for events, names in _FIELDS_OF.items():
        if name in names.split():
            return events
    raise ValueError(
        f"a hook has no field '{name}'. A tool's own are written as fields.tool_input.{name}"
    )
