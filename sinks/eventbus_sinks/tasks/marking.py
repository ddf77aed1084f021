"""From a session's summary to its marked tasks."""

from collections import Counter
from collections.abc import Container, Iterator

from msgspec.structs import replace

from eventbus.session import Request, Session
from eventbus.session import Task as Item
from eventbus_sinks.records import short_id
from eventbus_sinks.tasks.store import Sheet, Status, Task

MOST_PAST_TASKS = 200


def mark(session: Session, earlier: Sheet | None) -> Sheet:
    """The summary is bounded, so what has dropped out of it is kept from the earlier sheet."""
    past = {task.id: task for task in earlier.tasks} if earlier else {}
    current = [_dated(task, past.pop(task.id, None)) for task in _tasks_of(session)]
    # An unfinished item that left Claude's list was deleted from it.
    kept = [
        replace(task, open=False, status="interrupted" if task.status == "working" else task.status)
        for task in past.values()
        if (task.kind == "request" or task.status == "done") and not _was_denied(task, session)
    ]
    kept.sort(key=lambda task: task.updated_at)
    tasks = kept[-MOST_PAST_TASKS:] + current
    return Sheet(session_id=session.id, updated_at=session.updated_at, tasks=tasks)


def _was_denied(task: Task, session: Session) -> bool:
    """Age takes requests from the front of the summary. Only a rule takes the newest."""
    newest = session.request.started_at if session.request else session.started_at
    return task.kind == "request" and task.status == "working" and task.updated_at >= newest


def without_closed(session: Session, closed: Container[str]) -> Session:
    """The session, less the work that the user has closed."""
    requests = [r for r in session.requests if _request_id(session, r) not in closed]
    tasks = [item for id, item in _items(session) if id not in closed]
    return replace(session, requests=requests, tasks=tasks)


def open_tasks(session: Session, closed: Container[str]) -> list[Task]:
    return [task for task in _tasks_of(session) if task.open and task.id not in closed]


def _tasks_of(session: Session) -> Iterator[Task]:
    for request in session.requests:
        # The last turn can have served several: people also type while Claude works.
        latest = request.ended_at == session.requests[-1].ended_at
        yield Task(
            id=_request_id(session, request),
            kind="request",
            subject=request.text,
            status=request.outcome,
            open=latest and request.outcome != "done",
            reason=_reason(session, request.outcome) if latest else None,
            files=request.files,
            session_id=session.id,
            project=session.project,
            updated_at=request.ended_at or request.started_at,
        )
    for id, item in _items(session):
        status = _status(session, item.status)
        yield Task(
            id=id,
            kind="task",
            subject=item.subject,
            status=status,
            open=status != "done",
            reason=_reason(session, status),
            session_id=session.id,
            project=session.project,
            updated_at=session.updated_at,
        )


def _request_id(session: Session, request: Request) -> str:
    return short_id(session.id, request.id)


def _items(session: Session) -> Iterator[tuple[str, Item]]:
    """An item is known by its wording: TodoWrite has no ids, and moves items about."""
    seen: Counter[str] = Counter()
    for item in session.tasks:
        seen[item.subject] += 1
        yield short_id(session.id, item.subject, str(seen[item.subject])), item


def _status(session: Session, clients_word: str) -> Status:
    """An item in progress shares the fate of the request, but only Claude can complete it."""
    if clients_word == "completed":
        return "done"
    if clients_word == "in_progress" and session.request and session.request.outcome != "done":
        return session.request.outcome
    return "open"


def _reason(session: Session, status: Status) -> str | None:
    if status == "failed" and session.error:
        return session.error
    if status in ("interrupted", "failed") and session.ended_at:
        return "the session died" if session.end_reason == "died" else "the session ended"
    return None


def _dated(task: Task, before: Task | None) -> Task:
    """A task keeps the time and the reason of its last change of status."""
    if before is None or before.status != task.status:
        return task
    return replace(task, updated_at=before.updated_at, reason=before.reason)
