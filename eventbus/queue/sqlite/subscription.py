"""One sink's share of the local queue: routing, claiming and settling."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import anyio

from eventbus.event import Event
from eventbus.queue.interface import Delivery, Route, Verdict
from eventbus.queue.sqlite.database import Database, Transaction, json_list, now_micros
from eventbus.queue.sqlite.schema import HEAD

CATCH_UP_PAGE = 500

UNROUTED = """SELECT seq, body FROM events
    WHERE seq > (SELECT position FROM sinks WHERE name = ?) ORDER BY seq LIMIT ?"""
ROUTE = """INSERT OR IGNORE INTO pending (sink, seq)
    SELECT ?, seq FROM events WHERE seq IN (SELECT value FROM json_each(?))"""
ADVANCE = f"UPDATE sinks SET position = coalesce(?, {HEAD}) WHERE name = ?"
CLAIM = """UPDATE pending SET claimed = 1
    WHERE sink = ?1 AND seq IN (
        SELECT seq FROM pending WHERE sink = ?1 AND NOT claimed ORDER BY seq LIMIT ?2)
    RETURNING seq, attempts, suspect, (SELECT body FROM events WHERE events.seq = pending.seq)"""
GIVE_BACK = "UPDATE pending SET claimed = 0, suspect = suspect OR ? WHERE sink = ? AND claimed"
SAVE_ATTEMPTS = "UPDATE pending SET attempts = ? WHERE sink = ? AND seq = ?"
_THESE = "sink = ?1 AND seq IN (SELECT value FROM json_each(?2))"
RECORD = f"INSERT OR REPLACE INTO outcomes SELECT seq, sink, ?3, ?4, ?5 FROM pending WHERE {_THESE}"
COUNT_SENT = "UPDATE sinks SET sent = sent + changes(), last_sent = ? WHERE name = ?"
ACKNOWLEDGE = f"DELETE FROM pending WHERE {_THESE}"
FORGET_STALE_PROBLEM = """UPDATE sinks SET problem = NULL, problem_since = NULL, retry_at = NULL
    WHERE name = ?1 AND (retry_at IS NULL OR NOT EXISTS (SELECT 1 FROM pending WHERE sink = ?1))"""


class SqliteSubscription:
    def __init__(self, database: Database, sink: str, route: Route) -> None:
        self._database, self.sink, self._route = database, sink, route
        #: It has caught up, so each commit routes its events for it while they are in memory.
        self.live = False
        self._news = anyio.Event()
        self._news.set()

    async def open(self) -> None:
        async with self._database.transaction() as transaction:
            await transaction.run(GIVE_BACK, True, self.sink)  # whoever held these has died
            await transaction.run(FORGET_STALE_PROBLEM, self.sink)
        while not self.live:
            await self._catch_up()

    async def close(self) -> None:
        await self._database.run(GIVE_BACK, False, self.sink)

    async def route(self, transaction: Transaction, events: Iterable[tuple[int, Event]]) -> None:
        refusal = self._route
        if wanted := [seq for seq, event in events if refusal(event) is None]:
            await transaction.run(ROUTE, self.sink, json_list(wanted))
            self.look_again()  # its claim waits for the transaction to end

    def look_again(self) -> None:
        self._news.set()

    async def claim(self, limit: int) -> list[Delivery]:
        while True:
            await self._news.wait()
            self._news = anyio.Event()
            rows = None
            try:
                rows = await self._database.run(CLAIM, self.sink, limit)
            finally:
                if rows is None or len(rows) == limit:
                    self.look_again()
            if rows:
                decode = self._database.decode
                return [
                    Delivery(decode(Event.from_json, body), seq, attempts, bool(suspect))
                    for seq, attempts, suspect, body in sorted(rows)
                ]

    async def settle(self, verdicts: Sequence[Verdict]) -> None:
        groups: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
        for verdict in verdicts:
            groups[verdict.state, verdict.detail].append(verdict.delivery.receipt)
        now = now_micros()
        async with self._database.transaction() as transaction:
            for (state, detail), seqs in groups.items():
                await transaction.run(RECORD, self.sink, json_list(seqs), state, detail, now)
                if state == "sent":
                    await transaction.run(COUNT_SENT, now, self.sink)
            settled = [verdict.delivery.receipt for verdict in verdicts]
            await transaction.run(ACKNOWLEDGE, self.sink, json_list(settled))

    async def save_attempts(self, deliveries: Sequence[Delivery]) -> None:
        rows = [(delivery.attempts, self.sink, delivery.receipt) for delivery in deliveries]
        async with self._database.transaction() as transaction:
            await transaction.run_many(SAVE_ATTEMPTS, rows)

    async def _catch_up(self) -> None:
        """Route a page of the events that came while this sink was not running."""
        await anyio.lowlevel.checkpoint()
        try:
            async with self._database.transaction() as transaction:
                rows = await transaction.run(UNROUTED, self.sink, CATCH_UP_PAGE)
                events = [(seq, self._database.decode(Event.from_json, body)) for seq, body in rows]
                await self.route(transaction, events)
                self.live = len(rows) < CATCH_UP_PAGE
                await transaction.run(ADVANCE, None if self.live else rows[-1][0], self.sink)
        except BaseException:
            self.live = False
            raise
