"""Whether a sink may send now: its pause after a `Retry`, and the record of why."""

import logging
import random
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import TypeVar

import anyio

from eventbus.queue.interface import Problem, Queue, QueueUnavailable

T = TypeVar("T")
log = logging.getLogger("eventbus.dispatch")


@dataclass(frozen=True)
class Timing:
    first_pause: float = 0.5
    longest_pause: float = 30
    longest_asked_pause: float = 3600
    #: The waits between the attempts that a bug gets.
    between_attempts: tuple[float, ...] = (0.2, 1)
    maintenance: float = 3600


class Health:
    def __init__(self, sink: str, queue: Queue, timing: Timing) -> None:
        self._sink, self._queue, self._timing = sink, queue, timing
        self.problem: Problem | None = None
        self._pause = 0.0
        self._backoff_until = self._asked_until = 0.0
        self._recorded = True  # an earlier process may have left a problem on record

    @property
    def paused_until(self) -> float:
        return max(self._backoff_until, self._asked_until)

    def hurry(self) -> None:
        """End the backoff, but not a wait that the destination asked for."""
        self._backoff_until = 0

    async def fail(self, cause: str, after: float | None = None) -> None:
        timing, clock, now = self._timing, anyio.current_time(), datetime.now(UTC)
        if clock >= self.paused_until:  # concurrent sends that fail together count once
            self._pause = min(self._pause * 2 or timing.first_pause, timing.longest_pause)
            self._backoff_until = clock + self._pause * random.uniform(0.75, 1)
        if after is not None and after > 0:
            self._asked_until = clock + min(after, timing.longest_asked_pause)
        if self.problem is None or self.problem.cause != cause:
            log.warning("%s is paused: %s", self._sink, cause)
        retry_at = now + timedelta(seconds=self.paused_until - clock)
        self.problem = Problem(cause, self.problem.since if self.problem else now, retry_at)
        self._recorded = True
        with suppress(QueueUnavailable):
            await self._queue.report(self._sink, self.problem)

    async def recover(self) -> None:
        if not self._recorded:
            return
        if self.problem:
            log.info("%s works again", self._sink)
        self.problem, self._pause = None, 0
        with suppress(QueueUnavailable):
            await self._queue.report(self._sink, None)
            self._recorded = self.problem is not None


async def patiently(call: Callable[[], Awaitable[T]], what: str) -> T:
    """Call the queue until it is available."""
    pause, logged = 0.05, False
    while True:
        try:
            return await call()
        except QueueUnavailable as error:
            if not logged:
                log.warning("%s waits for the queue: %s", what, error)
            pause, logged = min(pause * 2, 2), True
            await anyio.sleep(pause)
