"""What the dispatcher needs of a queue, and what commands and the web page read from one."""

from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from datetime import datetime
from typing import Any, Literal, Protocol

from msgspec import Struct

from eventbus.errors import UserError
from eventbus.event import Event
from eventbus.queue.query import Query
from eventbus.session import Session
from eventbus.sink import State

Settled = Literal["sent", "dead", "filtered", "merged", "cancelled"]
#: Why an event is not for a sink, or None if it is.
Route = Callable[[Event], str | None]


class QueueUnavailable(UserError):
    """The store is locked, full or out of reach. The same call may work later."""


class SubscriptionLost(Exception):
    """The claims of a subscription are no longer its own. Subscribe again."""


class Delivery(Struct):
    """One sink's claim on one event."""

    event: Event
    receipt: Any  # means something to the queue alone
    attempts: int = 0
    #: A process died while it held this claim, and this event may be why.
    suspect: bool = False


class Verdict(Struct):
    delivery: Delivery
    state: Settled
    detail: str = ""


class Problem(Struct):
    """Why a sink is not delivering."""

    cause: str
    since: datetime
    retry_at: datetime | None = None


class SinkStatus(Struct, kw_only=True):
    name: str
    type: str
    backlog: int = 0
    oldest: datetime | None = None  # the time of the event that has waited longest
    sent: int = 0
    dead: int = 0  # dead letters now stored
    last_sent: datetime | None = None
    problem: Problem | None = None
    workers: int | None = None  # how many live workers run it; None on the host


class Fate(Struct):
    """What has become of an event at one sink.

    `passed` means that it was never routed there, and `held` that the sink has it in hand.
    """

    sink: str
    state: Settled | Literal["waiting", "held", "retrying", "passed"]
    detail: str = ""
    at: datetime | None = None


class DeadLetter(Struct):
    sink: str
    reason: str
    at: datetime
    event: Event


class Totals(Struct):
    events: int
    bytes: int
    #: What was refused, lost or expired, by reason.
    counters: dict[str, int] = {}
    #: Faults in how the store is set up, each with its fix.
    warnings: list[str] = []


class Subscription(Protocol):
    """One process's hold on one sink's events. Its methods may be called concurrently."""

    async def claim(self, limit: int) -> list[Delivery]:
        """Wait for events, and take up to `limit`, oldest first.

        They are this subscription's until it settles them, closes or dies.
        """

    async def settle(self, verdicts: Sequence[Verdict]) -> None:
        """Record what became of claimed events. Settling twice does no harm."""

    async def save_attempts(self, deliveries: Sequence[Delivery]) -> None:
        """Store their `attempts`, so that the count survives a crash."""


class Queue(Protocol):
    """Any method can raise `QueueUnavailable`."""

    async def append(self, events: Sequence[Event]) -> None:
        """Store events, and keep the latest summary of each session that they carry."""

    async def enrol(self, sink: str, type: str) -> None:
        """Keep events for `sink` from now on. A sink that is known keeps its place."""

    async def retire(self, sink: str) -> None:
        """Forget a sink's place, so that it holds nothing back."""

    def subscribe(
        self, sink: str, route: Route, *, exclusive: bool = False
    ) -> AbstractAsyncContextManager[Subscription]:
        """Take part in an enrolled sink's work. Leaving gives back what is not settled.

        Entering an `exclusive` subscription waits until no other is open. Subscribing clears
        the sink's problem, unless that has a `retry_at` and events still wait.
        """

    async def report(self, sink: str, problem: Problem | None) -> None:
        """Record a sink's health. A problem that goes on keeps its first `since`."""

    def state(self, sink: str) -> State: ...

    async def session(self, session_id: str) -> Session | None: ...


class Archive(Protocol):
    """Any method can raise `QueueUnavailable`."""

    def scan(self, query: Query, *, newest_first: bool = False) -> AsyncGenerator[Event, None]:
        """The stored events that match, read a page at a time."""

    def follow(self, query: Query) -> AsyncGenerator[Event, None]:
        """The matching events that are stored from the first iteration on. It never ends."""

    async def event(self, event_id: str) -> Event | None: ...

    async def fates(self, event_id: str) -> list[Fate]: ...

    async def sinks(self) -> list[SinkStatus]: ...

    async def totals(self) -> Totals: ...

    async def session(self, session_id: str) -> Session | None: ...

    async def sessions(self, limit: int, prefix: str = "") -> list[Session]:
        """Sessions whose id starts with `prefix`, the most recently active first."""

    async def dead_letters(self, sink: str | None, limit: int) -> list[DeadLetter]:
        """The newest first."""

    async def requeue(self, sink: str, event_ids: Sequence[str]) -> int:
        """Owe these events to `sink` again, and drop their dead letters. Returns how many."""

    async def discard(self, sink: str, event_ids: Sequence[str]) -> int:
        """Give up dead letters, which then count as cancelled. Returns how many."""


class Store(Queue, Archive, Protocol):
    """SQLite and Redis are each both."""
