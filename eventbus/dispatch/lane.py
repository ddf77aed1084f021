"""One sink's lane: claim, send when due, settle."""

import logging
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

import anyio
from anyio.abc import TaskGroup

from eventbus.bell import Bell
from eventbus.dispatch.attempt import Sender
from eventbus.dispatch.bus import route_of
from eventbus.dispatch.health import Health, Timing, patiently
from eventbus.dispatch.runner import Runner
from eventbus.dispatch.window import Window
from eventbus.event import Event
from eventbus.queue.interface import Queue, QueueUnavailable, Subscription, Verdict
from eventbus.sink import Retry

#: A lane whose sink never waits lets the others run this often.
TURN_SECONDS = 0.005
#: The monotonic clock stands still while a laptop sleeps, so held events are looked at again.
LONGEST_HOLD = 60

log = logging.getLogger("eventbus.dispatch")


class Lane:
    """It runs once. `settled` hears of each verdict that the queue has recorded."""

    def __init__(
        self,
        runner: Runner,
        queue: Queue,
        *,
        timing: Timing,
        suspects_turn: anyio.Lock,
        settled: Callable[[Sequence[Verdict]], None],
    ) -> None:
        self.runner, self._queue, self._timing = runner, queue, timing
        self._suspects_turn, self._settled = suspects_turn, settled
        self._name, self._route = runner.sink.name, route_of(runner.sink)
        self._window = Window(runner)
        self.health = Health(self._name, queue, timing)
        self._to_send, self._to_claim, self._to_settle = Bell(), Bell(), Bell()
        self._scope = anyio.CancelScope()
        self._closing = False
        self._in_flight = 0
        self._next_send = self._next_maintenance = 0.0

    async def run(self) -> None:
        sink = self.runner.sink
        with self._scope:
            async with self._queue.subscribe(
                self._name, self._route, exclusive=sink.exclusive
            ) as subscription:
                try:
                    await self._work(subscription)
                finally:
                    with anyio.CancelScope(shield=True):
                        await self._wind_up(subscription)

    def close(self, grace: float) -> None:
        """Start no further send, and give those under way `grace` seconds."""
        self._closing = True
        self._scope.deadline = anyio.current_time() + (grace if self._in_flight else 0)
        self._to_send.ring()

    def hurry(self) -> None:
        self.health.hurry()
        self._to_send.ring()

    async def _work(self, subscription: Subscription) -> None:
        sender = Sender(
            self.runner,
            self._window,
            self.health,
            subscription,
            self._timing,
            self._suspects_turn,
            self._to_settle,
        )
        async with anyio.create_task_group() as background:
            background.start_soon(self._claim_for_ever, subscription)
            background.start_soon(self._settle_for_ever, subscription)
            async with anyio.create_task_group() as sends:
                await self._send_until_closed(sender, sends)
            background.cancel_scope.cancel()

    async def _claim_for_ever(self, subscription: Subscription) -> None:
        window = self._window
        while True:
            while (room := window.room) <= 0:
                await self._to_claim.wait()
            claimed = await patiently(partial(subscription.claim, room), self._name)
            window.add(claimed, self._route)
            if window.verdicts:
                self._to_settle.ring()
            self._to_send.ring()

    async def _settle_for_ever(self, subscription: Subscription) -> None:
        while True:
            await self._to_settle.wait()
            await patiently(lambda: self._settle(subscription), self._name)

    async def _settle(self, subscription: Subscription) -> None:
        if verdicts := self._window.verdicts.copy():
            await subscription.settle(verdicts)
            del self._window.verdicts[: len(verdicts)]
            self._settled(verdicts)

    async def _send_until_closed(self, sender: Sender, sends: TaskGroup) -> None:
        next_turn = 0.0
        while not self._closing:
            now, sink = anyio.current_time(), self.runner.sink
            if now >= next_turn:
                await anyio.lowlevel.checkpoint()
                next_turn = anyio.current_time() + TURN_SECONDS
            elif self._in_flight >= sink.concurrency:
                await self._to_send.wait()
            elif now < (allowed := max(self.health.paused_until, self._next_send)):
                await self._to_send.wait(allowed)
                self._window.replan()
            elif not self.runner.started:
                await self._start(sender)
            elif now >= self._next_maintenance and not self._in_flight:
                await self._maintain()
            elif not (batch := self._window.take(sink)):
                await self._rest()
            else:
                self._in_flight += 1
                self._next_send = now + sink.interval
                if sink.concurrency == 1:
                    await self._send(sender, batch, now)
                else:
                    sends.start_soon(self._send, sender, batch, now)
                    next_turn = 0  # let it begin before the sink plans again

    async def _send(self, sender: Sender, batch: list[Event], started: float) -> None:
        decided = await sender.deliver(batch)
        self._in_flight -= 1
        now = anyio.current_time()
        self._next_send = max(self._next_send, now + self.runner.sink.interval)
        if decided:
            self._window.resize((now - started) / decided)
        self._to_settle.ring()
        self._to_claim.ring()
        self._to_send.ring()

    async def _start(self, sender: Sender) -> None:
        try:
            await sender.start()
        except Retry as error:
            await self.health.fail(sender.reason(error), error.after)

    async def _maintain(self) -> None:
        self._next_maintenance = anyio.current_time() + self._timing.maintenance
        try:
            await self.runner.maintain()
        except Exception:
            log.exception("%s failed in its maintenance", self._name)

    async def _rest(self) -> None:
        """Nothing is due: wait for an event, for the end of a hold, or for maintenance."""
        window = self._window
        if window.verdicts:  # the plan dropped some
            self._to_settle.ring()
            self._to_claim.ring()
        if self.health.problem and not window.deliveries:
            await self.health.recover()
        until = math.inf if self._in_flight else self._next_maintenance
        if window.again_at:
            hold = (window.again_at - datetime.now(UTC)).total_seconds()
            until = min(until, anyio.current_time() + min(max(hold, 0.005), LONGEST_HOLD))
        await self._to_send.wait(until)

    async def _wind_up(self, subscription: Subscription) -> None:
        with anyio.move_on_after(5), suppress(QueueUnavailable):  # then they are sent again
            await self._settle(subscription)
        try:
            await self.runner.stop()
        except Exception:
            log.exception("%s failed to stop", self._name)
