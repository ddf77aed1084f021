"""Reading the local queue, and sending its events again."""

from collections.abc import AsyncGenerator, Sequence
from sqlite3 import Connection
from typing import Any

import anyio

from eventbus.event import Event
from eventbus.queue.interface import DeadLetter, Fate, Problem, SinkStatus, Totals
from eventbus.queue.query import Query, named
from eventbus.queue.sqlite.database import Database, from_micros, json_list, now_micros, to_micros
from eventbus.queue.sqlite.schema import HEAD, STORED
from eventbus.session import Session, decode_session

FIRST_PAGE, LARGEST_PAGE = 64, 1024
#: A search of bodies reads this many at a time, so that others get the connection in between.
STRIDE = 20_000
FOLLOW_SECONDS = 0.05

# Hops from one type to the next in the index, and so reads one entry of each.
TYPES = """WITH RECURSIVE found (type) AS (
        SELECT min(type) FROM events
        UNION ALL
        SELECT (SELECT min(type) FROM events WHERE type > found.type) FROM found
        WHERE type NOT NULL)
    SELECT type FROM found WHERE type NOT NULL"""
FIRST_SINCE = "SELECT min(seq) FROM events INDEXED BY events_by_time WHERE time >= ?"
SINKS = f"""SELECT name, type, sent, last_sent, problem, problem_since, retry_at,
        (SELECT count(*) FROM pending WHERE sink = name) + iif(retired, 0, {HEAD} - position),
        (SELECT time FROM events WHERE NOT retired AND seq >= coalesce(
            (SELECT min(seq) FROM pending WHERE sink = name), position + 1) ORDER BY seq LIMIT 1),
        (SELECT count(*) FROM outcomes WHERE sink = name AND state = 'dead') AS dead
    FROM sinks WHERE NOT retired OR dead ORDER BY name"""
FATES = """SELECT name, state, detail, at, claimed, attempts, problem,
        events.seq <= joined, events.seq > position
    FROM events JOIN sinks
    LEFT JOIN outcomes ON outcomes.seq = events.seq AND outcomes.sink = name
    LEFT JOIN pending ON pending.seq = events.seq AND pending.sink = name
    WHERE id = ? AND (NOT retired OR state NOT NULL) ORDER BY name"""
SESSIONS = "SELECT summary FROM sessions ORDER BY updated DESC LIMIT ?"
SESSIONS_FROM = """SELECT summary FROM sessions
    WHERE id >= ?2 AND id < ?2 || char(1114111) ORDER BY updated DESC LIMIT ?1"""
DEAD_LETTERS = """SELECT sink, detail, at, body FROM (
        SELECT * FROM outcomes INDEXED BY dead_letters
        WHERE state = 'dead' AND (?1 IS NULL OR sink = ?1) ORDER BY seq DESC LIMIT ?2)
    JOIN events USING (seq) ORDER BY seq DESC"""
_NAMED = "SELECT seq FROM events WHERE id IN (SELECT value FROM json_each(?2))"
REQUEUE = f"""INSERT OR IGNORE INTO pending (sink, seq)
    SELECT name, seq FROM sinks, ({_NAMED}) WHERE name = ?1 AND NOT retired RETURNING seq"""
UNSETTLE = "DELETE FROM outcomes WHERE sink = ? AND seq IN (SELECT value FROM json_each(?))"
DISCARD = f"""UPDATE outcomes SET state = 'cancelled', detail = 'discarded: ' || detail, at = ?3
    WHERE sink = ?1 AND state = 'dead' AND seq IN ({_NAMED}) RETURNING seq"""
USED_BYTES = """SELECT (page_count - freelist_count) * page_size
    FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""


class SqliteArchive:
    def __init__(self, database: Database) -> None:
        self.database = database

    async def head(self) -> int:
        """The sequence number of the last event."""
        return int(await self.database.value(f"SELECT {HEAD}"))

    async def scan(
        self, query: Query, *, newest_first: bool = False
    ) -> AsyncGenerator[Event, None]:
        after, through = 0, await self.head()
        if query.since:
            first = await self.database.value(FIRST_SINCE, to_micros(query.since))
            after = through if first is None else first - 1
        async for event in self._between(query, after, through, newest_first):
            yield event

    async def follow(self, query: Query) -> AsyncGenerator[Event, None]:
        after = await self.head()
        while True:
            await anyio.sleep(FOLLOW_SECONDS)
            if (through := await self.head()) > after:
                async for event in self._between(query, after, through, newest_first=False):
                    yield event
                after = through

    async def _between(
        self, query: Query, after: int, through: int, newest_first: bool
    ) -> AsyncGenerator[Event, None]:
        condition, parameters = await self._narrow(query)
        order = "DESC" if newest_first else "ASC"
        sql = f"""SELECT seq, body FROM events WHERE seq IN (
            SELECT seq FROM events WHERE seq > ? AND seq <= ? AND {condition}
            ORDER BY seq {order} LIMIT ?) ORDER BY seq {order}"""
        page, stride = FIRST_PAGE, STRIDE if "body" in condition else through - after
        while after < through:
            await anyio.lowlevel.checkpoint()
            if newest_first:
                low, high = max(after, through - stride), through
            else:
                low, high = after, min(through, after + stride)
            rows = await self.database.run(sql, low, high, *parameters, page)
            for _, body in rows:
                if query.matches(event := self.database.decode(Event.from_json, body)):
                    yield event
            if newest_first:
                through = rows[-1][0] - 1 if len(rows) == page else low
            else:
                after = rows[-1][0] if len(rows) == page else high
            page = min(page * 2, LARGEST_PAGE)

    async def _narrow(self, query: Query) -> tuple[str, list[object]]:
        """An SQL condition that every match meets."""
        conditions, parameters = ["1"], list[object]()
        if query.session_id is not None:
            conditions.append("session_id = ?")
            parameters.append(query.session_id)
        if query.types:
            stored = [type for (type,) in await self.database.run(TYPES)]
            types = [type for type in stored if named(type, query.types)]
            column = "type" if query.session_id is None else "+type"  # + keeps off its index
            conditions.append(f"{column} IN ({', '.join('?' * len(types))})")
            parameters += types
        if query.until:
            conditions.append("+time < ?")
            parameters.append(to_micros(query.until))
        for fragment in query.fragments():
            conditions.append("instr(lower(body), ?)")
            parameters.append(fragment)
        return " AND ".join(conditions), parameters

    async def event(self, event_id: str) -> Event | None:
        body = await self.database.value("SELECT body FROM events WHERE id = ?", event_id)
        return None if body is None else self.database.decode(Event.from_json, body)

    async def fates(self, event_id: str) -> list[Fate]:
        return [_fate(*row) for row in await self.database.run(FATES, event_id)]

    async def sinks(self) -> list[SinkStatus]:
        return [_sink_status(*row) for row in await self.database.run(SINKS)]

    async def totals(self) -> Totals:
        counters = dict(await self.database.run("SELECT name, value FROM counters WHERE value"))
        return Totals(counters.pop(STORED, 0), await self.database.value(USED_BYTES), counters)

    async def session(self, session_id: str) -> Session | None:
        body = await self.database.value("SELECT summary FROM sessions WHERE id = ?", session_id)
        return None if body is None else self.database.decode(decode_session, body)

    async def sessions(self, limit: int, prefix: str = "") -> list[Session]:
        run = self.database.run
        rows = await (run(SESSIONS_FROM, limit, prefix) if prefix else run(SESSIONS, limit))
        return [self.database.decode(decode_session, body) for (body,) in rows]

    async def dead_letters(self, sink: str | None, limit: int) -> list[DeadLetter]:
        return [
            DeadLetter(name, reason, from_micros(at), self.database.decode(Event.from_json, body))
            for name, reason, at, body in await self.database.run(DEAD_LETTERS, sink, limit)
        ]

    async def requeue(self, sink: str, event_ids: Sequence[str]) -> int:
        def requeue(db: Connection) -> int:
            seqs = [seq for (seq,) in db.execute(REQUEUE, (sink, json_list(event_ids)))]
            db.execute(UNSETTLE, (sink, json_list(seqs)))
            return len(seqs)

        return await self.database.transact(requeue, durable=True)

    async def discard(self, sink: str, event_ids: Sequence[str]) -> int:
        return len(await self.database.run(DISCARD, sink, json_list(event_ids), now_micros()))


def _fate(sink: str, *row: Any) -> Fate:
    state, detail, at, claimed, attempts, problem, before_joining, unrouted = row
    if state:
        return Fate(sink, state, detail, from_micros(at))
    if claimed is None and not unrouted:
        return Fate(sink, "passed", "the sink was added later" if before_joining else "")
    if problem or attempts:
        return Fate(sink, "retrying", problem or f"failed attempts so far: {attempts}")
    return Fate(sink, "held" if claimed else "waiting")


def _sink_status(name: str, type: str, *row: Any) -> SinkStatus:
    sent, last_sent, cause, since, retry_at, backlog, oldest, dead = row
    return SinkStatus(
        name=name,
        type=type,
        backlog=backlog,
        oldest=oldest and from_micros(oldest),
        sent=sent,
        dead=dead,
        last_sent=last_sent and from_micros(last_sent),
        problem=cause and Problem(cause, from_micros(since), retry_at and from_micros(retry_at)),
    )
