"""Reading the shared queue, and sending its events again."""

from collections.abc import AsyncGenerator, Sequence
from datetime import timedelta

import msgspec

from eventbus.event import Event
from eventbus.queue.interface import DeadLetter, Fate, SinkStatus, Totals
from eventbus.queue.query import Query
from eventbus.queue.redis.records import pages, read_event, read_fate, read_outcome, read_status
from eventbus.queue.redis.retention import warnings_about
from eventbus.queue.redis.server import PAGE, Server
from eventbus.session import Session, decode_session

FIRST_PAGE = 64
#: An event is stored after it happens, unless its machine's clock is ahead of the server's.
CLOCK_SKEW = timedelta(days=1)


class RedisArchive:
    def __init__(self, server: Server) -> None:
        self.server = server

    async def scan(
        self, query: Query, *, newest_first: bool = False
    ) -> AsyncGenerator[Event, None]:
        since = query.since.timestamp() - CLOCK_SKEW.total_seconds() if query.since else 0
        first, last = b"%d" % max(since * 1000, 0), await self.server.last_id("work")
        ends = (last, first) if newest_first else (first, last)
        async for event in self._between(query, *ends, newest_first):
            yield event

    async def follow(self, query: Query) -> AsyncGenerator[Event, None]:
        server = self.server
        after = await server.last_id("work")
        while True:
            heard, through = await server.last_id("bell"), await server.last_id("work")
            async for event in self._between(query, b"(" + after, through, newest_first=False):
                yield event
            after = through
            await server.wait_for_bell(heard)

    async def _between(
        self, query: Query, start: bytes, end: bytes, newest_first: bool
    ) -> AsyncGenerator[Event, None]:
        command, page = "XREVRANGE" if newest_first else "XRANGE", FIRST_PAGE
        session = msgspec.json.encode(query.session_id) if query.session_id else b""
        while True:
            last, bodies = await self.server.run(
                "scan", command, start, end, page, session, *query.fragments()
            )
            if last is None:
                return
            for body in bodies:
                if (event := read_event(body)) and query.matches(event):
                    yield event
            start, page = b"(" + last, min(page * 2, PAGE)

    async def event(self, event_id: str) -> Event | None:
        server = self.server
        if entry_id := await server.call("HGET", server.key("ids"), event_id):
            for _, fields in await server.call("XRANGE", server.key("events"), entry_id, entry_id):
                return read_event(fields[b"event"])
        return None

    async def fates(self, event_id: str) -> list[Fate]:
        return [read_fate(*row) for row in sorted(await self.server.run("fates", event_id))]

    async def sinks(self) -> list[SinkStatus]:
        found = [read_status(*row) for row in await self.server.run("sinks")]
        return sorted(found, key=lambda sink: sink.name)

    async def totals(self) -> Totals:
        server = self.server
        fields = await server.call("HGETALL", server.key("meta"))
        meta = {name.decode(): int(value) for name, value in fields.items()}
        stored, cap = meta.get("bytes", 0), meta.get("cap", 0)
        counters = {name: meta[name] for name in ("expired", "overflowed") if name in meta}
        events = await server.call("XLEN", server.key("work"))
        enrolled = await server.call("EXISTS", server.key("sinks"))
        warnings = warnings_about(await server.info(), stored, cap, bool(enrolled))
        return Totals(events, stored, counters, warnings)

    async def session(self, session_id: str) -> Session | None:
        body = await self.server.call("HGET", self.server.key("sessions"), session_id)
        return None if body is None else decode_session(body)

    async def sessions(self, limit: int, prefix: str = "") -> list[Session]:
        server = self.server
        latest = await server.call("ZREVRANGE", server.key("active"), 0, -1 if prefix else limit)
        ids = [id for id in latest if id.decode().startswith(prefix)][:limit]
        found = []
        for page in pages(ids):
            found += await server.call("HMGET", server.key("sessions"), *page)
        return [decode_session(body) for body in found if body]

    async def dead_letters(self, sink: str | None, limit: int) -> list[DeadLetter]:
        ranked = []
        for one in await self.sinks():
            for page in pages(range(min(one.dead, limit) if sink in (None, one.name) else 0)):
                rows = await self.server.run("dead", one.name, page[0], page[-1])
                for rank, outcome, body in rows:
                    fate = read_outcome(one.name, outcome)
                    if fate.at and (event := read_event(body)):
                        letter = DeadLetter(one.name, fate.detail, fate.at, event)
                        ranked.append((float(rank), letter))
        ranked.sort(key=lambda pair: pair[0], reverse=True)
        return [letter for _, letter in ranked[:limit]]

    async def requeue(self, sink: str, event_ids: Sequence[str]) -> int:
        return sum([await self.server.run("requeue", sink, *page) for page in pages(event_ids)])

    async def discard(self, sink: str, event_ids: Sequence[str]) -> int:
        return sum([await self.server.run("discard", sink, *page) for page in pages(event_ids)])
