"""One connection that many tasks share safely, with SQLite's errors put into ours."""

import os
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, TypeVar

import aiosqlite
import anyio
import msgspec

from eventbus.errors import UserError
from eventbus.files import make_private_folder
from eventbus.queue.interface import QueueUnavailable
from eventbus.queue.sqlite import schema

T = TypeVar("T")
Row = Any

BUSY_SECONDS = 2
LONGEST_PATH = 500
_EPOCH = datetime.fromtimestamp(0, UTC)
_MICROSECOND = timedelta(microseconds=1)
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class DatabaseDamaged(UserError):
    pass


class Transaction:
    def __init__(self, connection: aiosqlite.Connection) -> None:
        self._connection = connection

    async def run(self, sql: str, *parameters: object) -> list[Row]:
        return list(await self._connection.execute_fetchall(sql, parameters))

    async def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> int:
        """Returns how many rows changed."""
        return (await self._connection.executemany(sql, rows)).rowcount


class Database:
    def __init__(self, path: Path, connection: aiosqlite.Connection) -> None:
        self.path = path
        self._connection = connection
        self._statements = Transaction(connection)
        self._lock = anyio.Lock(fast_acquire=True)  # tasks on one connection share its transaction

    async def run(self, sql: str, *parameters: object) -> list[Row]:
        """One statement, as a transaction of its own."""
        async with self._lock:
            # Cancelling the wait would not cancel the statement.
            with anyio.CancelScope(shield=True), self._translating():
                rows = await self._statements.run(sql, *parameters)
        return rows

    async def value(self, sql: str, *parameters: object) -> Any:
        rows = await self.run(sql, *parameters)
        return rows[0][0] if rows else None

    async def script(self, sql: str) -> None:
        async with self._lock:
            with anyio.CancelScope(shield=True), self._translating():
                await self._connection.executescript(sql)

    @asynccontextmanager
    async def transaction(self, *, durable: bool = False) -> AsyncIterator[Transaction]:
        """Any commit survives a crash. A `durable` one survives a power cut too."""
        begin, commit = "BEGIN IMMEDIATE", "COMMIT"
        if durable:
            begin = f"PRAGMA synchronous = FULL; {begin}"
        async with self._lock:
            with anyio.CancelScope(shield=True), self._translating():
                try:
                    await self._connection.executescript(begin)
                    yield self._statements
                    await self._statements.run(commit)
                except BaseException:
                    with suppress(sqlite3.Error):
                        await self._connection.rollback()
                    raise
                finally:
                    if durable:
                        await self._statements.run("PRAGMA synchronous = NORMAL")

    def decode(self, decoder: Callable[[bytes], T], body: bytes) -> T:
        """SQLite has no checksums, so damage can first show as a body that does not parse."""
        try:
            return decoder(body)
        except (msgspec.DecodeError, UnicodeError, TypeError):
            raise DatabaseDamaged(f"{self.path} is damaged: a record cannot be read") from None

    @contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGE:
                raise DatabaseDamaged(f"{self.path} is damaged: {error}") from None
            if isinstance(error, sqlite3.OperationalError):
                raise QueueUnavailable(f"{self.path}: {error}") from None
            raise


@asynccontextmanager
async def open_database(path: Path) -> AsyncIterator[Database]:
    make_private_folder(path.parent)
    if len(os.fsencode(path.resolve())) > LONGEST_PATH:
        raise UserError(f"{path}: SQLite opens no path over {LONGEST_PATH} bytes")
    if not path.exists():
        path.touch(0o600)  # SQLite gives its other files the mode of this one
    try:
        with anyio.CancelScope(shield=True):
            connection = await aiosqlite.connect(path, isolation_level=None, timeout=BUSY_SECONDS)
    except sqlite3.OperationalError as error:
        raise QueueUnavailable(f"{path}: {error}") from None
    try:
        database = Database(path, connection)
        await _prepare(database)
        yield database
    finally:
        with anyio.CancelScope(shield=True):  # its thread would keep the process alive
            await connection.close()


async def _prepare(database: Database) -> None:
    version = await database.value("PRAGMA user_version")
    if version > schema.VERSION:
        raise UserError(f"{database.path} was written by a newer eventbus. Upgrade this one.")
    if version == 0:
        await _create(database)
    await database.script("PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 4000000")


async def _create(database: Database) -> None:
    # Processes that switch a new file to WAL together get no busy timeout.
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            await database.script(
                "PRAGMA page_size = 16384; PRAGMA auto_vacuum = INCREMENTAL;"
                "PRAGMA journal_mode = WAL"
            )
            break
        except QueueUnavailable:
            if time.monotonic() > deadline:
                raise
            await anyio.sleep(0.01)
    async with database.transaction() as transaction:
        if await transaction.run("PRAGMA user_version") == [(0,)]:
            for statement in (*schema.TABLES, f"PRAGMA user_version = {schema.VERSION}"):
                await transaction.run(statement)


def json_list(values: Sequence[object]) -> str:
    """Many values as one parameter, for `json_each`."""
    return msgspec.json.encode(values).decode()


def to_micros(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND


def from_micros(micros: int) -> datetime:
    return _EPOCH + micros * _MICROSECOND


def now_micros() -> int:
    return time.time_ns() // 1000
