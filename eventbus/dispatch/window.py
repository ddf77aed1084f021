"""The events that a lane has in hand, and the choice of what to send next."""

import logging
from collections import deque
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from itertools import islice

from eventbus.dispatch.runner import Runner
from eventbus.errors import describe
from eventbus.event import Event
from eventbus.privacy.outbound import without_output
from eventbus.queue.interface import Delivery, Route, Settled, Verdict
from eventbus.sink import Plan, Sink

#: A sink that plans sees this many waiting events, so that it can merge a backlog.
PLANNING_SIZE = 2000
LARGEST_SIZE = 2000
#: The most events that one `Runner.send` gets, to send one after another.
RUN_LENGTH = 500
#: Other sinks hold about this much work, which leaves the rest to other workers.
SECONDS_IN_HAND = 0.2

log = logging.getLogger("eventbus.dispatch")


class Window:
    def __init__(self, runner: Runner) -> None:
        sink = runner.sink
        self.plans = type(sink).plan is not Sink.plan
        self._tool_output, self._shares_events = sink.tool_output, sink.cooperative
        self._in_runs = not (runner.takes_batches or sink.interval or sink.concurrency > 1)
        self._batch_size = sink.batch_size if runner.takes_batches else 1
        self._concurrency = sink.concurrency
        self._largest = max(LARGEST_SIZE, sink.concurrency * self._batch_size)
        self.size = PLANNING_SIZE if self.plans else sink.concurrency * self._batch_size
        self.deliveries: dict[str, Delivery] = {}
        #: What is decided, but not yet recorded in the queue.
        self.verdicts: list[Verdict] = []
        self.again_at: datetime | None = None
        self._events: dict[str, Event] = {}  # as the sink is to see them, oldest first
        self._sending: set[str] = set()
        self._ready: deque[list[Event]] = deque()

    @property
    def room(self) -> int:
        """How many events to claim now. Waiting until half is free makes claims large."""
        free = self.size - len(self.deliveries)
        return free if self.plans or free * 2 >= self.size else 0

    def resize(self, seconds_per_event: float) -> None:
        if not self.plans:
            fitting = int(SECONDS_IN_HAND * self._concurrency / max(seconds_per_event, 1e-6))
            self.size = max(min(fitting, self.size * 32, self._largest), self._concurrency)

    def add(self, claimed: Iterable[Delivery], route: Route) -> None:
        for delivery in claimed:
            event = delivery.event
            if event.id in self.deliveries:
                self.verdicts.append(Verdict(delivery, "merged", "a repeat of the same event"))
            elif (reason := route(event)) is not None:  # the filter was narrowed since
                self.verdicts.append(Verdict(delivery, "filtered", reason))
            else:
                self.deliveries[event.id] = delivery
                if not self._tool_output:
                    event = _shared_without_output(event)
                self._events[event.id] = event if self._shares_events else _own_copy(event)
        self.replan()

    def take(self, sink: Sink) -> list[Event]:
        """The next batch to send. It is empty if none is due."""
        if self.plans:
            batch = self._take_planned(sink)
        else:
            waiting = (event for id, event in self._events.items() if id not in self._sending)
            batch = list(islice(waiting, RUN_LENGTH if self._in_runs else self._batch_size))
        self._sending.update([event.id for event in batch])
        return batch

    def release(self, batch: Iterable[Event]) -> None:
        """Its send is over. Those of its events that were not decided wait again."""
        self._sending.difference_update([event.id for event in batch])

    def replan(self) -> None:
        self._ready.clear()

    def decide(self, event_ids: Iterable[str], state: Settled, detail: str = "") -> None:
        for event_id in event_ids:
            self.verdicts.append(Verdict(self.deliveries.pop(event_id), state, detail))
            del self._events[event_id]

    def _take_planned(self, sink: Sink) -> list[Event]:
        if not self._ready:
            self._plan(sink)
        while self._ready:
            if batch := [event for event in self._ready.popleft() if self._waits(event.id)]:
                return batch
        return []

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
                self.decide([event_id], state, detail)
        self._ready.extend(plan.send)
        self.again_at = plan.again_at and plan.again_at.astimezone(UTC)

    def _plan_singly(self, sink: Sink, waiting: Sequence[Event]) -> Plan:
        """Find the events that break the sink's `plan`, so that the others can go on."""
        joined = Plan()
        for event in waiting:
            try:
                plan = sink.plan([event], datetime.now(UTC))
            except Exception as error:
                self.decide([event.id], "dead", sink.bus.redact(describe(error)))
            else:
                joined.send += plan.send
                joined.drop |= plan.drop
                joined.again_at = min(filter(None, (joined.again_at, plan.again_at)), default=None)
        return joined


def _shared_without_output(event: Event) -> Event:
    """Lanes are handed the same object, so the first keeps its result on it for the others."""
    views = vars(event)
    if "without_output" not in views:
        views["without_output"] = without_output(event)
    view: Event = views["without_output"]
    return view


def _own_copy(event: Event) -> Event:
    return Event.from_json(event.to_json())
