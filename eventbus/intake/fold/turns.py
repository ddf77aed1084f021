"""Sessions, turns and requests: how they begin and end."""

from datetime import datetime, timedelta

import msgspec
from msgspec.structs import replace

from eventbus.event import Event
from eventbus.intake.fold.bounds import (
    FILES_OF_PAST_REQUEST,
    LINE,
    NAME,
    PROSE,
    REQUESTS,
    push,
    text_at,
)
from eventbus.intake.fold.dialogs import keep_verdict, take_verdict
from eventbus.intake.memo import Before, Memo
from eventbus.session import Outcome, Request, Session, Turn

_OUTCOMES: dict[str, Outcome] = {"Stop": "done", "StopFailure": "failed"}
#: How late a hook can be that runs beside a prompt's: a rule's, an Interrupt or a StopFailure.
_DISORDER = timedelta(seconds=2)


def start_session(session: Session, memo: Memo, event: Event) -> None:
    session.ended_at = session.end_reason = None
    if event.data.get("source") != "compact":
        session.start_seen = True
        session.background = []
        memo.outcome = None
        memo.asks = []


def end_session(session: Session, memo: Memo, event: Event) -> None:
    session.ended_at = event.time
    died = event.type == "SessionDied"
    session.end_reason = "died" if died else text_at(event, NAME, "reason") or "other"
    memo.asks = []
    if (request := session.request) and request.outcome == "done" and not session.finished:
        request.outcome, request.ended_at = "interrupted", event.time  # its subagent was cut off
    for subagent in session.subagents:
        subagent.ended_at = subagent.ended_at or event.time


def take_prompt(session: Session, memo: Memo, event: Event) -> None:
    prompt_id = prompt_id_of(event)
    if take_verdict(memo, event, "prompt", prompt_id):
        return
    turn = session.turn
    memo.before = Before(
        request_id=event.id,
        at=event.time,
        turn=turn and replace(turn),
        outcome=memo.outcome,
        turn_requests=[*memo.turn_requests],
        error=session.error,
    )
    session.ended_at = session.end_reason = session.error = None
    if session.in_turn:
        push(memo.queued, event.id, REQUESTS)  # until told otherwise, the turn serves both
    else:
        _open_turn(session, memo, event, [])

    request: Request | None
    if event.data.get("automatic") is True:
        # News of background work goes on with a request, but does not undo the user's Esc.
        if not (request := session.request) or request.outcome != "done":
            return
        request.outcome, request.ended_at = "working", None
    else:
        request = Request(event.id, text_at(event, PROSE, "prompt"), event.time)
        for past in session.requests:
            if past.outcome != "working":
                del past.files[:-FILES_OF_PAST_REQUEST]
        session.requests.append(request)
        del session.requests[1 : 1 - REQUESTS]
        session.counts.prompts += 1
        memo.asks = [ask for ask in memo.asks if ask.pending.agent_id]
    memo.turn_requests.append(request.id)
    del memo.turn_requests[1 : 1 - REQUESTS]


def notice_turn(session: Session, memo: Memo, event: Event) -> bool:
    """Open a turn that no prompt announced. A late hook bears an id that was seen before."""
    if not (memo.queued or event.type in _OUTCOMES) or session.in_turn or session.ended_at:
        return False
    if "agent_id" in event.data or prompt_id_of(event) in (None, *memo.prompt_ids):
        return False
    if not (last := session.turn) or last.prompt_id is None:
        return False
    _open_turn(session, memo, event, memo.queued)
    for request in session.requests:
        if request.id in memo.turn_requests:
            request.outcome, request.ended_at = "working", None
            session.turn = Turn(prompt_id_of(event), last.ended_at or event.time)
    return True


def refuse_prompt(session: Session, memo: Memo, event: Event) -> bool:
    """No turn runs for a prompt that a rule denied."""
    if (event.data.get("event"), event.data.get("action")) != ("UserPromptSubmit", "deny"):
        return False
    prompt_id, before = prompt_id_of(event), memo.before
    running = session.turn and session.in_turn and session.turn.prompt_id == prompt_id
    if not (running and before and event.time - before.at < _DISORDER):
        keep_verdict(memo, event, "prompt", prompt_id)
        return False
    if session.request and session.request.id == before.request_id:
        session.requests.pop()
        session.counts.prompts -= 1
    reopened = [one for one in memo.turn_requests[-1:] if one != before.request_id]
    if before.turn and before.turn.ended_at:
        _close_requests(session, reopened, "done", before.turn.ended_at)
    session.turn, session.error = before.turn, before.error
    memo.outcome, memo.turn_requests, memo.before = before.outcome, before.turn_requests, None
    return True


def end_turn(session: Session, memo: Memo, event: Event) -> None:
    """A turn can end twice, as when its StopFailure follows the SessionEnd. The last word holds."""
    failed = event.type == "TurnAbandoned" and event.data.get("outcome") == "failed"
    outcome = "failed" if failed else _OUTCOMES.get(event.type, "interrupted")
    at = moment_of(event)
    if before := _overtaken(session, memo, event):
        _close_requests(session, before.turn_requests, outcome, at)
        return
    if event.type == "Interrupt" and not session.in_turn and memo.outcome:
        memo.asks = []  # Esc at a background agent's dialog, or during /compact
        return

    session.turn = session.turn or Turn(prompt_id_of(event), at)
    session.turn.ended_at = at = max(at, session.turn.started_at)
    memo.outcome, memo.before = outcome, None
    _close_requests(session, memo.turn_requests, outcome, at)
    still_running = {work.id for work in session.background} if outcome == "done" else set()
    memo.asks = [ask for ask in memo.asks if ask.pending.agent_id in still_running]
    session.error = None
    if outcome == "done":
        session.last_reply = text_at(event, PROSE, "last_assistant_message") or None
    elif outcome == "failed":
        told = text_at(event, LINE, "last_assistant_message") or text_at(event, LINE, "error")
        session.error = told or "unknown error"


def prompt_id_of(event: Event) -> str | None:
    return text_at(event, NAME, "prompt_id") or None


def moment_of(event: Event) -> datetime:
    """When a turn ended. An abandoned one may have ended long before anyone noticed."""
    try:
        return min(msgspec.convert(event.data["ended_at"], datetime), event.time)
    except (KeyError, TypeError, msgspec.ValidationError):
        return event.time


def _overtaken(session: Session, memo: Memo, event: Event) -> Before | None:
    """The turn before the latest prompt, if this event ends that one."""
    before, prompt_id = memo.before, prompt_id_of(event)
    if event.type not in ("Interrupt", "StopFailure") or not (before and before.turn):
        return None
    if not session.turn or prompt_id == session.turn.prompt_id:
        return None
    recent = event.time - before.at < _DISORDER
    return before if recent and prompt_id == before.turn.prompt_id else None


def _open_turn(session: Session, memo: Memo, event: Event, requests: list[str]) -> None:
    session.turn = Turn(prompt_id_of(event), event.time)
    memo.turn_requests, memo.queued = requests, []
    push(memo.prompt_ids, session.turn.prompt_id, REQUESTS)


def _close_requests(session: Session, ids: list[str], outcome: Outcome, at: datetime) -> None:
    for request in session.requests:
        if request.id in ids:
            request.outcome, request.ended_at = outcome, max(at, request.started_at)
