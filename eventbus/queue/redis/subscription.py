"""One process's share of a sink's work: a consumer in its group, with a lease on its claims."""

import logging
import os
import secrets
import socket
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

import anyio

from eventbus.queue.interface import Delivery, QueueUnavailable, Route, SubscriptionLost, Verdict
from eventbus.queue.redis.reader import Reader
from eventbus.queue.redis.records import count_of, pages, read_count
from eventbus.queue.redis.server import PAGE, Argument, GroupMissing, Server

RENEWALS_PER_LEASE = 5
#: A holder that cannot renew gives up after this share of its lease, before another can start.
SAFE_SHARE = 0.8
ASK_AGAIN_SECONDS = 0.5

log = logging.getLogger("eventbus.queue")


class RedisSubscription:
    def __init__(
        self,
        server: Server,
        reader: Reader,
        sink: str,
        route: Route,
        *,
        exclusive: bool,
        lease: float,
        interval: float,
        restore: Callable[[], Awaitable[None]],
    ) -> None:
        self._server, self._reader, self._sink, self._route = server, reader, sink, route
        self._lease, self._interval, self._restore = lease, interval, restore
        self.consumer = f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(4)}"
        self._role = "waiting" if exclusive else "sharing"
        self._held: set[bytes] = set()
        #: Renewing gives back what is not in `_held`, so it must not overlap a claim.
        self._lock = anyio.Lock(fast_acquire=True)
        self._reply_lost = False
        self._renewed_at = self._trusting_until = 0.0
        #: How many entries to read, at least. It grows while the route wants none of them.
        self._reach = 1

    async def open(self) -> None:
        """Wait for Redis, and for the turn of an exclusive subscription."""
        fault = ""
        while True:
            try:
                if await self._attend():
                    break
            except QueueUnavailable as error:
                if fault != (fault := str(error)):
                    log.warning("%s waits for the queue: %s", self._sink, fault)
            await anyio.sleep(min(ASK_AGAIN_SECONDS, self._lease / RENEWALS_PER_LEASE))
        if self._role == "waiting":
            self._role = "holding"
            log.info("%s has its turn on this worker", self._sink)

    async def keep_alive(self) -> None:
        with anyio.CancelScope() as unrenewed:
            while True:
                if self._role == "holding":
                    unrenewed.deadline = self._renewed_at + self._lease * SAFE_SHARE
                await anyio.sleep(self._lease / RENEWALS_PER_LEASE)
                with suppress(QueueUnavailable):
                    async with self._lock:
                        await self._renew()
        raise SubscriptionLost("its lease could not be renewed")

    async def close(self) -> None:
        await self._server.run("leave", self._sink, self.consumer)

    async def claim(self, limit: int) -> list[Delivery]:
        while True:
            count, taken = min(max(limit, self._reach), PAGE), dict[bytes, bytes]()
            try:
                bell, taken = await self._take(count)
                wanted = await self._sort_out(taken, limit)
            except BaseException:
                self._held.difference_update(taken)
                self._reply_lost = True
                raise
            if wanted:
                self._reach = count // 2
                return wanted
            if taken:
                self._reach = count * 2
            else:
                await self._server.wait_for_bell(bell)

    async def settle(self, verdicts: Sequence[Verdict]) -> None:
        for page in pages(verdicts):
            groups: defaultdict[tuple[str, str], list[bytes]] = defaultdict(list)
            for verdict in page:
                groups[verdict.state, verdict.detail].append(verdict.delivery.receipt)
            arguments: list[Argument] = []
            for (state, detail), receipts in groups.items():
                arguments += state, detail, b" ".join(receipts)
            settling = {verdict.delivery.receipt for verdict in page}
            # No claim may come between: an entry can be requeued as soon as it is settled.
            async with self._lock:
                await self._server.run("settle", self._sink, *arguments)
                self._held -= settling

    async def save_attempts(self, deliveries: Sequence[Delivery]) -> None:
        for page in pages(deliveries):
            counts = [part for one in page for part in (one.receipt, count_of(one))]
            await self._run("attempts", *counts)

    async def _take(self, count: int) -> tuple[bytes, dict[bytes, bytes]]:
        """The id of the bell, and the delivery count of each entry that is now held."""
        async with self._lock:
            if self._reply_lost:  # what it held comes first
                await self._renew()
                self._reply_lost = False
            if (reply := await self._run("claim", *self._terms, count)) is None:
                raise SubscriptionLost("another worker has taken over")
            bell, receipts, counts = reply
            taken = dict(zip(receipts.split(), counts.split(), strict=True))
            for receipt in self._held.intersection(taken):  # it went round while the lease was out
                del taken[receipt]
            self._held.update(taken)
        return bell, taken

    async def _sort_out(self, taken: dict[bytes, bytes], limit: int) -> list[Delivery]:
        """Keep up to `limit` of those that the route wants, and release the others."""
        wanted, passed = [], []
        events = await self._reader.read(list(taken))
        for (receipt, count), event in zip(taken.items(), events, strict=True):
            if event is None:
                log.warning("%s skips entry %s: it holds no event", self._sink, receipt.decode())
            if event is None or self._route(event) is not None:
                passed.append(receipt)
            else:
                wanted.append(Delivery(event, receipt, *read_count(count)))
        surplus = [delivery.receipt for delivery in wanted[limit:]]
        if passed or surplus:
            await self._run("release", b" ".join(passed), b" ".join(surplus))
            self._held.difference_update(passed, surplus)
        return wanted[:limit]

    async def _renew(self) -> None:
        if not await self._attend():
            raise SubscriptionLost("another worker has taken over")

    async def _attend(self) -> bool:
        now = anyio.current_time()
        # After an outage every lease has run out, so the others get time to renew theirs.
        dismiss = self._role != "sharing" or now >= self._trusting_until
        held = b" ".join(self._held)
        may_claim = await self._run(
            "attend", *self._terms, held, int(dismiss), int(self._interval * 1000)
        )
        self._renewed_at = now
        return bool(may_claim)

    @property
    def _terms(self) -> tuple[str, int]:
        return self._role, int(self._lease * 1000)

    async def _run(self, script: str, *arguments: Argument) -> Any:
        try:
            try:
                return await self._server.run(script, self._sink, self.consumer, *arguments)
            except GroupMissing:
                log.warning("Redis has forgotten %s, which now enrols again", self._sink)
                await self._restore()
                return await self._server.run(script, self._sink, self.consumer, *arguments)
        except QueueUnavailable:
            self._trusting_until = anyio.current_time() + self._lease
            raise
