"""The files of the checkpoint sink: `<time>-<session>-<id>.json`, and `.md` beside it."""

from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Literal

import msgspec

from eventbus.files import write_atomically
from eventbus.session import Session
from eventbus_sinks import records

MOST_CHECKPOINTS = 500


class Git(msgspec.Struct):
    #: As `git status` gives it, with the upstream: `main...origin/main [ahead 1]`.
    branch: str
    #: The first lines of `git status --short`, and how many it has in all.
    changes: list[str]
    change_count: int
    commits: list[str]


class Checkpoint(msgspec.Struct, kw_only=True):
    v: Literal[1] = 1
    id: str
    time: datetime
    reason: Literal["compaction", "unfinished"]
    #: Without the tasks and requests that the user has closed.
    session: Session
    git: Git | None = None
    #: What the user typed after `/compact`.
    instructions: str | None = None


def list_checkpoints(
    folder: Path, session_id: str | None = None, limit: int | None = None
) -> list[Checkpoint]:
    """The most recent first."""
    paths = sorted(folder.glob(f"*-{records.key_glob(session_id)}-*.json"), reverse=True)
    return list(islice(records.read_each(paths, Checkpoint), limit))


def find_checkpoint(folder: Path, id: str) -> Checkpoint:
    """By the start of its id. Raises UserError."""
    return records.pick(list_checkpoints(folder), id, "checkpoint")


def read_markdown(folder: Path, checkpoint: Checkpoint) -> str:
    return markdown_path(folder, checkpoint).read_text("utf-8", "replace")


def markdown_path(folder: Path, checkpoint: Checkpoint) -> Path:
    time = f"{checkpoint.time.astimezone(UTC):%Y%m%dT%H%M%S%f}"
    return folder / f"{time}-{records.session_key(checkpoint.session.id)}-{checkpoint.id}.md"


def save(folder: Path, checkpoint: Checkpoint, markdown: str) -> None:
    path = markdown_path(folder, checkpoint)
    write_atomically(path, markdown.encode("utf-8", "replace"))
    write_atomically(path.with_suffix(".json"), msgspec.json.encode(checkpoint))


def expire(folder: Path, seconds: float) -> None:
    records.expire(folder.glob("*.json"), seconds, MOST_CHECKPOINTS)
    for markdown in folder.glob("*.md"):
        if not markdown.with_suffix(".json").exists():
            markdown.unlink()
