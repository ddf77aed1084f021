"""Keeping the database within its age and size."""

import math
from sqlite3 import Connection

import anyio

from eventbus.queue.sqlite.archive import USED_BYTES
from eventbus.queue.sqlite.database import Database, json_list, now_micros
from eventbus.queue.sqlite.schema import COUNT, STORED

PAGE = 1000
#: Trimming leaves room under the cap for the free pages and for what comes until the next time.
FILLED = 0.88
DAY = 86_400_000_000

# The sinks that have yet to route or settle an event.
_OWED_TO = """SELECT 1 FROM sinks WHERE NOT retired AND (position < events.seq
    OR EXISTS (SELECT 1 FROM pending WHERE sink = name AND pending.seq = events.seq))"""
_DEAD = "SELECT 1 FROM outcomes WHERE outcomes.seq = events.seq AND state = 'dead'"
_SETTLED = f"NOT EXISTS ({_OWED_TO}) AND NOT EXISTS ({_DEAD})"
# A healthy sink that is only behind will free the space itself, so it gets a day to do so.
_STUCK = f"(time < ?3 - {DAY} OR NOT EXISTS ({_OWED_TO} AND problem IS NULL))"

_CANDIDATES = "SELECT seq, length(body) FROM events WHERE seq > ?1 AND {} ORDER BY seq LIMIT ?2"
TOO_OLD = _CANDIDATES.format(
    f"""seq <= (SELECT max(seq) FROM events INDEXED BY events_by_time WHERE time < ?3)
    AND +time < ?3 AND {_SETTLED}"""
)
OLDEST_SETTLED = _CANDIDATES.format(_SETTLED)
OLDEST_STUCK = _CANDIDATES.format(_STUCK)

_LISTED = "seq IN (SELECT value FROM json_each(?))"
DELETE = (
    f"DELETE FROM pending WHERE sink IN (SELECT name FROM sinks) AND {_LISTED}",
    f"DELETE FROM outcomes WHERE {_LISTED}",
    f"DELETE FROM events WHERE {_LISTED}",
)
FREE_SHARE = (
    "SELECT 1.0 * freelist_count / page_count FROM pragma_freelist_count, pragma_page_count"
)
FORGET_SESSIONS = """DELETE FROM sessions WHERE NOT watched AND updated < ?
    AND NOT EXISTS (SELECT 1 FROM events WHERE session_id = sessions.id)"""


async def trim(database: Database, *, days: float, megabytes: float) -> int:
    """Returns how many events had to go although they were undelivered or dead letters."""
    now, cap = now_micros(), int(megabytes * 1e6 * FILLED)
    cutoff = now - int(days * DAY)
    await _delete(database, "expired", TOO_OLD, cutoff)
    await _delete(database, "expired", OLDEST_SETTLED, cap=cap)
    over = await database.value(USED_BYTES) > cap
    await database.run(FORGET_SESSIONS, now if over else cutoff)
    dropped = await _delete(database, "overflowed", OLDEST_STUCK, now, cap=cap)
    # Shrinking moves the newest pages, so free ones are left for new events if they are few.
    if await database.value(FREE_SHARE) > 0.1:
        await database.script("PRAGMA incremental_vacuum")
    return dropped


async def _delete(
    database: Database, counter: str, candidates: str, *times: int, cap: int | None = None
) -> int:
    """Delete candidates a page at a time: all of them, or until the database is under `cap`."""

    def delete_page(db: Connection) -> list[int]:
        excess = math.inf if cap is None else db.execute(USED_BYTES).fetchone()[0] - cap
        if excess <= 0:
            return []
        seqs = []
        for seq, size in db.execute(candidates, (after, PAGE, *times)).fetchall():
            seqs.append(seq)
            if (excess := excess - size) <= 0:
                break
        if seqs:
            for statement in DELETE:
                db.execute(statement, (json_list(seqs),))
            db.executemany(COUNT, [(STORED, -len(seqs)), (counter, len(seqs))])
        return seqs

    deleted = after = 0
    while seqs := await database.transact(delete_page):
        deleted, after = deleted + len(seqs), seqs[-1]
        await anyio.lowlevel.checkpoint()
    return deleted
