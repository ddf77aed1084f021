"""Reading the history. Each function takes the sink's folder."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Any

from msgspec import Struct

from eventbus.errors import UserError
from eventbus.session import Request
from eventbus_sinks.history.database import reading


class Totals(Struct):
    working_seconds: float = 0
    waiting_seconds: float = 0
    prompts: int = 0
    tool_calls: int = 0
    tool_failures: int = 0
    files_changed: int = 0  # each file once per session
    subagents: int = 0
    subagent_seconds: float = 0
    compactions: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    notifications: dict[str, int] = {}

    @staticmethod
    def of(parts: Sequence["Totals"]) -> "Totals":
        sums = [sum(getattr(part, name) for part in parts) for name in AMOUNTS]
        notifications = sum((Counter(part.notifications) for part in parts), Counter[str]())
        return Totals(**_totals(sums, dict(notifications)))

    @property
    def tokens(self) -> int:
        cached = self.cache_read_tokens + self.cache_write_tokens
        return self.input_tokens + self.output_tokens + cached


class Group(Totals, kw_only=True):
    """A row of a report. `project` and `period` are None if it is not split by them."""

    period: str | None
    project: str | None
    sessions: int


class SessionRow(Totals, kw_only=True):
    id: str
    project: str
    branch: str | None
    model: str | None
    state: str
    started_at: datetime
    updated_at: datetime
    first_request: str | None


class SubagentRun(Struct):
    session_id: str
    project: str
    id: str
    type: str
    ended_at: datetime
    seconds: float | None
    result: str | None


class SessionReport(Struct):
    session: SessionRow
    requests: list[Request]
    files: list[str]
    subagents: list[SubagentRun]


class Activity(Struct):
    day: date
    project: str
    prompts: int
    tool_calls: int
    working_seconds: float


class Selection(Struct, frozen=True):
    """`project` is a project's path, or the name of its folder."""

    project: str | None = None
    since: datetime | None = None
    until: datetime | None = None

    def parameters(self) -> dict[str, Any]:
        last = self.until and self.until - timedelta(microseconds=1)
        return {
            "project": self.project,
            "since": self.since.timestamp() if self.since else float("-inf"),
            "until": self.until.timestamp() if self.until else float("inf"),
            "first_day": self.since.astimezone().date().isoformat() if self.since else "0",
            "last_day": last.astimezone().date().isoformat() if last else "A",
        }


#: What a report can be split by, besides the project. A week goes by the date of its Monday.
PERIODS = {"day": "day", "week": "date(day, '-6 days', 'weekday 1')", "month": "substr(day, 1, 7)"}

AMOUNTS = tuple(name for name in Totals.__struct_fields__ if name != "notifications")
_SUMS = ", ".join(
    f"round(total({name}), 3)" if name.endswith("seconds") else f"coalesce(sum({name}), 0)"
    for name in AMOUNTS
)
_ALL = 2**63 - 1
_IN_PROJECT = """(:project IS NULL OR project = :project
    OR substr(project, -length(:project) - 1) = '/' || :project)"""
_IN_DAYS = f"day BETWEEN :first_day AND :last_day AND {_IN_PROJECT}"
_SESSIONS = """
SELECT number, id, project, branch, model, state, started_at, updated_at,
    (SELECT text FROM requests WHERE session = number ORDER BY started_at LIMIT 1)
FROM sessions"""
_SUBAGENTS = """
SELECT s.id, project, a.id, type, ended_at, round(ended_at - a.started_at, 3), result
FROM subagents a JOIN sessions s ON session = number"""


def activity(folder: Path, since: date) -> list[Activity]:
    """A row for each local day and project that saw work, the oldest day first."""
    with reading(folder) as db:
        rows = db.execute(
            "SELECT day, project, sum(prompts), sum(tool_calls), total(working_seconds)"
            " FROM work WHERE day >= ? GROUP BY project, day ORDER BY day, project",
            (since.isoformat(),),
        )
        return [Activity(date.fromisoformat(day), *rest) for day, *rest in rows]


def report(folder: Path, selection: Selection, by: Sequence[str]) -> list[Group]:
    """Totals of the selected days. `by` holds "project", one of `PERIODS`, both or neither."""
    period = next((PERIODS[name] for name in by if name in PERIODS), None)
    project = "project" if "project" in by else None
    columns = f"{period or 'NULL'}, {project or 'NULL'}"
    keys = [key for key in (project, period) if key]
    parameters = selection.parameters()
    with reading(folder) as db:
        notifications: dict[tuple[str, str], dict[str, int]] = defaultdict(dict)
        for when, where, kind, count in db.execute(
            f"SELECT {columns}, type, sum(count) FROM notifications WHERE {_IN_DAYS}"
            f" GROUP BY {', '.join([*keys, 'type'])}",
            parameters,
        ):
            notifications[when, where][kind] = count
        rows = db.execute(
            f"SELECT {columns}, count(DISTINCT session), {_SUMS} FROM work WHERE {_IN_DAYS}"
            + (f" GROUP BY {', '.join(keys)} ORDER BY 1, 2" if keys else ""),
            parameters,
        )
        return [
            Group(
                **_totals(sums, notifications[when, where]),
                period=when,
                project=where,
                sessions=count,
            )
            for when, where, count, *sums in rows
            if count
        ]


def sessions(folder: Path, selection: Selection, limit: int | None) -> list[SessionRow]:
    """The sessions that overlap the period, the latest first, each with all of its totals."""
    with reading(folder) as db:
        rows = db.execute(
            f"{_SESSIONS} WHERE updated_at >= :since AND started_at < :until AND {_IN_PROJECT}"
            " ORDER BY updated_at DESC LIMIT :limit",
            selection.parameters() | {"limit": min(limit or _ALL, _ALL)},
        )
        return [_session_row(db, row) for row in rows]


def subagent_runs(folder: Path, selection: Selection, limit: int | None) -> list[SubagentRun]:
    """The subagents that finished in the period, the latest first."""
    with reading(folder) as db:
        rows = db.execute(
            f"{_SUBAGENTS} WHERE ended_at >= :since AND ended_at < :until AND {_IN_PROJECT}"
            " ORDER BY ended_at DESC LIMIT :limit",
            selection.parameters() | {"limit": min(limit or _ALL, _ALL)},
        )
        return list(map(_subagent_run, rows))


def session_report(folder: Path, id_start: str) -> SessionReport:
    """All that is known of the one session whose id is, or starts with, `id_start`."""
    with reading(folder) as db:
        found = db.execute(
            f"{_SESSIONS} WHERE id BETWEEN :id AND :id || char(0x10ffff) ORDER BY id LIMIT 2",
            {"id": id_start},
        ).fetchall()
        if not found:
            raise UserError(f"no session's id starts with {id_start!r}; see `eventbus sessions`")
        if len(found) > 1 and found[0][1] != id_start:
            raise UserError(f"the ids of several sessions start with {id_start!r}; give more of it")
        number = found[0][:1]
        requests = db.execute(
            "SELECT id, text, started_at, outcome, ended_at FROM requests WHERE session = ?"
            " ORDER BY started_at",
            number,
        )
        files = db.execute("SELECT path FROM files WHERE session = ? ORDER BY path", number)
        subagents = db.execute(f"{_SUBAGENTS} WHERE session = ? ORDER BY ended_at", number)
        return SessionReport(
            _session_row(db, found[0]),
            [
                Request(id, text, _time(start), outcome, None if end is None else _time(end))
                for id, text, start, outcome, end in requests
            ],
            [path for (path,) in files],
            list(map(_subagent_run, subagents)),
        )


def _session_row(db: sqlite3.Connection, row: tuple[Any, ...]) -> SessionRow:
    number, id, project, branch, model, state, started_at, updated_at, first_request = row
    sums = db.execute(f"SELECT {_SUMS} FROM work WHERE session = ?", (number,)).fetchone()
    notifications = db.execute(
        "SELECT type, sum(count) FROM notifications WHERE session = ? GROUP BY type", (number,)
    )
    return SessionRow(
        **_totals(sums, dict(notifications)),
        id=id,
        project=project,
        branch=branch,
        model=model,
        state=state,
        started_at=_time(started_at),
        updated_at=_time(updated_at),
        first_request=first_request,
    )


def _totals(sums: Sequence[float], notifications: dict[str, int]) -> dict[str, Any]:
    return dict(zip(AMOUNTS, sums, strict=True), notifications=notifications)


def _subagent_run(row: tuple[Any, ...]) -> SubagentRun:
    session_id, project, id, type, ended_at, seconds, result = row
    return SubagentRun(session_id, project, id, type, _time(ended_at), seconds, result)


def _time(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
