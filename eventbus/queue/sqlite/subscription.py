"""One sink's share of the local queue: routing, claiming and settling."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from sqlite3 import Connection

import anyio

from eventbus.bell import Bell
from eventbus.event import Event
from eventbus.queue.interface import Delivery, Route, Verdict
from eventbus.queue.sqlite.database import Database, json_list, now_micros
from eventbus.queue.sqlite.schema import HEAD

CATCH_UP_PAGE = 500

UNROUTED = """SELECT seq, body FROM events
    WHERE seq > (SELECT position FROM sinks WHERE name = ?) ORDER BY seq LIMIT ?"""
ROUTE = """INSERT OR IGNORE INTO pending (sink, seq, claimed)
    SELECT ?1, ?2 + value, key < ?4 FROM json_each(?3)
    WHERE ?4 OR EXISTS (SELECT 1 FROM events WHERE seq = ?2 + value)"""
ADVANCE = f"UPDATE sinks SET position = coalesce(?, {HEAD}) WHERE name = ?"
CLAIM = """UPDATE pending SET claimed = 1
    WHERE sink = ?1 AND seq IN (
        SELECT seq FROM pending WHERE sink = ?1 AND NOT claimed ORDER BY seq LIMIT ?2)
    RETURNING seq, attempts, suspect, (SELECT body FROM events WHERE events.seq = pending.seq)"""
GIVE_BACK = "UPDATE pending SET claimed = 0, suspect = suspect OR ? WHERE sink = ? AND claimed"
SAVE_ATTEMPTS = "UPDATE pending SET attempts = ? WHERE sink = ? AND seq = ?"
_THESE = "sink = ?1 AND seq IN (SELECT value FROM json_each(?2))"
RECORD = f"INSERT OR REPLACE INTO outcomes SELECT seq, sink, ?3, ?4, ?5 FROM pending WHERE {_THESE}"
COUNT_SENT = "UPDATE sinks SET sent = sent + ?, last_sent = ? WHERE name = ?"
ACKNOWLEDGE = f"DELETE FROM pending WHERE {_THESE}"
FORGET_STALE_PROBLEM = """UPDATE sinks SET problem = NULL, problem_since = NULL, retry_at = NULL
    WHERE name = ?1 AND (retry_at IS NULL OR NOT EXISTS (SELECT 1 FROM pending WHERE sink = ?1))"""


@dataclass
class Routing:
    """Which of some new events are for a sink. The first few go straight to its waiting claim."""

    sink: str
    events: Sequence[Event]
    offsets: list[int]  # from the first event, in the list and in sequence numbers
    handed: int = 0
    first: int = 0

    def store(self, db: Connection, first: int, *, hand_over: bool = False) -> None:
        self.first, self.handed = first, self.handed if hand_over else 0
        if self.offsets:
            db.execute(ROUTE, (self.sink, first, json_list(self.offsets), self.handed))


class SqliteSubscription:
    def __init__(self, database: Database, sink: str, route: Route, routing: anyio.Lock) -> None:
        self._database, self._sink, self._route = database, sink, route
        self._routing = routing  # held from routing events until they are announced
        #: It has caught up, so each commit routes its events for it while they are in memory.
        self.live = False
        self._unclaimed = True  # there may be some in the database
        self._room = 0  # in the claim that is waiting
        self._handed: list[Delivery] = []
        self._news = Bell()

    async def open(self) -> None:
        def take_over(db: Connection) -> None:
            db.execute(GIVE_BACK, (True, self._sink))  # whoever held these has died
            db.execute(FORGET_STALE_PROBLEM, (self._sink,))

        await self._database.transact(take_over)
        while not self.live:
            async with self._routing:
                await self._catch_up()

    async def close(self) -> None:
        self.live = False
        await self._database.run(GIVE_BACK, False, self._sink)

    def route(self, events: Sequence[Event]) -> Routing:
        refusal = self._route
        offsets = [offset for offset, event in enumerate(events) if refusal(event) is None]
        room = 0 if self._unclaimed or self._handed else self._room
        return Routing(self._sink, events, offsets, min(room, len(offsets)))

    def announce(self, routing: Routing) -> None:
        """The routing is committed."""
        events, first = routing.events, routing.first
        self._handed += [
            Delivery(events[at], first + at) for at in routing.offsets[: routing.handed]
        ]
        self._unclaimed |= len(routing.offsets) > routing.handed
        if routing.offsets:
            self._news.ring()

    def look_again(self) -> None:
        self._unclaimed = True
        self._news.ring()

    async def claim(self, limit: int) -> list[Delivery]:
        while not self._handed:
            if self._unclaimed:
                async with self._routing:
                    if not self._handed:
                        self._handed = await self._claim_stored(limit)
                continue
            self._room = limit
            try:
                await self._news.wait()
            finally:
                self._room = 0
        claimed, self._handed = self._handed[:limit], self._handed[limit:]
        return claimed

    async def settle(self, verdicts: Sequence[Verdict]) -> None:
        groups: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
        for verdict in verdicts:
            groups[verdict.state, verdict.detail].append(verdict.delivery.receipt)

        def settle(db: Connection) -> None:
            now = now_micros()
            for (state, detail), seqs in groups.items():
                these = (self._sink, json_list(seqs))
                settled = db.execute(RECORD, (*these, state, detail, now)).rowcount
                db.execute(ACKNOWLEDGE, these)
                if state == "sent":
                    db.execute(COUNT_SENT, (settled, now, self._sink))

        await self._database.transact(settle)

    async def save_attempts(self, deliveries: Sequence[Delivery]) -> None:
        rows = [(delivery.attempts, self._sink, delivery.receipt) for delivery in deliveries]
        await self._database.transact(lambda db: db.executemany(SAVE_ATTEMPTS, rows).close())

    async def _claim_stored(self, limit: int) -> list[Delivery]:
        self._unclaimed = False
        rows = None
        try:
            rows = await self._database.run(CLAIM, self._sink, limit)
        finally:
            self._unclaimed |= rows is None or len(rows) == limit
        decode = self._database.decode
        return [
            Delivery(decode(Event.from_json, body), seq, attempts, bool(suspect))
            for seq, attempts, suspect, body in sorted(rows)
        ]

    async def _catch_up(self) -> None:
        """Route a page of the events that came while this sink was not running."""
        rows = await self._database.run(UNROUTED, self._sink, CATCH_UP_PAGE)
        decode, last_page = self._database.decode, len(rows) < CATCH_UP_PAGE
        seqs = [seq for seq, body in rows if self._route(decode(Event.from_json, body)) is None]

        def route(db: Connection) -> None:
            db.execute(ROUTE, (self._sink, 0, json_list(seqs), 0))
            db.execute(ADVANCE, (None if last_page else rows[-1][0], self._sink))

        await self._database.transact(route)
        self.live = last_page
