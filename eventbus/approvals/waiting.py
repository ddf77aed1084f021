"""The requests that still wait, without those that their terminal or a rule has dealt with."""

from contextlib import aclosing, suppress
from datetime import timedelta

from anyio import to_thread

from eventbus.approvals import channel
from eventbus.approvals.channel import Request
from eventbus.errors import UserError
from eventbus.event import Event
from eventbus.home import Home
from eventbus.privacy.redact import REDACTED
from eventbus.queue.interface import Archive, QueueUnavailable
from eventbus.queue.query import Query

_CALL_ENDS = ("PostToolUse", "PostToolUseFailure")
_TURN_ENDS = ("Stop", "StopFailure", "Interrupt", "TurnAbandoned", "SubagentStop")
_SESSION_ENDS = ("SessionEnd", "SessionDied")
#: The gate starts together with the approvals hook, and may have answered before that one waits.
_HEAD_START = timedelta(seconds=2)
_COMPARED = 200  # characters of a command: intake may have cut the rest


async def waiting_requests(home: Home, archive: Archive) -> list[Request]:
    """The oldest first."""
    found = []
    for request_id in channel.waiting_ids(home):
        with suppress(UserError):  # its hook has just left, or hangs
            request = await to_thread.run_sync(channel.read, home, request_id)
            if await _is_overtaken(request, archive):
                await to_thread.run_sync(channel.withdraw, home, request_id)
            else:
                found.append(request)
    return sorted(found, key=lambda request: request.since)


async def _is_overtaken(request: Request, archive: Archive) -> bool:
    types = [*_CALL_ENDS, *_TURN_ENDS, *_SESSION_ENDS, "RuleDecided"]
    query = Query(session_id=request.session_id, types=types, since=request.since - _HEAD_START)
    with suppress(QueueUnavailable):
        async with aclosing(archive.scan(query, newest_first=True)) as events:
            async for event in events:
                if _ends(event, request):
                    return True
    return False


def _ends(event: Event, request: Request) -> bool:
    if event.type == "RuleDecided":
        answers = event.text("event") == "PermissionRequest"
        return answers and event.text("action") in ("allow", "deny") and _same_call(event, request)
    if event.time < request.since:
        return False
    if event.type in _SESSION_ENDS:
        return True
    same_agent = event.text("agent_id") == request.agent_id
    return same_agent and (event.type in _TURN_ENDS or _same_call(event, request))


def _same_call(event: Event, request: Request) -> bool:
    """A request has no id of its tool call, so the call is known by what it acts on."""
    data = {"tool_input": request.tool_input}
    asked = Event(id="", type="", time=request.since, host="", data=data).subject
    start, cut, _ = event.subject[:_COMPARED].partition(REDACTED)
    same = asked.startswith(start) if cut else asked[:_COMPARED] == start
    return same and event.tool == request.tool_name
