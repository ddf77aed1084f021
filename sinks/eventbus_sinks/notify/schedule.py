"""Which of the waiting alerts go now, which wait, and which have been overtaken."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from typing import Literal

from eventbus import Event, Plan, Session
from eventbus_sinks.notify.alerts import Alert, is_open, question_key, request_id
from eventbus_sinks.notify.options import NotifyOptions
from eventbus_sinks.notify.silence import QuietHours
from eventbus_sinks.notify.terminal import went_back_to_work

#: The terminal client sends a Notification if a permission dialog is open for about 6.5 s.
REMINDER_SECONDS = 9
#: Subagents end by themselves, unlike a dev server, so they are worth a longer wait.
SUBAGENT_FACTOR = 15
#: Alerts that fall due within this span go as one message.
BURST_SECONDS = 3

#: These show that a call ran or was ruled on, so the client did not decline it for want of a user.
_ANSWERS = ("PostToolUse", "PostToolUseFailure", "RuleDecided", "ApprovalDecided")

Drop = tuple[Literal["merged", "cancelled"], str]


class Hindsight:
    """What the waiting events tell of each session, up to the newest of them."""

    def __init__(self, waiting: Sequence[Event]) -> None:
        self.latest: dict[str | None, Event] = {}
        self._last_of_request: dict[tuple[str | None, str | None], Session] = {}
        self._reminded: set[tuple[str | None, str | None]] = set()
        self._answered: set[tuple[str | None, str | None, str]] = set()
        for event in waiting:
            if event.type in _ANSWERS:
                self._answered.add((event.session_id, event.tool, event.subject))
            if session := event.session:
                self.latest[event.session_id] = event
                self._last_of_request[event.session_id, request_id(session)] = session
                if event.text("notification_type") == "permission_prompt":
                    self._reminded.add((event.session_id, question_key(session)))

    def session(self, alert: Alert) -> Session | None:
        event = self.latest.get(alert.event.session_id)
        return event.session if event else None

    def overtaken(self, alert: Alert) -> Drop | None:
        then, now = alert.event.session, self.session(alert)
        if then is None or now is None:
            return None
        if alert.kind == "input" and not self._still_asks(alert, then, now):
            if now.state == "ended":
                return "cancelled", "the session ended before the alert went out"
            return "cancelled", "it was answered before the alert went out"
        call = alert.event.session_id, alert.event.tool, alert.event.subject
        if alert.kind == "declined" and call in self._answered:
            return "cancelled", "it was answered before the alert went out"
        if alert.kind in ("finished", "failed"):
            if request_id(now) != request_id(then) and then.attended is not False:
                return "cancelled", "you sent another prompt before the alert went out"
            last = self._last_of_request[alert.event.session_id, request_id(then)]
            if alert.kind == "finished" and last.turn != then.turn:
                return "merged", "work on the request went on, and its end is what counts"
        return None

    def _still_asks(self, alert: Alert, then: Session, now: Session) -> bool:
        if then.pending:
            return is_open(then.pending.since, then.pending.agent_id, now)
        # Only a Notification told of this dialog, so any sign of life is its answer.
        latest = self.latest[alert.event.session_id]
        return latest is alert.event or latest.type == "Notification"

    def approved_in_silence(self, alert: Alert, hold: float) -> str | None:
        """How an approval shows, if it does. It fires no event until the tool ends.

        Should this be mistaken about an open dialog, the client's reminder speaks for itself.
        """
        event, session = alert.event, alert.event.session
        if alert.kind != "input" or session is None:
            return None
        if went_back_to_work(session):
            return "it was answered in the terminal before the alert went out"
        # A worker cannot see the terminal. No reminder counts, in a session that has had one.
        if (
            event.type == "PermissionRequest"
            and hold >= REMINDER_SECONDS
            and "permission_prompt" in session.counts.notifications
            and (event.session_id, alert.key) not in self._reminded
        ):
            return "the dialog closed before the client's own reminder"
        return None


def schedule(
    alerts: Sequence[Alert],
    hindsight: Hindsight,
    options: NotifyOptions,
    was_said: Callable[[Alert], bool],
    now: datetime,
) -> Plan:
    plan = Plan()
    live: dict[object, tuple[datetime, Event]] = {}
    for alert in alerts:
        event, due = alert.event, _due(alert, hindsight, options, now)
        if was_said(alert):
            plan.drop[event.id] = "merged", "another message told of this"
        elif drop := hindsight.overtaken(alert):
            plan.drop[event.id] = drop
        elif due <= now and (sign := hindsight.approved_in_silence(alert, options.hold)):
            plan.drop[event.id] = "cancelled", sign
        else:
            # Of alerts with the same news one is live, and the others wait to see it go.
            # The first word on a question is the fullest, and the last word on a failure.
            news = event.session_id, alert.key or event.id
            if news not in live or alert.kind == "failed":
                live[news] = due, event
    if not live:
        return plan

    burst_ends = min(due for due, _ in live.values())
    burst_ends += timedelta(seconds=min(options.hold, BURST_SECONDS))
    send_at = max(due for due, _ in live.values() if due <= burst_ends)
    if options.quiet_hours:
        send_at = QuietHours.parse(options.quiet_hours).over_at(now) or send_at
    if send_at > now:
        plan.again_at = send_at
    else:
        plan.send.append([event for due, event in live.values() if due <= now])
    return plan


def _due(alert: Alert, hindsight: Hindsight, options: NotifyOptions, now: datetime) -> datetime:
    event, latest = alert.event, hindsight.session(alert)
    wait = options.hold
    if alert.kind == "finished" and event.session:
        for job in event.session.background:
            factor = SUBAGENT_FACTOR if job.type == "subagent" else 1
            wait = max(wait, options.background_wait * factor)
    # Nothing overtakes an alert of an ended session, but a late StopFailure can tell more.
    if latest and latest.state == "ended" and event.type != "TurnAbandoned":
        wait = 0
    due = event.time + timedelta(seconds=wait)
    # A machine whose clock runs ahead must not have its alerts held by that much.
    return now if event.time > now + timedelta(seconds=1) or (not wait and due > now) else due
