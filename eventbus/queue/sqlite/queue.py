"""Writing to the local queue."""

from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from sqlite3 import Connection
from typing import Any, Self

import anyio
import msgspec

from eventbus.event import Event
from eventbus.queue.interface import Problem, QueueUnavailable, Route
from eventbus.queue.sqlite.archive import SqliteArchive
from eventbus.queue.sqlite.database import Database, json_list, now_micros, open_database, to_micros
from eventbus.queue.sqlite.schema import COUNT, HEAD, STORED
from eventbus.queue.sqlite.state import SqliteState
from eventbus.queue.sqlite.subscription import SqliteSubscription
from eventbus.session import Session, decode_session

_LISTED = "(SELECT value FROM json_each(?))"
# A known id is passed over. A sequence number that is taken means damage, and has to fail.
INSERT = "INSERT INTO events VALUES {} ON CONFLICT (id) DO NOTHING"
_ROW = "(?, ?, ?, ?, ?, ?)"
ADVANCE = f"UPDATE sinks SET position = {HEAD} WHERE name IN {_LISTED}"
KNOWN = f"SELECT id FROM events WHERE id IN {_LISTED}"
TRACK = "INSERT OR REPLACE INTO sessions VALUES (?, ?, ?, ?, ?)"
TRACKED = f"SELECT summary, memo FROM sessions WHERE id IN {_LISTED}"
WATCHED = "SELECT summary, memo FROM sessions WHERE watched"
ENROL = f"""INSERT INTO sinks (name, type, joined, position)
    VALUES (?1, ?2, coalesce(?3, {HEAD}), coalesce(?3, {HEAD}))
    ON CONFLICT DO UPDATE SET type = ?2, retired = 0,
        joined = iif(retired, excluded.joined, joined),
        position = iif(retired, excluded.position, position)"""
RETIRE = """UPDATE sinks SET retired = 1, problem = NULL, problem_since = NULL, retry_at = NULL
    WHERE name = ?"""
BURY = """INSERT OR REPLACE INTO outcomes
    SELECT seq, sink, 'dead', 'the sink was removed', ? FROM pending WHERE sink = ?"""
REPORT = """UPDATE sinks SET problem = ?2, retry_at = ?4,
    problem_since = iif(?2 IS NULL, NULL, coalesce(problem_since, ?3))
    WHERE name = ?1 AND NOT retired"""
OWES = f"""SELECT 1 FROM sinks
    WHERE NOT retired AND name IN (SELECT value FROM json_each(?1)) AND (
        position < coalesce(?2, {HEAD})
        OR EXISTS (SELECT 1 FROM pending WHERE sink = name AND seq <= coalesce(?2, {HEAD})))"""

_encode = msgspec.json.Encoder().encode


class Tracked(msgspec.Struct):
    """A session's summary, with what intake notes for itself."""

    session: Session
    memo: bytes = b""


class SqliteQueue(SqliteArchive):
    """Any process may read it. Only the daemon appends and subscribes."""

    def __init__(self, database: Database) -> None:
        super().__init__(database)
        self._subscriptions: dict[str, SqliteSubscription] = {}
        self._turns: dict[str, anyio.Semaphore] = {}
        self._routing = anyio.Lock(fast_acquire=True)
        #: The size of the events that this connection has stored.
        self.bytes_written = 0

    @classmethod
    @asynccontextmanager
    async def open(cls, path: Path) -> AsyncIterator[Self]:
        async with open_database(path) as database:
            yield cls(database)

    async def append(self, events: Sequence[Event]) -> None:
        latest = {event.session.id: Tracked(event.session) for event in events if event.session}
        await self.commit(events, list(latest.values()), {})

    async def commit(
        self, events: Sequence[Event], tracked: Sequence[Tracked], counts: Mapping[str, int]
    ) -> None:
        """Store and route events, with the summaries and counts that they led to, all or none."""
        rows = [
            (event.id, to_micros(event.time), event.type, event.session_id, _encode(event))
            for event in events
        ]
        sessions = [_session_row(one) for one in tracked]

        def store(db: Connection) -> None:
            (head,) = db.execute(f"SELECT {HEAD}").fetchone()
            stored = _insert(db, rows, first=head + 1)
            for routing in routings:
                routing.store(db, first=head + 1, hand_over=stored == len(rows))
            db.execute(ADVANCE, (json_list([routing.sink for routing in routings]),))
            db.executemany(TRACK, sessions)
            db.executemany(COUNT, [(STORED, stored), *counts.items()])

        async with self._routing:
            live = [one for one in self._subscriptions.values() if one.live]
            routings = [subscription.route(events) for subscription in live]
            await self.database.transact(store, durable=True)
            for subscription, routing in zip(live, routings, strict=True):
                subscription.announce(routing)
        self.bytes_written += sum(len(row[-1]) for row in rows)

    async def known(self, event_ids: Iterable[str]) -> set[str]:
        return {id for (id,) in await self.database.run(KNOWN, json_list(list(event_ids)))}

    async def tracked(self, session_ids: Iterable[str]) -> dict[str, Tracked]:
        found = await self._read_tracked(TRACKED, json_list(list(session_ids)))
        return {one.session.id: one for one in found}

    async def open_sessions(self) -> list[Tracked]:
        return await self._read_tracked(WATCHED)

    async def _read_tracked(self, sql: str, *parameters: object) -> list[Tracked]:
        rows = await self.database.run(sql, *parameters)
        return [Tracked(self.database.decode(decode_session, body), memo) for body, memo in rows]

    async def enrol(self, sink: str, type: str, after: int | None = None) -> None:
        """A new sink starts at now, or `after` that sequence number."""
        await self.database.run(ENROL, sink, type, after)

    async def retire(self, sink: str) -> None:
        def retire(db: Connection) -> None:
            db.execute(RETIRE, (sink,))
            db.execute(BURY, (now_micros(), sink))
            db.execute("DELETE FROM pending WHERE sink = ?", (sink,))

        await self.database.transact(retire)

    @asynccontextmanager
    async def subscribe(
        self, sink: str, route: Route, *, exclusive: bool = False
    ) -> AsyncIterator[SqliteSubscription]:
        """Here every subscription is exclusive."""
        async with self._turns.setdefault(sink, anyio.Semaphore(1)):
            subscription = SqliteSubscription(self.database, sink, route, self._routing)
            self._subscriptions[sink] = subscription
            try:
                await subscription.open()
                yield subscription
            finally:
                del self._subscriptions[sink]
                # If this fails, the next subscriber takes the claims back.
                with anyio.CancelScope(shield=True), suppress(QueueUnavailable):
                    await subscription.close()

    async def requeue(self, sink: str, event_ids: Sequence[str]) -> int:
        count = await super().requeue(sink, event_ids)
        self.look_again()
        return count

    def look_again(self) -> None:
        """Another process may have requeued events."""
        for subscription in self._subscriptions.values():
            subscription.look_again()

    async def owes(self, sinks: Sequence[str], through: int | None = None) -> bool:
        """Whether any of these sinks has yet to settle an event up to that sequence number."""
        return bool(await self.database.run(OWES, json_list(sinks), through))

    async def report(self, sink: str, problem: Problem | None) -> None:
        if problem is None:
            await self.database.run(REPORT, sink, None, None, None)
        else:
            retry_at = problem.retry_at and to_micros(problem.retry_at)
            await self.database.run(REPORT, sink, problem.cause, to_micros(problem.since), retry_at)

    def state(self, sink: str) -> SqliteState:
        return SqliteState(self.database, sink)

    async def remember(self, key: str, value: Any) -> None:
        """Keep a JSON value for the bus itself."""
        await self.state("").set(key, value)

    async def recall(self, key: str) -> Any:
        return await self.state("").get(key)


def _insert(db: Connection, rows: Sequence[tuple[object, ...]], first: int) -> int:
    """Many rows a statement: `executemany` would wait for the interpreter's lock at each."""
    stored = done = 0
    while done < len(rows):
        size = 1 << min((len(rows) - done).bit_length() - 1, 8)  # few sizes, so they stay compiled
        values: list[object] = []
        for seq, row in enumerate(rows[done : done + size], first + done):
            values += (seq, *row)
        stored += db.execute(INSERT.format(", ".join([_ROW] * size)), values).rowcount
        done += size
    return stored


def _session_row(tracked: Tracked) -> tuple[object, ...]:
    session = tracked.session
    watched = session.state != "ended" and session.pid is not None
    summary = msgspec.json.encode(session)
    return session.id, to_micros(session.updated_at), watched, summary, tracked.memo
