"""Marks what each session finished and left open, and hands the open part back on resume."""

from collections.abc import Sequence

from anyio import to_thread
from pydantic import Field

from eventbus import LIFECYCLE, Event, Session, Sink
from eventbus.options import Seconds, Table
from eventbus_sinks import notes
from eventbus_sinks.tasks import marking, store

NOTE_LIMIT = 2500
_DIALOGS = ("PermissionRequest", "Elicitation", "Notification")  # these mark nothing
_HEADING = (
    "# Open tasks\n\n"
    "Recorded by eventbus: this work was unfinished when the session was last open. "
    "What the user asks next comes first.\n\n"
)


class TasksSink(Sink):
    """Marks each session's work as done, open, interrupted or failed."""

    class Options(Table):
        keep: Seconds = Field(
            30 * 86_400, description="How long a session's tasks stay after their last change."
        )

    options: Options
    events = (
        *(name for name in LIFECYCLE if name not in _DIALOGS),
        *("PostToolUse", "TaskCreated", "TaskCompleted", "RuleDecided"),
    )
    batch_size = 200
    host_only = cooperative = takes_nested = prepares_session = True

    def refusal(self, event: Event) -> str | None:
        return super().refusal(event) if event.session else "it changed no session's state or tasks"

    async def send_batch(self, events: Sequence[Event]) -> None:
        await to_thread.run_sync(self._record, [e.session for e in events if e.session])
        for event in events:
            if event.session is None:
                continue
            if event.type == "SessionStart" and event.text("source") == "resume":
                # This sink may be running late, and the work may be done by now.
                session = await self.bus.session(event.session.id) or event.session
                await self._hand_back(event.session, session)
            elif event.type in ("Stop", "SessionEnd"):
                self.bus.leave_note(event.session.id, "")

    async def maintain(self) -> None:
        await to_thread.run_sync(store.expire, self.bus.folder, self.options.keep)

    def _record(self, summaries: Sequence[Session]) -> None:
        saved = {id: store.load_sheet(self.bus.folder, id) for id in {s.id for s in summaries}}
        sheets = {id: sheet for id, sheet in saved.items() if sheet}
        for session in summaries:
            sheet = sheets.get(session.id)
            if sheet is None or sheet.updated_at <= session.updated_at:  # else it is a replay
                sheets[session.id] = marking.mark(session, sheet)
        for id, sheet in sheets.items():
            before = saved[id]
            if sheet.tasks != (before.tasks if before else []):
                store.save_sheet(self.bus.folder, sheet)

    async def _hand_back(self, resumed: Session, now: Session) -> None:
        closed = await to_thread.run_sync(store.closed_ids, self.bus.folder, now.id)
        still_open = {task.id for task in marking.open_tasks(now, closed)}
        tasks = [task for task in marking.open_tasks(resumed, closed) if task.id in still_open]
        self.bus.leave_note(now.id, _note(tasks))


def _note(tasks: Sequence[store.Task]) -> str:
    lines = [
        f"- [{task.status}] The user's request: {notes.line(task.subject, 700)}"
        if task.kind == "request"
        else f"- [{task.status}] {notes.line(task.subject, 200)}"
        for task in sorted(tasks, key=lambda task: task.status == "open")
    ]
    return _HEADING + notes.fit(lines, NOTE_LIMIT - len(_HEADING)) if lines else ""
