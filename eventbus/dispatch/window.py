"""The events that a lane has in hand, and the choice of what to send next."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime

from eventbus.errors import describe
from eventbus.event import Event
from eventbus.queue.interface import Delivery, Settled, Verdict
from eventbus.sink import Plan, Sink

#: A sink that plans sees this many waiting events, so that it can merge a backlog.
PLANNING_SIZE = 2000
LARGEST_SIZE = 1000
#: Other sinks hold about this much work, which leaves the rest to other workers.
SECONDS_IN_HAND = 0.2

log = logging.getLogger("eventbus.dispatch")


class Window:
    def __init__(self, sink: Sink, view: Callable[[Event], Event] | None) -> None:
        self.plans = type(sink).plan is not Sink.plan
        self._view = view
        self._smallest = sink.concurrency
        self._largest = max(LARGEST_SIZE, sink.concurrency * sink.batch_size)
        self.size = PLANNING_SIZE if self.plans else sink.concurrency * sink.batch_size
        self.deliveries: dict[str, Delivery] = {}
        #: What is decided, but not yet recorded in the queue.
        self.verdicts: list[Verdict] = []
        self.again_at: datetime | None = None
        self._events: dict[str, Event] = {}
        self._sending: set[str] = set()
        self._ready: deque[list[Event]] = deque()

    @property
    def room(self) -> int:
        """How many events to claim now. Waiting until half is free makes claims large."""
        free = self.size - len(self.deliveries)
        return free if self.plans or free * 2 >= self.size else 0

    def resize(self, seconds_per_event: float) -> None:
        if not self.plans:
            fitting = int(SECONDS_IN_HAND * self._smallest / max(seconds_per_event, 1e-6))
            self.size = max(min(fitting, self.size * 2, self._largest), self._smallest)

    def add(self, delivery: Delivery) -> None:
        event = delivery.event
        if event.id in self.deliveries:
            self.verdicts.append(Verdict(delivery, "merged", "a repeat of the same event"))
            return
        self.deliveries[event.id] = delivery
        self._events[event.id] = self._view(event) if self._view else event
        if self.plans:
            self._ready.clear()

    def take(self, sink: Sink) -> list[Event] | None:
        """The next batch to send, if one is due."""
        if not self._ready:
            self._plan(sink)
        while self._ready:
            if batch := [event for event in self._ready.popleft() if self._waits(event.id)]:
                self._sending.update(event.id for event in batch)
                return batch
        return None

    def give_back(self, batch: Iterable[Event]) -> None:
        self._sending.difference_update(event.id for event in batch)
        self.replan()

    def replan(self) -> None:
        self._ready.clear()

    def decide(self, event_id: str, state: Settled, detail: str = "") -> None:
        self.verdicts.append(Verdict(self.deliveries.pop(event_id), state, detail))
        del self._events[event_id]
        self._sending.discard(event_id)

    def _waits(self, event_id: str) -> bool:
        return event_id in self._events and event_id not in self._sending

    def _plan(self, sink: Sink) -> None:
        self.again_at = None
        waiting = [event for event in self._events.values() if event.id not in self._sending]
        if not waiting:
            return
        try:
            plan = sink.plan(waiting, datetime.now(UTC))
        except Exception:
            log.exception("%s failed to plan", sink.name)
            plan = self._plan_singly(sink, waiting)
        for event_id, (state, detail) in plan.drop.items():
            if self._waits(event_id):
                self.decide(event_id, state, detail)
        self._ready.extend(plan.send)
        self.again_at = plan.again_at and plan.again_at.astimezone(UTC)

    def _plan_singly(self, sink: Sink, waiting: Sequence[Event]) -> Plan:
        """Find the events that break the sink's `plan`, so that the others can go on."""
        joined = Plan()
        for event in waiting:
            try:
                plan = sink.plan([event], datetime.now(UTC))
            except Exception as error:
                self.decide(event.id, "dead", sink.bus.redact(describe(error)))
            else:
                joined.send += plan.send
                joined.drop |= plan.drop
                joined.again_at = min(filter(None, (joined.again_at, plan.again_at)), default=None)
        return joined
