"""Turns session summaries into totals by day. Recording an event again changes nothing."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, time, timedelta
from pathlib import Path

import msgspec

from eventbus import Event, Session
from eventbus.session import EDITING_TOOLS
from eventbus_sinks.history import database, transcripts

_TALLIES = ("prompts", "tool_calls", "tool_failures", "subagents", "compactions")
_NOTIFICATION = "notification:"

_SAVE_SESSION = """
UPDATE sessions SET state = ?, branch = ?, model = ?, updated_at = ?, counted = ?
WHERE number = ?"""
_SAVE_REQUEST = """
INSERT INTO requests VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (session, id)
DO UPDATE SET ended_at = excluded.ended_at, outcome = excluded.outcome"""
_ADD_REQUEST = "INSERT OR IGNORE INTO requests VALUES (?, ?, ?, ?, ?, ?)"
_ADD_NOTIFICATIONS = """
INSERT INTO notifications VALUES (?, ?, ?, ?, ?) ON CONFLICT (project, type, day, session)
DO UPDATE SET count = count + excluded.count"""


def changed_file(event: Event) -> str | None:
    """A summary lists only the latest files, so each edit is noted as well."""
    is_edit = event.type == "PostToolUse" and event.tool in EDITING_TOOLS
    return event.path if is_edit and event.get("tool_response", "success") is not False else None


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
            if tokens:
                local = [e.session for e in own if e.session and not e.session.remote]
                for path in filter(None, {session.transcript_path for session in local}):
                    ledger.take_tokens(Path(path))
            ledger.save()


class _Ledger:
    """What one batch adds to one session."""

    def __init__(self, db: sqlite3.Connection, first: Event, text_cutoff: datetime) -> None:
        self._db, self._text_cutoff = db, text_cutoff
        started_at = (first.session.started_at if first.session else first.time).timestamp()
        db.execute(
            "INSERT OR IGNORE INTO sessions (id, project, started_at, updated_at)"
            " VALUES (?, ?, ?, ?)",
            (first.session_id, first.project or "", started_at, started_at),
        )
        self._number, self._project, self._updated_at, counted = db.execute(
            "SELECT number, project, updated_at, counted FROM sessions WHERE id = ?",
            (first.session_id,),
        ).fetchone()
        self._latest: Session | None = None
        self._counted: dict[str, float] = msgspec.json.decode(counted)
        self._files: set[str] = set()
        self._work: dict[date, dict[str, float]] = defaultdict(lambda: defaultdict(int))

    def take(self, event: Event) -> None:
        if path := changed_file(event):
            self._take_files([path], event.time)
        if (session := event.session) is None:
            return
        is_replay = session.updated_at.timestamp() < self._updated_at
        self._take_files(session.files, event.time)
        self._take_subagents(session)
        self._take_requests(session, is_replay)
        if not is_replay:
            self._take_counts(session, event.time)
            self._latest, self._updated_at = session, session.updated_at.timestamp()

    def take_tokens(self, transcript: Path) -> None:
        for moment, usage in transcripts.new_usage(self._db, self._number, transcript):
            for name, count in usage.items():
                self._work[_day(moment)][name] += count

    def _take_counts(self, session: Session, now: datetime) -> None:
        if session.started_at.timestamp() > self._updated_at:
            self._counted = {}  # resumed after the bus forgot it, so the summary starts at zero
        # Intake corrects counts downwards too: a prompt that a rule denied, a wait that was work.
        # A late hook leaves the summary's time as it was, so among equals the higher count holds.
        may_fall = session.updated_at.timestamp() > self._updated_at

        def change(name: str, total: float) -> float:
            before = self._counted.get(name, 0)
            self._counted[name] = total if may_fall else max(before, total)
            return self._counted[name] - before

        counts, today = session.counts, self._work[_day(now)]
        for name in _TALLIES:
            today[name] += change(name, getattr(counts, name))
        for kind, count in counts.notifications.items():
            today[_NOTIFICATION + kind] += change(_NOTIFICATION + kind, count)
        # A dead session can be noticed days after its turn ended.
        turn_end = session.turn and session.turn.ended_at
        for name, end in (("working_seconds", turn_end or now), ("waiting_seconds", now)):
            for day, seconds in _spread(change(name, getattr(counts, name)), end):
                self._work[day][name] += seconds

    def _take_requests(self, session: Session, is_replay: bool) -> None:
        for request in session.requests:
            if request.started_at >= self._text_cutoff:
                times = (request.started_at.timestamp(), _seconds(request.ended_at))
                row = (self._number, request.id, *times, request.outcome, request.text)
                self._db.execute(_ADD_REQUEST if is_replay else _SAVE_REQUEST, row)
        if not is_replay:  # the summary drops its last request if a rule denied that prompt
            starts = [request.started_at.timestamp() for request in session.requests]
            self._db.execute(
                "DELETE FROM requests WHERE session = ? AND started_at > ?",
                (self._number, max(starts, default=session.started_at.timestamp() - 1)),
            )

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
        if session := self._latest:
            facts = (session.state, session.branch, session.model, self._updated_at)
            counted = msgspec.json.encode(self._counted).decode()
            self._db.execute(_SAVE_SESSION, (*facts, counted, self._number))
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
    while seconds:
        midnight = datetime.combine(day, time()).timestamp()
        share = min(seconds, until - midnight)  # a correction, being negative, stays whole
        yield day, share
        seconds, until, day = seconds - share, midnight, day - timedelta(days=1)


def _day(moment: datetime) -> date:
    return moment.astimezone().date()


def _seconds(moment: datetime | None) -> float | None:
    return None if moment is None else moment.timestamp()
