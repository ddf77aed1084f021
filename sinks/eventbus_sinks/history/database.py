"""The history's SQLite file. Times are Unix seconds, and days are local dates."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from eventbus.errors import UserError
from eventbus.files import make_private_folder

VERSION = 1
FILE_NAME = "history.db"
DAMAGED_NAME = "damaged.db"

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS sessions (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    project TEXT NOT NULL,
    started_at REAL NOT NULL,
    updated_at REAL NOT NULL,
    state TEXT NOT NULL DEFAULT 'idle',
    branch TEXT,
    model TEXT,
    -- The summary's cumulative counts that are already in `work`.
    counted TEXT NOT NULL DEFAULT '{{}}'
);
CREATE INDEX IF NOT EXISTS sessions_by_time ON sessions (updated_at);

CREATE TABLE IF NOT EXISTS work (
    day TEXT, project TEXT, session INTEGER,
    working_seconds REAL DEFAULT 0, waiting_seconds REAL DEFAULT 0,
    prompts INTEGER DEFAULT 0, tool_calls INTEGER DEFAULT 0, tool_failures INTEGER DEFAULT 0,
    files_changed INTEGER DEFAULT 0, subagents INTEGER DEFAULT 0, subagent_seconds REAL DEFAULT 0,
    compactions INTEGER DEFAULT 0,
    input_tokens INTEGER DEFAULT 0, output_tokens INTEGER DEFAULT 0,
    cache_read_tokens INTEGER DEFAULT 0, cache_write_tokens INTEGER DEFAULT 0,
    PRIMARY KEY (project, day, session)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS work_by_session ON work (session);

CREATE TABLE IF NOT EXISTS notifications (
    day TEXT, project TEXT, session INTEGER, type TEXT, count INTEGER,
    PRIMARY KEY (project, type, day, session)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS notifications_by_session ON notifications (session);

CREATE TABLE IF NOT EXISTS files (
    session INTEGER, path TEXT,
    PRIMARY KEY (session, path)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS requests (
    session INTEGER, id TEXT, started_at REAL, ended_at REAL, outcome TEXT, text TEXT,
    UNIQUE (session, id)
);
CREATE INDEX IF NOT EXISTS requests_by_time ON requests (started_at);

CREATE TABLE IF NOT EXISTS subagents (
    session INTEGER, id TEXT, type TEXT, started_at REAL, ended_at REAL, result TEXT,
    UNIQUE (session, id)
);
CREATE INDEX IF NOT EXISTS results_by_time ON subagents (ended_at) WHERE result IS NOT NULL;

-- How far each transcript was read, and the messages counted so far. Both by a 64-bit hash.
CREATE TABLE IF NOT EXISTS transcripts (
    path INTEGER PRIMARY KEY, session INTEGER, inode TEXT, position INTEGER
);
CREATE TABLE IF NOT EXISTS messages (
    id INTEGER PRIMARY KEY, session INTEGER, output_tokens INTEGER
);

PRAGMA user_version = {VERSION};
COMMIT;
"""


@contextmanager
def writing(folder: Path) -> Iterator[sqlite3.Connection]:
    """One transaction, which commits if the block ends well."""
    path = folder / FILE_NAME
    if not path.exists():
        make_private_folder(folder)
        path.touch(0o600)
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        if not _has_tables(db):
            db.executescript("PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL")
            db.executescript(_SCHEMA)
        db.execute("PRAGMA secure_delete = ON")  # expired text must not linger in free pages
        with db:
            db.execute("BEGIN IMMEDIATE")
            yield db


@contextmanager
def reading(folder: Path) -> Iterator[sqlite3.Connection]:
    """One snapshot. A history that does not exist yet reads as empty, and is not created."""
    path = folder / FILE_NAME
    try:
        if path.exists():
            with closing(sqlite3.connect(path, isolation_level=None)) as db:
                db.execute("BEGIN")
                if _has_tables(db):
                    yield db
                    return
    except sqlite3.DatabaseError as error:
        remedy = ". Move it away, then run `eventbus replay history --all`" * is_damage(error)
        raise UserError(f"cannot read {path}: {error}{remedy}") from None
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as db:
        db.executescript(_SCHEMA)
        yield db


def is_damage(error: Exception) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def set_aside(folder: Path) -> None:
    """Only the latest damaged file is kept, so that these cannot fill the disk."""
    for suffix in ("-wal", "-shm", ""):
        path, aside = folder / (FILE_NAME + suffix), folder / (DAMAGED_NAME + suffix)
        aside.unlink(missing_ok=True)
        if path.exists():
            path.rename(aside)


def _has_tables(db: sqlite3.Connection) -> bool:
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if version > VERSION:
        raise sqlite3.OperationalError(f"format {version} needs a newer eventbus")
    return bool(version)
