"""Carrying what a damaged database still owed over to its successor."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from eventbus.event import Event
from eventbus.queue.sqlite.queue import SqliteQueue

PAGE = 500

SINKS = "SELECT name, type, position FROM sinks WHERE NOT retired"
PENDING = "SELECT seq FROM pending WHERE sink = ?"
UNROUTED = "SELECT seq FROM events WHERE seq > ?"
BODY = "SELECT body FROM events WHERE seq = ?"


async def salvage(damaged: Path, queue: SqliteQueue) -> None:
    """Owed events that cannot be read are counted as `damaged`."""
    with closing(sqlite3.connect(damaged)) as old:
        sinks = [row for row in _rows(old, SINKS) if list(map(type, row)) == [str, str, int]]
        owed = {
            name: {seq for (seq,) in (*_rows(old, PENDING, name), *_rows(old, UNROUTED, position))}
            for name, _, position in sinks
        }
        seqs = sorted(seq for seq in set().union(*owed.values()) if type(seq) is int)
        ids: dict[int, str] = {}
        for start in range(0, len(seqs), PAGE):
            page = seqs[start : start + PAGE]
            found = {seq: event for seq in page if (event := _event(old, seq))}
            await queue.commit(list(found.values()), [], {"damaged": len(page) - len(found)})
            ids |= {seq: event.id for seq, event in found.items()}
    for name, kind, _ in sinks:
        if wanted := [ids[seq] for seq in owed[name] if seq in ids]:
            await queue.enrol(name, kind)
            await queue.requeue(name, wanted)


def _event(old: sqlite3.Connection, seq: int) -> Event | None:
    with suppress(ValueError, TypeError):
        for (body,) in _rows(old, BODY, seq):
            return Event.from_json(body)
    return None


def _rows(old: sqlite3.Connection, sql: str, *parameters: object) -> Iterator[Any]:
    """As many as come before the damage."""
    with suppress(sqlite3.Error, UnicodeError):
        yield from old.execute(sql, parameters)
