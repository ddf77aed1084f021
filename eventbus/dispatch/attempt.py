"""Sending one batch, and what each kind of failure means."""

import logging
from collections.abc import Sequence
from contextlib import AsyncExitStack

import anyio

from eventbus.bell import Bell
from eventbus.dispatch.health import Health, Timing, patiently
from eventbus.dispatch.runner import Runner
from eventbus.dispatch.window import Window
from eventbus.errors import describe
from eventbus.event import Event
from eventbus.queue.interface import Delivery, QueueUnavailable, Subscription, SubscriptionLost
from eventbus.sink import Reject, Retry, Skip
from eventbus.words import clip

MAX_REASON = 1000
log = logging.getLogger("eventbus.dispatch")


class Sender:
    def __init__(
        self,
        runner: Runner,
        window: Window,
        health: Health,
        subscription: Subscription,
        timing: Timing,
        suspects_turn: anyio.Lock,
        to_settle: Bell,
    ) -> None:
        self._runner, self._window, self._health = runner, window, health
        self._subscription, self._timing, self._suspects_turn = subscription, timing, suspects_turn
        self._to_settle = to_settle
        self._max_attempts = len(timing.between_attempts) + 1
        self._last_logged = ""

    async def deliver(self, batch: Sequence[Event]) -> int:
        """Returns how many events were decided. The others wait in the window again."""
        window = self._window
        try:
            await self._attempt(batch)
        except (Retry, QueueUnavailable) as error:
            window.replan()
            await self._health.fail(self.reason(error), getattr(error, "after", None))
        else:
            await self._health.recover()
        window.release(batch)
        return sum(event.id not in window.deliveries for event in batch)

    def reason(self, error: BaseException) -> str:
        text = str(error) if isinstance(error, Retry | Reject | Skip) else describe(error)
        text = text.encode("utf-8", "replace").decode()
        return clip(self._runner.sink.bus.redact(text), MAX_REASON)

    async def _attempt(self, batch: Sequence[Event]) -> None:
        while failure := await self._send(batch):
            batch, error = failure
            if len(batch) > 1 and not self._window.plans:
                for event in batch:  # alone, only the event at fault fails
                    await self._attempt([event])
                    self._to_settle.ring()  # or a crash would undo all of them
                return
            if not await self._may_try_again(batch, error):
                return

    async def _send(self, batch: Sequence[Event]) -> tuple[Sequence[Event], Exception] | None:
        """Decide what went. If the sink failed, returns the events that it failed on, and how."""
        runner = self._runner
        if not runner.started:
            await self.start()
        sent: list[Event] = []
        try:
            if any(delivery.suspect for delivery in self._deliveries(batch)):
                await self._send_suspects(batch if runner.takes_batches else batch[:1], sent)
            else:
                await runner.send(batch, sent)
        except (Retry, QueueUnavailable, SubscriptionLost):
            raise
        except Exception as error:
            sent = sent.copy()  # a thread that timed out may still add to it
            failed = batch if runner.takes_batches else batch[len(sent) :][:1]
            return (failed, error) if failed else None
        finally:
            self._decide_sent(sent)
        return None

    async def _may_try_again(self, batch: Sequence[Event], error: Exception) -> bool:
        """Count a bug's attempt and wait, or else decide the events."""
        deliveries = self._deliveries(batch)
        attempts = max(delivery.attempts for delivery in deliveries) + 1
        if isinstance(error, Skip):
            self._window.decide([event.id for event in batch], "cancelled", self.reason(error))
            return False
        if isinstance(error, Reject) or attempts >= self._max_attempts:
            self._decide_dead(batch, error)
            return False
        await self._add_attempts(deliveries, 1)
        await anyio.sleep(self._timing.between_attempts[attempts - 1])
        return True

    async def start(self) -> None:
        try:
            await self._runner.start()
        except Retry:
            raise
        except Exception as error:
            raise Retry(f"it did not start: {describe(error)}") from None

    async def _send_suspects(self, batch: Sequence[Event], sent: list[Event]) -> None:
        """Count the attempt first: if this event kills the process, nobody can afterwards."""
        deliveries = self._deliveries(batch)
        attempts = max(delivery.attempts for delivery in deliveries)
        if attempts >= self._max_attempts:
            raise Reject(f"the process died {attempts} times while this was being sent")
        if attempts and len(batch) > 1 and not self._window.plans:
            raise Reject("one of these may have killed the process")
        async with AsyncExitStack() as stack:
            if attempts:  # the sinks take turns, so that the next crash blames only one
                await stack.enter_async_context(self._suspects_turn)
            await self._add_attempts(deliveries, 1)
            try:
                await self._runner.send(batch, sent)
            finally:
                with anyio.move_on_after(1, shield=True):
                    await self._add_attempts(deliveries, -1)

    def _deliveries(self, batch: Sequence[Event]) -> list[Delivery]:
        return [self._window.deliveries[event.id] for event in batch]

    async def _add_attempts(self, deliveries: list[Delivery], change: int) -> None:
        for delivery in deliveries:
            delivery.attempts += change
        name = self._runner.sink.name
        await patiently(lambda: self._subscription.save_attempts(deliveries), name)

    def _decide_sent(self, batch: Sequence[Event]) -> None:
        ids = [event.id for event in batch]
        if ids and self._window.plans and self._runner.takes_batches:
            self._window.decide(ids[:-1], "merged", f"sent together with {ids[-1]}")
            del ids[:-1]
        self._window.decide(ids, "sent")

    def _decide_dead(self, batch: Sequence[Event], error: Exception) -> None:
        reason = self.reason(error)
        if reason != self._last_logged:
            self._last_logged = reason
            trace = None if isinstance(error, Reject | TimeoutError) else error
            name = self._runner.sink.name
            log.error("%s gave up on %s: %s", name, batch[-1].id, reason, exc_info=trace)
        self._window.decide([event.id for event in batch], "dead", reason)
