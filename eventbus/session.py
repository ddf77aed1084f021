"""What is known about a session. `eventbus.intake.fold` builds it; every list is bounded."""

from datetime import datetime
from typing import Literal

import msgspec
from msgspec import Struct, field

Outcome = Literal["working", "done", "interrupted", "failed"]
SessionState = Literal["idle", "working", "waiting", "done", "interrupted", "failed", "ended"]

#: The tools that change a file, and name it.
EDITING_TOOLS = ("Edit", "Write", "MultiEdit", "NotebookEdit")


class Request(Struct):
    """Something the user asked for. Background work can stretch it over several turns."""

    id: str
    text: str
    started_at: datetime
    outcome: Outcome = "working"
    ended_at: datetime | None = None
    files: list[str] = []


class Turn(Struct):
    prompt_id: str | None
    started_at: datetime
    ended_at: datetime | None = None


class Task(Struct):
    """An item of Claude's own task list."""

    id: str
    subject: str
    status: str = "pending"  # the client's word: pending, in_progress or completed


class Call(Struct):
    """A finished tool call. `subject` is its command, path, URL or question."""

    tool: str
    subject: str
    failed: bool = False
    output: str | None = None


class Pending(Struct):
    """What the session waits for the user to answer."""

    tool: str
    subject: str
    since: datetime
    choices: list[str] = []
    agent_id: str | None = None


class Subagent(Struct):
    id: str
    type: str
    started_at: datetime | None = None
    ended_at: datetime | None = None
    result: str | None = None


class Background(Struct):
    """Work that was still running when the last turn ended."""

    id: str
    type: str
    description: str


class Counts(Struct):
    prompts: int = 0
    tool_calls: int = 0
    tool_failures: int = 0
    subagents: int = 0
    compactions: int = 0
    notifications: dict[str, int] = {}
    working_seconds: float = 0
    waiting_seconds: float = 0


class Session(Struct, kw_only=True):
    id: str
    state: SessionState = "idle"
    started_at: datetime
    updated_at: datetime
    ended_at: datetime | None = None
    end_reason: str | None = None  # the client's reason, or "died"
    start_seen: bool = False

    host: str = ""
    remote: bool = False  # it reports over HTTP, so its paths are not this machine's
    project: str | None = None
    cwd: str | None = None
    branch: str | None = None
    model: str | None = None
    attended: bool | None = None  # False under `claude -p`; None if the client did not say
    pid: int | None = None
    transcript_path: str | None = None
    temp_dirs: list[str] = []  # where the client and its tools put temporary files

    requests: list[Request] = []  # the first one and the latest ones
    turn: Turn | None = None
    pending: Pending | None = None
    last_reply: str | None = None
    error: str | None = None  # why the last turn failed
    tasks: list[Task] = []
    files: list[str] = []  # changed by a tool, the most recent last
    commands: list[Call] = []
    failures: list[Call] = []
    subagents: list[Subagent] = []
    background: list[Background] = []
    counts: Counts = field(default_factory=Counts)

    @property
    def request(self) -> Request | None:
        """The request being worked on, or the last one that was."""
        return self.requests[-1] if self.requests else None

    @property
    def open_tasks(self) -> list[Task]:
        return [task for task in self.tasks if task.status != "completed"]

    @property
    def in_turn(self) -> bool:
        return self.turn is not None and self.turn.ended_at is None

    @property
    def unfinished(self) -> bool:
        return bool(self.open_tasks) or (
            self.request is not None and self.request.outcome != "done"
        )

    @property
    def finished(self) -> bool:
        """The request is done, and no background subagent will take it up again."""
        return (
            self.request is not None
            and self.request.outcome == "done"
            and not any(work.type == "subagent" for work in self.background)
        )

    def copy(self) -> "Session":
        return decode_session(msgspec.json.encode(self))


decode_session = msgspec.json.Decoder(Session).decode
