"""Fetching the events of claimed entries."""

from collections.abc import Sequence

import anyio

from eventbus.event import Event
from eventbus.queue.redis.records import read_event
from eventbus.queue.redis.server import Server

REMEMBERED_BYTES = 16_000_000


class Reader:
    """The sinks of a process share one fetch and one decoding, while they keep close together."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._events: dict[bytes, Event | None] = {}
        self._room = REMEMBERED_BYTES
        self._lock = anyio.Lock(fast_acquire=True)

    async def read(self, entry_ids: Sequence[bytes]) -> list[Event | None]:
        if self._missing(entry_ids):
            async with self._lock:
                if self._room <= 0:
                    self._events, self._room = {}, REMEMBERED_BYTES
                while missing := self._missing(entry_ids):
                    bodies = await self._server.run("bodies", b" ".join(missing))
                    self._events.update(zip(missing, map(read_event, bodies), strict=False))
                    self._room -= sum(map(len, bodies))
        return [self._events[entry_id] for entry_id in entry_ids]

    def _missing(self, entry_ids: Sequence[bytes]) -> list[bytes]:
        return [entry_id for entry_id in entry_ids if entry_id not in self._events]
