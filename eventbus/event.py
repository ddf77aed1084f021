"""The event that sinks receive, and the names of its types."""

from datetime import datetime
from typing import Any

import msgspec

from eventbus.session import Session

#: The turning points of a session. These events always carry the session summary.
LIFECYCLE = (
    "SessionStart",
    "UserPromptSubmit",
    "PermissionRequest",
    "Elicitation",
    "Notification",
    "SubagentStop",
    "Stop",
    "StopFailure",
    "Interrupt",
    "TurnAbandoned",
    "PreCompact",
    "PostCompact",
    "SessionEnd",
    "SessionDied",
)

CLIENT_EVENTS = frozenset(
    """SessionStart SessionEnd Setup UserPromptSubmit UserPromptExpansion PreSkillShellCommand
    PreToolUse PostToolUse PostToolUseFailure PostToolBatch PermissionRequest PermissionDenied
    Notification Stop StopFailure Interrupt SubagentStart SubagentStop TaskCreated TaskCompleted
    TeammateIdle PreCompact PostCompact PreModelSwitch PostModelSwitch Elicitation
    ElicitationResult ConfigChange InstructionsLoaded CwdChanged DirectoryAdded FileChanged
    MessageDisplay WorktreeCreate WorktreeRemove""".split()  # noqa: SIM905
)

#: Raised by the bus itself.
BUS_EVENTS = frozenset(
    """TurnAbandoned SessionDied FilesDeleted TempCleared JobFinished RuleDecided
    ApprovalDecided""".split()  # noqa: SIM905
)

REMOTE_HOST = "remote"

_SUBJECT_KEYS = ("command", "file_path", "notebook_path", "url", "pattern", "query", "description")


class Event(msgspec.Struct, kw_only=True, dict=True):
    """One normalized, redacted event. A repeated delivery has the same `id`."""

    v: int = 1
    id: str
    type: str
    time: datetime
    host: str
    session_id: str | None = None
    project: str | None = None
    #: The client's other fields, under the client's names.
    data: dict[str, Any] = {}
    #: The session as it was just after this event. Present on lifecycle events, and on
    #: any other that changed the session's state or tasks.
    session: Session | None = None
    #: True if a program that a sink started caused this event.
    nested: bool = False

    @property
    def remote(self) -> bool:
        """It came over HTTP, so its paths and processes are another machine's."""
        return self.host == REMOTE_HOST

    @property
    def tool(self) -> str | None:
        return self.text("tool_name")

    @property
    def path(self) -> str | None:
        """The file that the event is about."""
        return (
            self.text("tool_input", "file_path")
            or self.text("tool_input", "notebook_path")
            or self.text("file_path")
        )

    @property
    def subject(self) -> str:
        """What a tool call acts on: its command, path, URL or question."""
        for key in _SUBJECT_KEYS:
            if found := self.text("tool_input", key):
                return found
        return self.text("tool_input", "questions", 0, "question") or ""

    def get(self, *keys: str | int) -> Any:
        """The value at `keys` in `data`, or None if the payload has another shape."""
        value: Any = self.data
        try:
            for key in keys:
                value = value.get(key) if type(value) is dict else value[key]
                if value is None:
                    break
        except (IndexError, TypeError):
            return None
        return value

    def text(self, *keys: str | int) -> str | None:
        """Like `get`, but None for anything that is not a string."""
        value = self.get(*keys)
        return value if type(value) is str else None

    def to_json(self) -> bytes:
        return msgspec.json.encode(self)

    @staticmethod
    def from_json(body: bytes | str) -> "Event":
        return _decode(body)


_decode = msgspec.json.Decoder(Event).decode
