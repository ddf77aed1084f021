"""The sink that every channel subclasses."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec

from eventbus import Bus, Event, Plan, Sink, State
from eventbus.http import Endpoint
from eventbus_sinks.notify.alerts import DEFAULT_EVENTS, Alert, is_open, judge
from eventbus_sinks.notify.digest import digest
from eventbus_sinks.notify.memory import Memory, Question
from eventbus_sinks.notify.message import Message
from eventbus_sinks.notify.options import NotifyOptions
from eventbus_sinks.notify.schedule import Hindsight, schedule
from eventbus_sinks.notify.silence import muted_until
from eventbus_sinks.notify.wording import word


class Notifier(Sink):
    """A channel writes `render` and `deliver`, and sets `interval` to its service's rate."""

    options: NotifyOptions
    events: Sequence[str] = DEFAULT_EVENTS
    batch_size = 2000
    exclusive = True
    cooperative = True

    def __init__(self, name: str, options: Any, state: State, bus: Bus) -> None:
        super().__init__(name, options, state, bus)
        self.memory = Memory(state)

    def render(self, message: Message) -> Any:
        """The message in the channel's own form, as JSON values."""
        raise NotImplementedError

    async def deliver(self, message: Message) -> Any:
        """Send it. A channel that can edit it later returns a handle, as JSON values."""
        raise NotImplementedError

    async def mark_answered(self, handle: Any) -> None:
        """Edit the message that `deliver` returned `handle` for."""

    async def start(self) -> None:
        await self.memory.load()

    async def maintain(self) -> None:
        await self.memory.expire(datetime.now(UTC))

    def refusal(self, event: Event) -> str | None:
        # Only an event that carries the session can answer an alert. Most tool calls do not.
        return None if event.session else self.bus.filtered(event)

    def plan(self, waiting: Sequence[Event], now: datetime) -> Plan:
        hindsight = Hindsight(waiting)
        judged = [self._judge(event) for event in waiting]
        alerts = [alert for alert in judged if isinstance(alert, Alert)]
        if alerts and (until := muted_until(self.bus.folder, now)):
            reason = f"muted until {until.astimezone():%Y-%m-%d %H:%M}"
            plan = Plan(drop={alert.event.id: ("filtered", reason) for alert in alerts})
        else:
            plan = schedule(alerts, hindsight, self.options, self._was_said, now)

        answers = {}
        for event, verdict in zip(waiting, judged, strict=True):
            if isinstance(verdict, str):
                if self._answers(event) and event.session_id not in answers:
                    answers[event.session_id] = event
                else:
                    plan.drop[event.id] = "filtered", verdict
        plan.send += [[event] for event in answers.values()]
        return plan

    async def send_batch(self, events: Sequence[Event]) -> None:
        for event in events:
            if self._answers(event) and (question := self.memory.of(event.session_id).question):
                await self.mark_answered(question.handle)
                await self.memory.update(event.session_id, question=None)

        if not (alerts := self._alerts(events)):
            return
        handle = await self.deliver(self._compose(alerts))
        for alert in alerts:
            if alert.key and (session := alert.event.session):
                told = self.memory.of(session.id)
                question = told.question
                if handle and alert.kind == "input" and len(alerts) == 1 and session.pending:
                    question = Question(session.pending.since, session.pending.agent_id, handle)
                await self.memory.update(
                    session.id, keys=[*told.keys, alert.key], question=question
                )

    def preview(self, event: Event) -> Any:
        """What would be sent for an event that raises an alert."""
        return self.render(self._compose(self._alerts([event])))

    def _judge(self, event: Event) -> Alert | str:
        return self.bus.filtered(event) or judge(event, self.options, self.bus.chosen_events)

    def _alerts(self, events: Sequence[Event]) -> list[Alert]:
        return [alert for alert in map(self._judge, events) if isinstance(alert, Alert)]

    def _compose(self, alerts: Sequence[Alert]) -> Message:
        now = datetime.now(UTC)
        messages = [word(alert, self.options, now) for alert in alerts]
        return messages[0] if len(messages) == 1 else digest(messages)

    def _was_said(self, alert: Alert) -> bool:
        return alert.key in self.memory.of(alert.event.session_id).keys

    def _answers(self, event: Event) -> bool:
        """Whether it shows that a question, whose message can be edited, is no longer open."""
        question = self.memory.of(event.session_id).question
        if question is None or event.session is None or event.session.updated_at < question.since:
            return False
        return not is_open(question.since, question.agent_id, event.session)


class WebNotifier(Notifier):
    """A channel that posts what `render` returns."""

    def connect(self) -> Endpoint:
        raise NotImplementedError

    async def start(self) -> None:
        await super().start()
        self.endpoint = self.connect()

    async def stop(self) -> None:
        await self.endpoint.close()

    async def deliver(self, message: Message) -> Any:
        await self.endpoint.post(msgspec.json.encode(self.render(message)))
