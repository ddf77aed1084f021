"""Whether one event is worth a message."""

from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct

from eventbus import Event, Session
from eventbus.words import duration
from eventbus_sinks.notify.message import Kind, Severity, rank
from eventbus_sinks.notify.options import NotifyOptions

DEFAULT_EVENTS = (
    "PermissionRequest",
    "Elicitation",
    "Notification",
    "Stop",
    "StopFailure",
    "TurnAbandoned",
    "SessionDied",
    "JobFinished",
)

_REMINDERS = ("permission_prompt", "elicitation_dialog")
_ROUTINE = ("idle_prompt", "auth_success", "elicitation_response", "elicitation_complete")


class Alert(Struct):
    event: Event
    kind: Kind
    severity: Severity
    #: Alerts of a session that have the same key tell the same news.
    key: str | None = None


def judge(event: Event, options: NotifyOptions, chosen: Sequence[str] | None) -> Alert | str:
    """The alert that `event` raises, or why it raises none. `chosen` is the user's `events`."""
    alert = _classify(event, options, chosen or ())
    if isinstance(alert, Alert) and rank(alert.severity) < rank(options.min_severity):
        return f"its severity is {alert.severity}, and min_severity is {options.min_severity}"
    return alert


def question_key(session: Session | None) -> str | None:
    """Names the open dialog, if there is one."""
    return f"input {session.pending.since.isoformat()}" if session and session.pending else None


def is_open(since: datetime, agent_id: str | None, session: Session) -> bool:
    """A summary shows only the newest dialog, and another agent's can lie on top of this one."""
    top = session.pending
    return top is not None and (
        top.since == since or (top.since > since and top.agent_id != agent_id)
    )


def request_id(session: Session | None) -> str | None:
    return session.request.id if session and session.request else None


def request_seconds(event: Event) -> float | None:
    """How long the request had taken when its last turn ended."""
    session = event.session
    if session is None or session.request is None:
        return None
    ended_at = (session.turn and session.turn.ended_at) or event.time
    return (ended_at - session.request.started_at).total_seconds()


def _classify(event: Event, options: NotifyOptions, chosen: Sequence[str]) -> Alert | str:
    session = event.session
    unattended = session is not None and session.attended is False
    match event.type:
        case "PermissionRequest" | "Elicitation":
            if session and not (session.pending and session.pending.since == event.time):
                return "the session did not stop for an answer"
            if unattended and event.type not in chosen:
                # The client declines by itself. Once in a request is enough to hear of that.
                return Alert(event, "declined", "warning", f"declined {request_id(session)}")
            return Alert(event, "input", "warning", question_key(session))
        case "Notification":
            return _notification(event, chosen)
        case "Stop":
            took = request_seconds(event)
            if took is not None and took < options.min_turn and _watched(session):
                return f"it took {duration(took)}, and min_turn is {duration(options.min_turn)}"
            return _finished(event)
        case "StopFailure":
            return _failed(event)
        case "SessionDied" if event.get("mid_turn"):
            return _failed(event)
        case "TurnAbandoned" if event.get("outcome") == "failed" or unattended:
            return _failed(event)
        case "JobFinished" if not event.get("ok"):
            return Alert(event, "event", "error")
        case "SessionDied" if not chosen:
            return "the session was idle when it died"
        case "TurnAbandoned" if not chosen:
            return "the turn was interrupted, and did not fail"
        case "JobFinished" if not chosen:
            return "the job succeeded"
    blocked = event.type == "RuleDecided" and event.get("action") == "deny"
    troubling = blocked or event.type in ("FilesDeleted", "PostToolUseFailure", "PermissionDenied")
    return Alert(event, "event", "warning" if troubling else "info")


def _notification(event: Event, chosen: Sequence[str]) -> Alert | str:
    kind = event.text("notification_type")
    if kind in _REMINDERS:
        return Alert(event, "input", "warning", question_key(event.session))
    if kind == "idle_prompt" and chosen and "Stop" not in chosen:
        return _finished(event)
    if kind in _ROUTINE:
        return f"{kind} is a routine notification"
    return Alert(event, "notice", "warning")


def _watched(session: Session | None) -> bool:
    """The user typed the prompt that began this turn, so is there if it ends quickly."""
    if session is None or session.attended is False:
        return False
    turn, request = session.turn, session.request
    return turn is None or request is None or turn.started_at <= request.started_at


def _finished(event: Event) -> Alert:
    """The end of background work that an earlier message listed as running is news again."""
    running = sorted(job.id for job in event.session.background) if event.session else []
    request = request_id(event.session)
    return Alert(event, "finished", "info", request and " ".join(["finished", request, *running]))


def _failed(event: Event) -> Alert:
    turn = event.session and event.session.turn
    return Alert(
        event, "failed", "error", f"failed {turn.started_at.isoformat()}" if turn else None
    )
