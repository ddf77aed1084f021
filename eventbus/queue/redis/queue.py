"""Writing to the shared queue."""

from collections import Counter
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from itertools import chain
from typing import Self

import anyio
import msgspec

from eventbus.event import Event
from eventbus.queue.interface import Problem, QueueUnavailable, Route
from eventbus.queue.redis.archive import RedisArchive
from eventbus.queue.redis.reader import Reader
from eventbus.queue.redis.server import PAGE, Argument, Server, open_server
from eventbus.queue.redis.state import RedisState
from eventbus.queue.redis.subscription import RedisSubscription
from eventbus.session import Session
from eventbus.settings.redis import RedisConnection

#: Small enough to go up a slow line before the reply is given up on.
APPEND_BYTES = 256_000
#: A bus takes no more events once it holds this much, and twice the workers' cap.
CEILING_BYTES = 1_000_000_000
LEAVE_SECONDS = 2


class RedisQueue(RedisArchive):
    """Any number of processes may append, subscribe and read."""

    def __init__(self, server: Server, lease: float) -> None:
        super().__init__(server)
        self._lease, self._reader = lease, Reader(server)
        self._enrolled: dict[str, str] = {}
        self._consumers: dict[str, str] = {}
        #: By sink, how long after the last send a new holder waits, so that the rate holds.
        self.intervals: dict[str, float] = {}
        #: How many problems this process has reported, by sink.
        self.reported = Counter[str]()

    @classmethod
    @asynccontextmanager
    async def open(cls, settings: RedisConnection) -> AsyncIterator[Self]:
        async with open_server(settings) as server:
            yield cls(server, settings.lease)

    async def append(self, events: Sequence[Event], *, even_if_full: bool = False) -> None:
        """A long list goes in parts. An id is stored once, so the whole can be tried again."""
        script, ceiling = ("append_anyway", 2**53) if even_if_full else ("append", CEILING_BYTES)
        part: list[Argument] = []
        sessions: dict[str, Session] = {}
        room = APPEND_BYTES
        for number, event in enumerate(events, 1):
            part += event.id, (body := event.to_json())
            if event.session:
                sessions[event.session.id] = event.session
            if (room := room - len(body)) <= 0 or number % PAGE == 0 or number == len(events):
                summaries = chain.from_iterable(map(_summary, sessions.values()))
                await self.server.run(script, ceiling, len(part) // 2, *part, *summaries)
                part, sessions, room = [], {}, APPEND_BYTES

    async def enrol(self, sink: str, type: str) -> None:
        await self.enrol_all({sink: type})

    async def enrol_all(self, types: Mapping[str, str]) -> None:
        """If these are the bus's first sinks, they also get what was stored before them."""
        await self.server.run("enrol", 0, *chain.from_iterable(types.items()))
        self._enrolled |= types

    async def restore(self) -> None:
        """If Redis has lost this process's sinks, enrol them for all that it has stored since."""
        await self.server.run("enrol", 1, *chain.from_iterable(self._enrolled.items()))

    async def retire(self, sink: str) -> None:
        """Its backlog, dead letters and state go with it."""
        self._enrolled.pop(sink, None)
        await self.server.run("retire", sink)

    @asynccontextmanager
    async def subscribe(
        self, sink: str, route: Route, *, exclusive: bool = False
    ) -> AsyncIterator[RedisSubscription]:
        subscription = RedisSubscription(
            self.server,
            self._reader,
            sink,
            route,
            exclusive=exclusive,
            lease=self._lease,
            interval=self.intervals.get(sink, 0),
            restore=self.restore,
        )
        self._consumers[sink] = subscription.consumer
        try:
            await subscription.open()
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(subscription.keep_alive)
                await self._forget_stale_problem(sink)
                yield subscription
                tasks.cancel_scope.cancel()
        finally:  # if this fails, the lease runs out
            with anyio.move_on_after(LEAVE_SECONDS, shield=True), suppress(QueueUnavailable):
                await subscription.close()

    async def report(self, sink: str, problem: Problem | None) -> None:
        if problem is None:
            await self.server.run("report", sink)
            return
        self.reported[sink] += 1
        retry_at, pause = "", 0
        if problem.retry_at:  # the pause is a span, since the workers' clocks may differ
            retry_at = problem.retry_at.isoformat()
            pause = int((problem.retry_at - datetime.now(UTC)).total_seconds() * 1000)
        since, consumer = problem.since.isoformat(), self._consumers.get(sink, "")
        await self.server.run("report", sink, problem.cause, since, retry_at, pause, consumer)

    def state(self, sink: str) -> RedisState:
        return RedisState(self.server, sink)

    async def _forget_stale_problem(self, sink: str) -> None:
        for one in await self.sinks():
            if one.name == sink and one.problem and not (one.problem.retry_at and one.backlog):
                await self.report(sink, None)


def _summary(session: Session) -> tuple[Argument, ...]:
    return session.id, round(session.updated_at.timestamp() * 1e6), msgspec.json.encode(session)
