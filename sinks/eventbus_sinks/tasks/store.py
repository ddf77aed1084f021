"""The files of the tasks sink.

The sink writes `<session>.json`. Closing a task writes `closed/<session>-<task>`, so the sink
and the user never write the same file.
"""

from datetime import datetime
from pathlib import Path
from typing import Literal

import msgspec

from eventbus.files import write_atomically
from eventbus_sinks import records

MOST_SESSIONS = 1000

Status = Literal["open", "working", "done", "interrupted", "failed", "closed"]


class Task(msgspec.Struct, kw_only=True):
    id: str
    #: A request of the user's, or an item of Claude's own task list.
    kind: Literal["request", "task"]
    subject: str
    status: Status
    #: Whether it is still to be done. A request stops being open when the user moves on to another.
    open: bool
    #: Why it was interrupted or failed.
    reason: str | None = None
    files: list[str] = []
    session_id: str
    project: str | None
    updated_at: datetime


class Sheet(msgspec.Struct, kw_only=True):
    """The tasks of one session, as they were at `updated_at`."""

    v: Literal[1] = 1
    session_id: str
    updated_at: datetime
    tasks: list[Task]


def list_tasks(folder: Path, session_id: str | None = None) -> list[Task]:
    """The open ones first, then the most recent first."""
    closed = closed_ids(folder, session_id)
    tasks = [
        _closed(task) if task.id in closed else task
        for sheet in records.read_each(folder.glob(f"{records.key_glob(session_id)}.json"), Sheet)
        for task in sheet.tasks
    ]
    return sorted(tasks, key=lambda task: (task.open, task.updated_at), reverse=True)


def close_tasks(folder: Path, *ids: str) -> list[Task]:
    """Close tasks by the start of their ids. An unknown id raises UserError and closes none."""
    known = list_tasks(folder)
    tasks = [records.pick(known, typed, "task") for typed in ids]
    for task in tasks:
        write_atomically(folder / f"closed/{records.session_key(task.session_id)}-{task.id}", b"")
    return [_closed(task) for task in tasks]


def closed_ids(folder: Path, session_id: str | None) -> set[str]:
    marks = folder.glob(f"closed/{records.key_glob(session_id)}-*")
    return {mark.name.partition("-")[2] for mark in marks}


def load_sheet(folder: Path, session_id: str) -> Sheet | None:
    return next(records.read_each([_path(folder, session_id)], Sheet), None)


def save_sheet(folder: Path, sheet: Sheet) -> None:
    write_atomically(_path(folder, sheet.session_id), msgspec.json.encode(sheet))


def expire(folder: Path, seconds: float) -> None:
    records.expire(folder.glob("*.json"), seconds, MOST_SESSIONS)
    # A mark outlives its sheet for a while: a resumed session would bring the task back.
    marks = folder.glob("closed/*")
    orphans = [m for m in marks if not (folder / f"{m.name.partition('-')[0]}.json").exists()]
    records.expire(orphans, 2 * seconds)


def _path(folder: Path, session_id: str) -> Path:
    return folder / f"{records.session_key(session_id)}.json"


def _closed(task: Task) -> Task:
    return msgspec.structs.replace(task, status="closed", open=False)
