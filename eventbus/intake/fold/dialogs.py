"""What the session waits for. The client says when a dialog opens, but not when it closes."""

import zlib
from datetime import timedelta

import msgspec

from eventbus.event import Event
from eventbus.intake.fold.bounds import (
    CHOICES,
    DIALOGS,
    NAME,
    PROSE,
    objects_at,
    push,
    run_seconds,
    text_at,
    text_of,
)
from eventbus.intake.memo import Ask, Memo, Verdict
from eventbus.session import Pending, Session
from eventbus.words import clip

#: Hooks of one event start together, but a slow one can report this much later than another.
_VERDICT_LIFE = timedelta(seconds=5)
#: Tool hooks are async: a call that began about when a dialog opened may have come before it.
_DISORDER_SECONDS = 0.5


def ask_permission(session: Session, memo: Memo, event: Event) -> None:
    tool, subject = _call_of(event)
    if take_verdict(memo, event, tool, subject):
        return
    options = objects_at(event, "tool_input", "questions", 0, "options")[:CHOICES]
    choices = [text_of(option.get("label"), NAME) for option in options]
    pending = Pending(tool, subject, event.time, choices, _agent_of(event))
    _open(session, memo, Ask(pending, _digest(event.data)))


def elicit(session: Session, memo: Memo, event: Event) -> None:
    subject = text_at(event, PROSE, "message")
    _open(session, memo, Ask(Pending(_server_of(event), subject, event.time, [], _agent_of(event))))


def close_elicitation(session: Session, memo: Memo, event: Event) -> None:
    memo.asks = [ask for ask in memo.asks if ask.pending.tool != _server_of(event)]


def close_agent(session: Session, memo: Memo, event: Event) -> None:
    if agent := _agent_of(event):
        memo.asks = [ask for ask in memo.asks if ask.pending.agent_id != agent]


def close_by_call(session: Session, memo: Memo, event: Event) -> None:
    """The call that was asked about has finished, or its agent has gone on to another."""
    if not memo.asks:
        return
    ask = next((ask for ask in memo.asks if ask.pending.agent_id == _agent_of(event)), None)
    if not ask:
        return
    waited = (event.time - ask.pending.since).total_seconds()
    ran = min(run_seconds(event), max(waited, 0))
    same = _is_about(ask, event.data)
    if (same and event.type != "PreToolUse") or (not same and waited - ran > _DISORDER_SECONDS):
        memo.asks.remove(ask)
        # While the call ran, the user had answered already.
        ran = min(ran, session.counts.waiting_seconds)
        session.counts.waiting_seconds -= ran
        session.counts.working_seconds += ran


def close_by_batch(session: Session, memo: Memo, event: Event) -> None:
    calls = objects_at(event, "tool_calls")
    memo.asks = [ask for ask in memo.asks if not any(_is_about(ask, call) for call in calls)]


def close_by_decision(session: Session, memo: Memo, event: Event) -> None:
    if event.data.get("action") not in ("allow", "deny"):
        return
    if event.data.get("event") not in (None, "PermissionRequest"):
        return  # a dialog that opens after a verdict on PreToolUse is really open
    call = _call_of(event)
    for ask in memo.asks:
        if (ask.pending.tool, ask.pending.subject) == call:
            memo.asks.remove(ask)
            return
    keep_verdict(memo, event, *call)


def keep_verdict(memo: Memo, event: Event, *about: str | None) -> None:
    push(memo.verdicts, Verdict(about, event.time), DIALOGS)


def take_verdict(memo: Memo, event: Event, *about: str | None) -> bool:
    """Whether this event was answered just before it came."""
    memo.verdicts = [one for one in memo.verdicts if event.time - one.at < _VERDICT_LIFE]
    for verdict in memo.verdicts:
        if verdict.about == about:
            memo.verdicts.remove(verdict)
            return True
    return False


def _open(session: Session, memo: Memo, ask: Ask) -> None:
    """An agent has one dialog at a time."""
    if not session.ended_at:
        memo.asks = [one for one in memo.asks if one.pending.agent_id != ask.pending.agent_id]
        push(memo.asks, ask, DIALOGS)


def _is_about(ask: Ask, call: dict[str, object]) -> bool:
    tool = call.get("tool_name")
    if tool == "AskUserQuestion":  # its input comes back with the answers in it
        return ask.pending.tool == tool
    if type(tool) is str and tool.startswith(f"{ask.pending.tool}__"):  # an eliciting server's
        return True
    return ask.digest == _digest(call)


def _digest(call: dict[str, object]) -> int:
    parts = [call.get("tool_name"), call.get("tool_input")]
    return zlib.crc32(msgspec.json.encode(parts, order="sorted"))


def _call_of(event: Event) -> tuple[str, str]:
    return text_at(event, NAME, "tool_name"), clip(event.subject, PROSE)


def _agent_of(event: Event) -> str | None:
    return text_at(event, NAME, "agent_id") or None


def _server_of(event: Event) -> str:
    return f"mcp__{text_at(event, NAME, 'mcp_server_name')}"
