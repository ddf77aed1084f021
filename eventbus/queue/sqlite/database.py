"""One connection that many tasks share safely, with SQLite's errors put into ours."""

import os
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from sqlite3 import Connection
from typing import Any, TypeVar

import aiosqlite
import anyio
import msgspec

from eventbus.errors import UserError
from eventbus.files import disk_is_full, make_private_folder
from eventbus.queue.interface import QueueUnavailable
from eventbus.queue.sqlite import schema

T = TypeVar("T")
Row = Any

BUSY_SECONDS = 2
LONGEST_PATH = 500
_EPOCH = datetime.fromtimestamp(0, UTC)
_MICROSECOND = timedelta(microseconds=1)
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CONSTRAINT_PRIMARYKEY)


class DatabaseDamaged(UserError):
    pass


class Database(aiosqlite.Connection):
    """Each call is one trip to the connection's thread, so tasks never share a transaction."""

    def __init__(self, path: Path, connection: Connection) -> None:
        super().__init__(lambda: connection, iter_chunk_size=64)
        self.path = path

    async def run(self, sql: str, *parameters: object) -> list[Row]:
        """One statement, as a transaction of its own."""
        return await self._call(lambda: self._conn.execute(sql, parameters).fetchall())

    async def value(self, sql: str, *parameters: object) -> Any:
        rows = await self.run(sql, *parameters)
        return rows[0][0] if rows else None

    async def script(self, sql: str) -> None:
        await self._call(lambda: self._conn.executescript(sql).close())

    async def transact(self, work: Callable[[Connection], T], *, durable: bool = False) -> T:
        """Any commit survives a crash. A `durable` one survives a power cut too."""
        return await self._call(partial(_transact, self._conn, work, durable))

    def decode(self, decoder: Callable[[bytes], T], body: bytes) -> T:
        """SQLite has no checksums, so damage can first show as a body that does not parse."""
        try:
            return decoder(body)
        except (msgspec.DecodeError, UnicodeError, TypeError):
            raise DatabaseDamaged(f"{self.path} is damaged: a record cannot be read") from None

    async def _call(self, function: Callable[[], T]) -> T:
        with anyio.CancelScope(shield=True):  # cancelling the wait would not cancel the work
            result: T = await self._execute(_translated, self.path, function)  # type: ignore[no-untyped-call]
        return result


@asynccontextmanager
async def open_database(path: Path) -> AsyncIterator[Database]:
    make_private_folder(path.parent)
    if len(os.fsencode(path.resolve())) > LONGEST_PATH:
        raise UserError(f"{path}: SQLite opens no path over {LONGEST_PATH} bytes")
    if not path.exists():
        path.touch(0o600)  # SQLite gives its other files the mode of this one
    # Were aiosqlite to connect and fail, its thread would outlive the loop and print a traceback.
    database = Database(path, _translated(path, partial(_connect, path)))
    try:
        with anyio.CancelScope(shield=True):
            await database
            await _prepare(database)
        yield database
    finally:
        with anyio.CancelScope(shield=True):  # its thread would keep the process alive
            await database.close()


def _connect(path: Path) -> Connection:
    return sqlite3.connect(
        path, isolation_level=None, timeout=BUSY_SECONDS, check_same_thread=False
    )


def _translated(path: Path, function: Callable[[], T]) -> T:
    try:
        return function()
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        # Without a code, it was Python that could not decode a text.
        code = getattr(error, "sqlite_errorcode", None)
        undecodable = code is None and "decode" in str(error)
        if undecodable or (code and (code in _DAMAGE or code & 0xFF in _DAMAGE)):
            raise DatabaseDamaged(f"{path} is damaged: {error}") from None
        if isinstance(error, sqlite3.OperationalError):
            # SQLite often calls a full disk an I/O error.
            cause = "the disk is full" if disk_is_full(path.parent) else error
            raise QueueUnavailable(f"{path}: {cause}") from None
        raise


def _transact(connection: Connection, work: Callable[[Connection], T], durable: bool) -> T:
    if durable:
        connection.execute("PRAGMA synchronous = FULL")
    try:
        connection.execute("BEGIN IMMEDIATE")
        with connection:  # commits, or rolls back
            return work(connection)
    finally:
        if durable:
            connection.execute("PRAGMA synchronous = NORMAL")


async def _prepare(database: Database) -> None:
    version = await database.value("PRAGMA user_version")
    if version > schema.VERSION:
        raise UserError(f"{database.path} was written by a newer eventbus. Upgrade this one.")
    if version == 0:
        await _switch_to_wal(database)
        await database.transact(_create_tables)
    await database.script(
        "PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 4000000;"
        "PRAGMA secure_delete = FAST"  # some builds would write every freed page again
    )


async def _switch_to_wal(database: Database) -> None:
    # Processes that switch a new file together get no busy timeout.
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            return await database.script(
                "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL"
            )
        except QueueUnavailable:
            if time.monotonic() > deadline:
                raise
            await anyio.sleep(0.01)


def _create_tables(connection: Connection) -> None:
    if connection.execute("PRAGMA user_version").fetchall() == [(0,)]:
        for statement in (*schema.TABLES, f"PRAGMA user_version = {schema.VERSION}"):
            connection.execute(statement)


def json_list(values: Sequence[object]) -> str:
    """Many values as one parameter, for `json_each`."""
    return msgspec.json.encode(values).decode()


def to_micros(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND


def from_micros(micros: int) -> datetime:
    return _EPOCH + micros * _MICROSECOND


def now_micros() -> int:
    return time.time_ns() // 1000
