"""Turns session summaries into totals by day. Recording an event again changes nothing."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, time, timedelta
from pathlib import Path

import msgspec

from eventbus import Event, Session
from eventbus_sinks.history import database, transcripts

_EDIT_TOOLS = ("Write", "Edit", "MultiEdit", "NotebookEdit")
_TALLIES = ("prompts", "tool_calls", "tool_failures", "subagents", "compactions")
_NOTIFICATION = "notification:"

_SAVE_SESSION = """
UPDATE sessions SET state = ?, branch = ?, model = ?, updated_at = ? WHERE number = ?"""
_SAVE_REQUEST = """
INSERT INTO requests VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (session, id)
DO UPDATE SET ended_at = excluded.ended_at, outcome = excluded.outcome WHERE ?"""
_ADD_NOTIFICATIONS = """
INSERT INTO notifications VALUES (?, ?, ?, ?, ?) ON CONFLICT (project, type, day, session)
DO UPDATE SET count = count + excluded.count"""


def changed_file(event: Event) -> str | None:
    """A summary lists only the latest files, so each edit is noted as well."""
    return event.path if event.type == "PostToolUse" and event.tool in _EDIT_TOOLS else None


def record(folder: Path, events: Sequence[Event], text_cutoff: datetime, tokens: bool) -> None:
    by_session: dict[str, list[Event]] = defaultdict(list)
    for event in events:
        if event.session_id:
            by_session[event.session_id].append(event)
    with database.writing(folder) as db:
        for own in by_session.values():
            ledger = _Ledger(db, own[0], text_cutoff)
            for event in own:
                ledger.take(event)
            paths = {event.session.transcript_path for event in own if event.session and tokens}
            for path in filter(None, paths):
                ledger.take_tokens(Path(path))
            ledger.save()


def expire_text(folder: Path, cutoff: datetime) -> None:
    with database.writing(folder) as db:
        before = (cutoff.timestamp(),)
        db.execute("DELETE FROM requests WHERE started_at < ?", before)
        db.execute(
            "UPDATE subagents SET result = NULL WHERE result IS NOT NULL AND ended_at < ?", before
        )


class _Ledger:
    """What one batch adds to one session."""

    def __init__(self, db: sqlite3.Connection, first: Event, text_cutoff: datetime) -> None:
        self._db, self._text_cutoff = db, text_cutoff
        started_at = (first.session.started_at if first.session else first.time).timestamp()
        db.execute(
            "INSERT OR IGNORE INTO sessions (id, project, started_at, updated_at, counted_since)"
            " VALUES (:id, :project, :time, :time, :time)",
            {"id": first.session_id, "project": first.project or "", "time": started_at},
        )
        self._number, self._project, self._updated_at, counted, self._counted_since = db.execute(
            "SELECT number, project, updated_at, counted, counted_since FROM sessions WHERE id = ?",
            (first.session_id,),
        ).fetchone()
        self._counted: dict[str, float] = msgspec.json.decode(counted)
        self._files: set[str] = set()
        self._work: dict[date, dict[str, float]] = defaultdict(lambda: defaultdict(int))

    def take(self, event: Event) -> None:
        if path := changed_file(event):
            self._take_files([path], event.time)
        if (session := event.session) is None:
            return
        self._take_counts(session, event.time)
        self._take_files(session.files, event.time)
        self._take_subagents(session)
        is_latest = session.updated_at.timestamp() >= self._updated_at
        for request in session.requests:
            if request.started_at >= self._text_cutoff:
                times = (request.started_at.timestamp(), _seconds(request.ended_at))
                row = (self._number, request.id, *times, request.outcome, request.text)
                self._db.execute(_SAVE_REQUEST, (*row, is_latest))
        if is_latest:
            self._updated_at = session.updated_at.timestamp()
            facts = (session.state, session.branch, session.model, self._updated_at)
            self._db.execute(_SAVE_SESSION, (*facts, self._number))

    def take_tokens(self, transcript: Path) -> None:
        for moment, usage in transcripts.new_usage(self._db, transcript):
            for name, count in usage.items():
                self._work[_day(moment)][name] += count

    def _take_counts(self, session: Session, now: datetime) -> None:
        if session.started_at.timestamp() > self._updated_at:
            # Resumed after the bus forgot the session, so its summary counts from zero again.
            self._counted, self._counted_since = {}, session.started_at.timestamp()
        elif session.updated_at.timestamp() < self._counted_since:
            return  # a replay from before that
        counts, today = session.counts, self._work[_day(now)]
        for name in _TALLIES:
            today[name] += self._growth(name, getattr(counts, name))
        for kind, count in counts.notifications.items():
            today[_NOTIFICATION + kind] += self._growth(_NOTIFICATION + kind, count)
        # A dead session can be noticed days after its turn ended.
        turn_end = session.turn and session.turn.ended_at
        for name, end in (("working_seconds", turn_end or now), ("waiting_seconds", now)):
            for day, seconds in _spread(self._growth(name, getattr(counts, name)), end):
                self._work[day][name] += seconds

    def _growth(self, name: str, total: float) -> float:
        before = self._counted.get(name, 0)
        self._counted[name] = max(before, total)
        return max(total - before, 0)

    def _take_files(self, paths: Iterable[str], now: datetime) -> None:
        if new := set(paths) - self._files:
            self._files |= new
            self._work[_day(now)]["files_changed"] += self._db.executemany(
                "INSERT OR IGNORE INTO files VALUES (?, ?)", [(self._number, path) for path in new]
            ).rowcount

    def _take_subagents(self, session: Session) -> None:
        for agent in session.subagents:
            if agent.ended_at is None:
                continue
            start, end = _seconds(agent.started_at), agent.ended_at.timestamp()
            known = self._db.execute(
                "SELECT started_at, ended_at FROM subagents WHERE session = ? AND id = ?",
                (self._number, agent.id),
            ).fetchone()
            if known and known[1] >= end:
                continue
            result = agent.result if agent.ended_at >= self._text_cutoff else None
            self._db.execute(
                "REPLACE INTO subagents VALUES (?, ?, ?, ?, ?, ?)",
                (self._number, agent.id, agent.type, start, end, result),
            )
            if start is not None:  # a subagent that is continued stops more than once
                uncounted = end - max(start, known[1] if known else start)
                self._work[_day(agent.ended_at)]["subagent_seconds"] += max(uncounted, 0)

    def save(self) -> None:
        self._db.execute(
            "UPDATE sessions SET counted = ?, counted_since = ? WHERE number = ?",
            (msgspec.json.encode(self._counted), self._counted_since, self._number),
        )
        for day, amounts in self._work.items():
            key = (day.isoformat(), self._project, self._number)
            grown = {name: amount for name, amount in amounts.items() if amount}
            if grown:
                self._db.execute(
                    "INSERT OR IGNORE INTO work (day, project, session) VALUES (?, ?, ?)", key
                )
            for name, amount in grown.items():
                if name.startswith(_NOTIFICATION):
                    kind = name.removeprefix(_NOTIFICATION)
                    self._db.execute(_ADD_NOTIFICATIONS, (*key, kind, amount))
                else:
                    self._db.execute(
                        f"UPDATE work SET {name} = {name} + ?"
                        " WHERE day = ? AND project = ? AND session = ?",
                        (amount, *key),
                    )


def _spread(seconds: float, end: datetime) -> Iterator[tuple[date, float]]:
    """A stretch of time that ended at `end`, split at each local midnight."""
    day, until = _day(end), end.timestamp()
    while seconds > 0:
        midnight = datetime.combine(day, time()).timestamp()
        share = min(seconds, until - midnight)
        yield day, share
        seconds, until, day = seconds - share, midnight, day - timedelta(days=1)


def _day(moment: datetime) -> date:
    return moment.astimezone().date()


def _seconds(moment: datetime | None) -> float | None:
    return None if moment is None else moment.timestamp()
