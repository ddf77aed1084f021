"""The data of each view."""

from contextlib import aclosing, suppress
from datetime import datetime
from pathlib import Path

import anyio
from anyio import to_thread
from msgspec import Struct
from msgspec.structs import replace
from starlette.exceptions import HTTPException
from starlette.requests import Request

from eventbus import views
from eventbus.approvals.display import Card, card_of
from eventbus.approvals.waiting import waiting_requests
from eventbus.event import Event
from eventbus.hook.approve import MAX_SHOWN
from eventbus.privacy.scrub import Scrubber
from eventbus.queue.query import Query
from eventbus.session import Session
from eventbus.status import host_status, queue_status
from eventbus.web.guard import is_local
from eventbus.web.site import Site
from eventbus.words import clip
from eventbus_sinks.checkpoint import store as checkpoint_store
from eventbus_sinks.tasks import store as task_store

MAX_SESSIONS = 200
PAGE = 100
#: Of a session's jobs and checkpoints, and of a sink's dead letters.
LATEST = 20
SEARCH_SECONDS = 3
_LINE = 300


class SessionRow(Struct):
    id: str
    project: str | None
    branch: str | None
    host: str
    state: str
    request: str | None
    detail: str | None
    #: When it came into its state.
    since: datetime


class EventRow(Struct):
    id: str
    type: str
    time: datetime
    project: str | None
    headline: str


class Page(Struct):
    events: list[Event]
    more: bool = False
    #: The time ran out before the oldest event was reached.
    partial: bool = False


async def sessions(site: Site, request: Request) -> object:
    rows = [_session_row(session) for session in await site.archive.sessions(MAX_SESSIONS)]
    sinks = await site.archive.sinks()
    return {
        "team": site.team,
        "sessions": sorted(rows, key=_urgency),
        "approvals": await cards(site, request),
        "troubled_sinks": sum(bool(sink.problem or sink.dead) for sink in sinks),
    }


async def session(site: Site, request: Request) -> object:
    summary = await site.archive.session(request.query_params.get("id", ""))
    if summary is None:
        raise HTTPException(404, "This session is not stored, or no longer.")
    # Redis has no index by session, and would be read to its very start.
    own = Query(session_id=summary.id, since=summary.started_at if site.team else None)
    timeline = await _read(site, own, request.query_params.get("before"))
    jobs = await _read(site, replace(own, types=["JobFinished"]), limit=LATEST)
    return {
        "session": summary,
        "timeline": _rows(timeline, _without_starts(timeline.events)),
        "jobs": [{"id": job.id, "time": job.time, "data": job.data} for job in jobs.events],
        "tasks": await to_thread.run_sync(_tasks, site, summary),
        "checkpoints": [] if site.team else await to_thread.run_sync(_checkpoints, site, summary),
    }


async def events(site: Site, request: Request) -> object:
    given = request.query_params
    query = Query(session_id=given.get("session"), text=given.get("text"))
    page = await _read(site, query, given.get("before"))
    return _rows(page, page.events)


async def event(site: Site, request: Request) -> object:
    found = await site.archive.event(request.query_params.get("id", ""))
    if found is None:
        raise HTTPException(404, "This event is not stored, or no longer.")
    fates = await views.explain(site.home, site.archive, found)
    return {"event": found, "headline": views.headline(found), "fates": fates}


async def sinks(site: Site, request: Request) -> object:
    status = await (
        queue_status(site.archive) if site.team else host_status(site.home, site.archive)
    )
    dead = {
        sink.name: [
            {"event": _event_row(letter.event), "reason": letter.reason, "at": letter.at}
            for letter in await site.archive.dead_letters(sink.name, LATEST)
        ]
        for sink in status.sinks
        if sink.dead
    }
    return {"status": status, "dead": dead}


async def cards(site: Site, request: Request) -> list[Card]:
    """The waiting permission requests, as this viewer may see them."""
    waiting = [] if site.team else await waiting_requests(site.home, site.archive)
    if is_local(request) or not waiting:
        return [card_of(one) for one in waiting]
    scrubber = Scrubber(site.redactor(), file_contents=True, max_text=MAX_SHOWN)
    return [
        card_of(one, lambda value: scrubber.scrub("", {"tool_input": value})["tool_input"])
        for one in waiting
    ]


def _session_row(session: Session) -> SessionRow:
    request, pending = session.request, session.pending
    since, detail = session.ended_at or session.updated_at, session.error or session.last_reply
    if pending:
        since, detail = pending.since, f"{pending.tool}: {pending.subject}".removesuffix(": ")
    elif session.state == "working":
        since, detail = request.started_at if request else since, _progress(session)
    elif request and request.ended_at and not session.ended_at:
        since = request.ended_at
        if session.background:
            detail = f"Still running: {', '.join(work.description for work in session.background)}"
    return SessionRow(
        session.id,
        session.project,
        session.branch,
        session.host,
        "died" if session.ended_at and session.end_reason == "died" else session.state,
        clip(request.text, _LINE) if request else None,
        detail and clip(detail, _LINE),
        since,
    )


def _progress(session: Session) -> str | None:
    if not (open_tasks := session.open_tasks):
        return None
    current = next((task for task in open_tasks if task.status == "in_progress"), open_tasks[0])
    done = len(session.tasks) - len(open_tasks)
    return f"{done} of {len(session.tasks)} tasks done · {current.subject}"


def _urgency(row: SessionRow) -> tuple[int, float]:
    """Who has waited longest comes first. The rest follow by their latest change of state."""
    return (0, row.since.timestamp()) if row.state == "waiting" else (1, -row.since.timestamp())


async def _read(site: Site, query: Query, before: str | None = None, limit: int = PAGE) -> Page:
    """The newest events, or those that follow the one with the id `before`."""
    page = Page([])
    async with aclosing(site.archive.scan(query, newest_first=True)) as scan:
        with anyio.move_on_after(SEARCH_SECONDS) as search:
            async for event in scan:
                if before:
                    before = None if event.id == before else before
                elif len(page.events) < limit:
                    page.events.append(event)
                else:
                    page.more = True
                    break
    page.partial = search.cancelled_caught
    return page


def _rows(page: Page, shown: list[Event]) -> object:
    return {
        "events": [_event_row(event) for event in shown],
        "older": page.events[-1].id if page.more else None,
        "partial": page.partial,
    }


def _event_row(event: Event) -> EventRow:
    return EventRow(event.id, event.type, event.time, event.project, views.headline(event))


def _without_starts(events: list[Event]) -> list[Event]:
    """A finished tool call needs one line, not two."""
    ended = {one.text("tool_use_id") for one in events if one.type.startswith("PostToolUse")}
    return [
        one
        for one in events
        if one.type != "PreToolUse" or (one.text("tool_use_id") or "") not in ended
    ]


def _tasks(site: Site, session: Session) -> object:
    if site.team or "tasks" not in site.settings.sinks:
        return session.tasks
    return task_store.list_tasks(site.home.sink_folder("tasks"), session.id)


def _checkpoints(site: Site, session: Session) -> object:
    folder = site.home.sink_folder("checkpoint")
    return [
        {"id": one.id, "time": one.time, "reason": one.reason, "text": _markdown(folder, one)}
        for one in checkpoint_store.list_checkpoints(folder, session.id, LATEST)
    ]


def _markdown(folder: Path, checkpoint: checkpoint_store.Checkpoint) -> str | None:
    with suppress(FileNotFoundError):  # it has just expired
        return checkpoint_store.read_markdown(folder, checkpoint)
    return None
