"""The trash: a folder for each cleared path, with `entry.json` and, mostly, `content`.

A path that cannot be renamed into the trash, which is usually on another file system, is
*parked*: renamed to a hidden name where it is. If there is room, it is then copied in. So a
crash at any point leaves one whole copy: `content` if that exists, or else the parked one.
"""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from operator import itemgetter
from pathlib import Path
from typing import Literal

import msgspec

from eventbus.errors import UserError
from eventbus.files import make_private_folder, write_atomically
from eventbus_sinks import records
from eventbus_sinks.cleanup import trees

MOST_ENTRIES = 10_000
#: A resumed session does not wait long for a copy to come back.
LARGEST_COPY, MOST_COPIED_FILES = 250_000_000, 2000
#: A copy leaves at least this much of the trash's file system free.
RESERVE = 2_000_000_000
#: For this long an entry stays whole, whatever its size.
GRACE = timedelta(days=1)
_LOST_NAMED = 20


class Entry(msgspec.Struct, kw_only=True):
    v: Literal[1] = 1
    id: str
    session_id: str
    #: Where it was, and the folder above it from which no link is followed.
    path: str
    base: str
    bytes: int
    time: datetime
    #: The first of the files that were deleted from it to keep the trash within its size.
    lost: list[str] = []


def list_entries(folder: Path, session_id: str | None = None) -> list[Entry]:
    """The most recent first."""
    held = [entry for entry in _entries(folder, session_id) if _is_held(folder, entry)]
    return sorted(held, key=lambda entry: entry.time, reverse=True)


def location(folder: Path, entry: Entry) -> Path:
    """Where its files are now."""
    content = _room(folder, entry) / "content"
    return content if os.path.lexists(content) else _parked(entry)


def put(folder: Path, session_id: str, base: Path, path: Path) -> Entry:
    """Move `path` to the trash. If this raises, it is where it was."""
    size, files = trees.measure(path)
    entry = Entry(
        id=os.urandom(5).hex(),
        session_id=session_id,
        path=str(path),
        base=str(base),
        bytes=size,
        time=datetime.now(UTC),
    )
    room, body = _room(folder, entry), msgspec.json.encode(entry)
    with _locked(folder):
        write_atomically(room / "entry.json", body)
        try:
            path.rename(room / "content")
        except OSError:
            path.rename(_parked(entry))
            spare = shutil.disk_usage(room).free - RESERVE
            if size <= min(LARGEST_COPY, spare) and files <= MOST_COPIED_FILES:
                _copy_in(entry, room)
    return entry


def restore(folder: Path, entry: Entry) -> list[Path]:
    """Put it back, overwriting nothing. Returns the files that had to take another name."""
    room, path, parked = _room(folder, entry), Path(entry.path), _parked(entry)
    with _locked(folder):
        if not _is_held(folder, entry):
            return []  # another process was quicker
        if not _way_is_own(entry):
            raise UserError(
                f"Cannot restore {path}: a folder above it is now a link or another user's. "
                f"The files are in {location(folder, entry)}."
            )
        make_private_folder(path.parent)
        if os.path.lexists(room / "content"):
            _park(room, parked)
        renamed = trees.merge(parked, path)
        trees.remove(room)
    return renamed


def purge(folder: Path, entry: Entry) -> None:
    with _locked(folder):
        if _way_is_own(entry):
            trees.remove(_parked(entry))
        trees.remove(_room(folder, entry))


def expire(folder: Path, seconds: float) -> None:
    """Past the most entries the smallest go first, as they are the least likely to hold work."""
    now = datetime.now(UTC)
    with _locked(folder):
        largest_first = sorted(_entries(folder), key=lambda e: (e.bytes, e.time), reverse=True)
        due = [
            entry
            for rank, entry in enumerate(largest_first)
            if rank >= MOST_ENTRIES
            or (now - entry.time).total_seconds() > seconds
            or not _is_held(folder, entry)
        ]
        # A crash in the middle of `remove` can leave a folder without its entry.
        for room in folder.glob("*-*"):
            if not (room / "entry.json").exists():
                trees.remove(room)
    for entry in due:
        try:
            purge(folder, entry)
        except OSError as error:
            records.log.warning("Cannot purge %s: %s", location(folder, entry), error)


def shrink(folder: Path, most_bytes: float) -> None:
    """Delete single files, the largest first: runaway output is large, and work mostly small."""
    with _locked(folder):
        now = datetime.now(UTC)
        entries = [e for e in list_entries(folder) if now - e.time > GRACE and _way_is_own(e)]
        if sum(entry.bytes for entry in entries) <= most_bytes:
            return
        files = [(*file, e) for e in entries for file in trees.sizes(location(folder, e))]
        excess = sum(size for size, _, _ in files) - most_bytes
        shrunk = {}
        for size, path, entry in sorted(files, key=itemgetter(0), reverse=True):
            if excess <= 0:
                break
            excess -= size  # also if it will not go: smaller files must not pay for it
            try:
                path.unlink()
            except OSError as error:
                records.log.warning("Cannot purge %s: %s", path, error)
                continue
            entry.bytes -= size
            shrunk[entry.id] = entry
            if len(entry.lost) < _LOST_NAMED:
                was = Path(entry.path, path.relative_to(location(folder, entry)))
                entry.lost.append(os.fsencode(was).decode(errors="replace"))
        for entry in shrunk.values():
            records.log.warning("The trash is full, so these went: %s", entry.lost)
            write_atomically(_room(folder, entry) / "entry.json", msgspec.json.encode(entry))


def _copy_in(entry: Entry, room: Path) -> None:
    try:
        trees.copy(_parked(entry), room / "draft")
        (room / "draft").rename(room / "content")
        trees.sync(room)
        trees.remove(_parked(entry))
    except OSError as error:
        records.log.warning("%s stays in %s: %s", entry.path, _parked(entry), error)
        trees.remove(room / "draft")


def _park(room: Path, parked: Path) -> None:
    trees.remove(parked)  # what a crash left of a copy
    try:
        (room / "content").rename(parked)
    except OSError:
        try:
            trees.copy(room / "content", parked)
        except OSError:
            trees.remove(parked)  # or it would keep the disk full
            raise
        (room / "content").rename(room / "draft")


def _way_is_own(entry: Entry) -> bool:
    """A shared temp folder can change hands, for instance after a reboot."""
    base = Path(entry.base)
    way = [folder for folder in Path(entry.path).parents if base in folder.parents]
    return base.resolve() == base and all(
        trees.is_own_folder(folder) or not os.path.lexists(folder) for folder in way
    )


def _is_held(folder: Path, entry: Entry) -> bool:
    return os.path.lexists(location(folder, entry))


def _entries(folder: Path, session_id: str | None = None) -> Iterator[Entry]:
    return records.read_each(folder.glob(f"{records.key_glob(session_id)}-*/entry.json"), Entry)


def _room(folder: Path, entry: Entry) -> Path:
    return folder / f"{records.session_key(entry.session_id)}-{entry.id}"


def _parked(entry: Entry) -> Path:
    return Path(entry.path).with_name(f".eventbus-trash-{entry.id}")


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The daemon and `eventbus trash` take turns."""
    make_private_folder(folder)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
