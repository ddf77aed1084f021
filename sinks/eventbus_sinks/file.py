"""Appends events to a JSON Lines file, and rotates it by size."""

import fcntl
import os
import stat
import sys
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, BinaryIO

from anyio import to_thread
from pydantic import Field, ValidatorFunctionWrapHandler, WrapValidator

from eventbus import Event, Retry, Sink
from eventbus.files import make_private_folder
from eventbus.options import Table, UserPath

STDOUT = Path("-")
# JSON allows these raw, but some readers split lines at them.
_LINE_BREAKS = {char.encode(): b"\\u%04x" % ord(char) for char in "\x85\u2028\u2029"}


def _or_stdout(value: Any, validate_path: ValidatorFunctionWrapHandler) -> Any:
    return STDOUT if value == "-" else validate_path(value)


class FileSink(Sink):
    """Appends each event to a JSON Lines file, and rotates it."""

    class Options(Table):
        path: Annotated[UserPath, WrapValidator(_or_stdout)] = Field(
            description='The file, or "-" for standard output.'
        )
        megabytes: float = Field(
            100, gt=0, allow_inf_nan=False, description="The size at which the file is rotated."
        )
        keep: int = Field(5, ge=0, le=1000, description="How many rotated files are kept.")

    options: Options
    batch_size = 500
    tool_output = takes_nested = cooperative = True

    async def send_batch(self, events: Sequence[Event]) -> None:
        try:
            await to_thread.run_sync(self._write, events)
        except OSError as error:
            raise Retry(f"cannot write {self.options.path}: {error.strerror}") from None

    def _write(self, events: Sequence[Event]) -> None:
        lines = deque(map(_line, events))
        if self.options.path == STDOUT:
            sys.stdout.buffer.write(b"".join(lines))
            sys.stdout.buffer.flush()
            return
        path = Path(os.path.realpath(self.options.path))  # rotate a link's target, not the link
        make_private_folder(path.parent)
        while lines:
            # Opened anew each time, so that the file can be moved or deleted between batches.
            with open(path, "a+b", buffering=0, opener=_open_privately) as file:
                if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                    raise Retry(f'{path} is not a regular file; for standard output use "-"')
                fcntl.flock(file, fcntl.LOCK_EX)  # several workers may share the file
                if not _is_at(file, path):
                    continue  # one of them rotated it meanwhile
                _append(file, lines, self.options.megabytes * 1_000_000)
                if lines:
                    _rotate(path, self.options.keep)


def _line(event: Event) -> bytes:
    line = event.to_json()
    if not line.isascii():
        for raw, escaped in _LINE_BREAKS.items():
            line = line.replace(raw, escaped)
    return line + b"\n"


def _open_privately(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _is_at(file: BinaryIO, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    except FileNotFoundError:
        return False


def _append(file: BinaryIO, lines: deque[bytes], limit: float) -> None:
    """Move as many lines as fit into the file. An empty file takes at least one."""
    size = start = file.seek(0, os.SEEK_END)
    content = bytearray()
    if start and os.pread(file.fileno(), 1, start - 1) != b"\n":
        content += b"\n"  # a crash tore the last line
    while lines and (size == 0 or size + len(lines[0]) <= limit):
        size += len(lines[0])
        content += lines.popleft()
    try:
        while content:
            del content[: file.write(content)]
        os.fsync(file.fileno())
    except OSError:
        with suppress(OSError):
            file.truncate(start)  # or each retry on a full disk would leave a fragment
        raise


def _rotate(path: Path, keep: int) -> None:
    names = [path, *(Path(f"{path}.{number}") for number in range(1, keep + 1))]
    # Shift only up to the first gap, so that a rotation that is tried again drops no more files.
    free = next((index for index, name in enumerate(names) if not name.exists()), keep)
    names[free].unlink(missing_ok=True)
    for index in range(free, 0, -1):
        names[index - 1].rename(names[index])
