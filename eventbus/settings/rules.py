"""A `[[rules]]` table: a filter, and what the gate does with a call that matches it."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from eventbus.options import Seconds
from eventbus.settings.filters import Filter, Several, Text

Action = Literal["deny", "ask", "allow", "context", "backup", "check"]

EDIT_TOOLS = ["Edit", "Write", "MultiEdit", "NotebookEdit"]
_EVENTS_OF = {
    "deny": ("PreToolUse", "UserPromptSubmit", "PermissionRequest"),
    "check": ("PreToolUse", "UserPromptSubmit", "PermissionRequest"),
    "ask": ("PreToolUse",),
    "allow": ("PermissionRequest",),
    "context": ("PreToolUse", "UserPromptSubmit", "SessionStart"),
    "backup": ("PreToolUse",),
}
_ACTIONS_WITH = {"text": ("context",), "files": ("context",), "run": ("context", "check")}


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
        return {"tools": EDIT_TOOLS} | table if table.get("action") == "backup" else table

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
            for key in self.regexes():
                if event not in _events_with(key):
                    raise ValueError(f"{event} has nothing that `{key}` could match")
            if event == "SessionStart" and self.on_failure == "block":
                raise ValueError("the start of a session cannot be blocked")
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
    if key.startswith(("tools", "paths", "fields.tool_")) or key in (
        "fields.command",
        "fields.content",
    ):
        return "PreToolUse", "PermissionRequest"
    only = {"fields.prompt": ("UserPromptSubmit",), "fields.source": ("SessionStart",)}
    return only.get(key, ("PreToolUse", "PermissionRequest", "UserPromptSubmit", "SessionStart"))
