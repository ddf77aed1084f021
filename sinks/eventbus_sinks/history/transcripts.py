"""Token counts from the client's transcripts, each byte read once.

The format is internal to the client, so a row that looks different is passed over.
"""

import hashlib
import os
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Annotated, BinaryIO, Literal

import msgspec

LONGEST_ROW = 16 * 2**20

_Count = Annotated[int, msgspec.Meta(ge=0, le=10**10)] | None


class _Usage(msgspec.Struct):
    input_tokens: _Count = 0
    output_tokens: _Count = 0
    cache_read_input_tokens: _Count = 0
    cache_creation_input_tokens: _Count = 0


class _Message(msgspec.Struct):
    id: str
    usage: _Usage


class _Row(msgspec.Struct):
    type: Literal["assistant"]
    timestamp: Annotated[datetime, msgspec.Meta(tz=True)]
    message: _Message


_decode_row = msgspec.json.Decoder(_Row).decode


def new_usage(
    db: sqlite3.Connection, session: int, transcript: Path
) -> Iterator[tuple[datetime, dict[str, int]]]:
    """The tokens not counted yet in a session's transcript and those of its subagents."""
    subagents = transcript.parent / transcript.stem / "subagents"
    # Totals do not depend on transcripts, which can be absent or unreadable.
    with suppress(OSError, ValueError):
        for path in (transcript, *subagents.rglob("*.jsonl")):
            for row in _new_rows(db, session, path) if path.is_file() else ():
                is_dated = 1970 < row.timestamp.year < 9999
                if is_dated and (tokens := _uncounted(db, session, row.message)):
                    yield row.timestamp, tokens


def _new_rows(db: sqlite3.Connection, session: int, path: Path) -> Iterator[_Row]:
    key, status = _hash(os.fsencode(path)), path.stat()
    inode, position = db.execute(
        "SELECT inode, position FROM transcripts WHERE path = ?", (key,)
    ).fetchone() or (None, 0)
    if inode != str(status.st_ino) or position > status.st_size:
        position = 0  # rewritten; its messages are known by their ids
    if position == status.st_size:
        return
    with path.open("rb") as file:
        file.seek(position)
        for line in _whole_lines(file):
            position = file.tell()
            if b'"usage"' in line:
                with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
                    yield _decode_row(line)
    db.execute(
        "REPLACE INTO transcripts VALUES (?, ?, ?, ?)", (key, session, str(status.st_ino), position)
    )


def _whole_lines(file: BinaryIO) -> Iterator[bytes]:
    """An overlong row comes in pieces that do not parse. One still being written is left."""
    while (line := file.readline(LONGEST_ROW)).endswith(b"\n") or len(line) == LONGEST_ROW:
        yield line


def _uncounted(db: sqlite3.Connection, session: int, message: _Message) -> dict[str, int]:
    """A message has a row for each content block, and a fork copies the rows of its parent."""
    key, usage = _hash(message.id.encode()), message.usage
    output = usage.output_tokens or 0
    known = db.execute("SELECT output_tokens FROM messages WHERE id = ?", (key,)).fetchone()
    if known and output <= known[0]:
        return {}
    db.execute("REPLACE INTO messages VALUES (?, ?, ?)", (key, session, output))
    if known:
        return {"output_tokens": output - known[0]}
    return {
        "input_tokens": usage.input_tokens or 0,
        "output_tokens": output,
        "cache_read_tokens": usage.cache_read_input_tokens or 0,
        "cache_write_tokens": usage.cache_creation_input_tokens or 0,
    }


def _hash(name: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(name, digest_size=8).digest(), signed=True)
