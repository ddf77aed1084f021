"""The inbox's files in the order of their names, with flat memory however many there are."""

import heapq
import os
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import anyio
from anyio.abc import Process

from eventbus.files import make_private_folder
from eventbus.hook.shim import MAX_PAYLOAD, new_id
from eventbus.intake.envelope import microseconds_of

#: How many names are sorted in memory. Longer listings are merged from sorted runs on disk.
RUN_LENGTH = 50_000
#: A hook renames its draft at once. One that is this old belongs to a hook that was killed.
DRAFT_SECONDS = 600
#: Deleting takes a fifth of the time of a backlog. A thread would only queue for the interpreter's
#: lock, so this many files at a time go to a process.
BULK_REMOVAL = 1500
MOST_REMOVERS = 4  # they wait for the disk
_REMOVER = [
    sys.executable,
    "-ISc",
    "import posix,sys\nfor name in sys.argv[1:]: posix.unlink(name)",
]
_BLOATED_BYTES = 256 << 10
_FIRST_READ = 16 << 10

is_event_id = re.compile(r"[0-9a-f]{24}").fullmatch


class Inbox:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._ahead: list[str] = []
        self._rest: Iterator[str] = iter(())
        self._done: list[str] = []
        self._removers: list[Process] = []

    async def peek(self, limit: int) -> list[str]:
        """The oldest names. They come again until `advance` passes them."""
        if not self.listed(limit):
            await self._finish_removing()
            self._rest = await self._list()
            if not self.listed(limit):
                self._shrink()
        return self.listed(limit)

    def listed(self, limit: int) -> list[str]:
        """Like `peek`, but it keeps to the last listing."""
        self._ahead += islice(self._rest, max(limit - len(self._ahead), 0))
        return self._ahead[:limit]

    async def advance(self, count: int, *, at_once: bool = False) -> None:
        """The oldest names are in the queue, so their files can go."""
        self._done += self._ahead[:count]
        del self._ahead[:count]
        if at_once or not self.listed(1):
            await self._finish_removing()
        elif len(self._done) >= BULK_REMOVAL:
            done, self._done = self._done, []
            if len(self._removers) == MOST_REMOVERS:
                await self._removers.pop(0).aclose()
            self._removers.append(await anyio.open_process([*_REMOVER, *done], cwd=self._folder))

    def remove(self, names: list[str]) -> None:
        if names:
            with self.opened() as folder:
                for name in names:
                    try:  # noqa: SIM105 (this runs for every event)
                        os.unlink(name, dir_fd=folder)
                    except FileNotFoundError:
                        pass

    async def _finish_removing(self) -> None:
        """A file that stays is listed again, and known by its id."""
        done, self._done = self._done, []
        self.remove(done)
        while self._removers:
            await self._removers.pop().aclose()

    def has_events(self) -> bool:
        with suppress(FileNotFoundError), os.scandir(self._folder) as entries:
            return any(is_event_id(entry.name) and _is_file(entry) for entry in entries)
        return False

    @contextmanager
    def opened(self) -> Iterator[int]:
        """A descriptor of the folder, for `read`."""
        make_private_folder(self._folder)
        descriptor = os.open(self._folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            yield descriptor
        finally:
            os.close(descriptor)

    async def _list(self) -> Iterator[str]:
        runs: list[Iterator[str]] = []
        make_private_folder(self._folder)
        began = new_id(time.time_ns() // 1000 + 1)[:14]
        with os.scandir(self._folder) as entries:
            due = (entry.name for entry in entries if _is_due(entry, began))
            while len(names := sorted(islice(due, RUN_LENGTH))) == RUN_LENGTH:
                runs.append(self._spill(names))
                await anyio.lowlevel.checkpoint()
        return heapq.merge(*runs, names)

    def _spill(self, names: list[str]) -> Iterator[str]:
        run = tempfile.TemporaryFile(dir=self._folder.parent)  # noqa: SIM115 (`_replay` closes it)
        run.writelines(name.encode("unicode_escape") + b"\n" for name in names)
        run.seek(0)
        return _replay(run)

    def _shrink(self) -> None:
        """A folder that once held many files stays slow to list. Hooks make it if it is gone."""
        with suppress(OSError):  # it is in use again
            if self._folder.stat().st_size > _BLOATED_BYTES:
                self._folder.rmdir()
                make_private_folder(self._folder)


def read(folder: int, name: str) -> bytes:
    descriptor = os.open(name, os.O_RDONLY, dir_fd=folder)
    try:
        content = os.read(descriptor, _FIRST_READ)
        if len(content) < _FIRST_READ:
            return content
        with open(descriptor, "rb", closefd=False) as file:
            file.seek(0)
            return file.read(min(os.fstat(descriptor).st_size, MAX_PAYLOAD + (1 << 20)))
    finally:
        os.close(descriptor)


def _replay(run: BinaryIO) -> Iterator[str]:
    with run:
        for line in run:
            yield line[:-1].decode("unicode_escape")


def _is_file(entry: os.DirEntry[str]) -> bool:
    return entry.is_file(follow_symlinks=False)


def _is_due(entry: os.DirEntry[str], began: str) -> bool:
    name = entry.name
    if name[0] == ".":
        with suppress(FileNotFoundError):
            if is_event_id(name[1:]) and _is_file(entry):
                # A shared disk has a clock of its own, and a laptop can sleep after making the id.
                touched = max(entry.stat().st_mtime, microseconds_of(name[1:]) / 1e6)
                return time.time() - touched > DRAFT_SECONDS
        return False
    # A listing can miss a file that appears meanwhile and yet show a later one, so what
    # appears meanwhile waits for the next. Names from a clock that ran ahead do not wait.
    return _is_file(entry) and not (name >= began and name[:14] <= new_id()[:14])
