"""Keeping the history within its limits: text by age, and whole sessions by size."""

import sqlite3
from datetime import datetime
from pathlib import Path

from eventbus.words import count
from eventbus_sinks.history import database
from eventbus_sinks.records import log

_PARTS = ("work", "notifications", "files", "requests", "subagents", "transcripts", "messages")
_OLDEST = "SELECT number FROM sessions ORDER BY updated_at, number LIMIT ?"
_USED_BYTES = """
SELECT (page_count - freelist_count) * page_size
FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""


def expire(folder: Path, text_cutoff: datetime, most_bytes: float) -> None:
    with database.writing(folder) as db:
        before = (text_cutoff.timestamp(),)
        db.execute("DELETE FROM requests WHERE started_at < ?", before)
        db.execute(
            "UPDATE subagents SET result = NULL WHERE result IS NOT NULL AND ended_at < ?", before
        )
        forgotten = _forget_oldest(db, most_bytes)
    if forgotten:
        log.warning("The history is full, so it forgot the oldest %s", count(forgotten, "session"))


def _forget_oldest(db: sqlite3.Connection, most_bytes: float) -> int:
    """All of a session goes together, so that a replay of it counts afresh and not twice."""
    (total,) = db.execute("SELECT count(*) FROM sessions").fetchone()
    left = total
    while left > 1 and db.execute(_USED_BYTES).fetchone()[0] > most_bytes:
        step = (max(left // 20, 1),)
        for table in _PARTS:
            db.execute(f"DELETE FROM {table} WHERE session IN ({_OLDEST})", step)
        left -= db.execute(f"DELETE FROM sessions WHERE number IN ({_OLDEST})", step).rowcount
    return int(total - left)
