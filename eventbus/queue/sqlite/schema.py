"""The tables. An event is stored once, and each sink has its own rows about it.

routed ─► pending ─claim─► pending (claimed) ─settle─► outcomes
             ▲──── closed, or crashed (suspect) ─┘         │
             └────────────────── requeue ──────────────────┘
"""

VERSION = 1

# Times are microseconds since the epoch.
TABLES = (
    """CREATE TABLE events (
        seq INTEGER PRIMARY KEY AUTOINCREMENT,  -- never reused, as positions point at it
        id TEXT NOT NULL UNIQUE,
        time INTEGER NOT NULL,
        type TEXT NOT NULL,
        session_id TEXT,
        body BLOB NOT NULL)""",
    "CREATE INDEX events_by_time ON events (time)",
    "CREATE INDEX events_by_type ON events (type)",
    "CREATE INDEX events_by_session ON events (session_id)",
    """CREATE TABLE sinks (
        name TEXT PRIMARY KEY,
        type TEXT NOT NULL,
        joined INTEGER NOT NULL,    -- the last event before this sink was added
        position INTEGER NOT NULL,  -- the last event that was routed
        retired INTEGER NOT NULL DEFAULT 0,
        sent INTEGER NOT NULL DEFAULT 0,
        last_sent INTEGER,
        problem TEXT,
        problem_since INTEGER,
        retry_at INTEGER)""",
    """CREATE TABLE pending (
        sink TEXT NOT NULL,
        seq INTEGER NOT NULL,
        claimed INTEGER NOT NULL DEFAULT 0,
        suspect INTEGER NOT NULL DEFAULT 0,
        attempts INTEGER NOT NULL DEFAULT 0,
        PRIMARY KEY (sink, seq)) WITHOUT ROWID""",
    """CREATE TABLE outcomes (
        seq INTEGER NOT NULL,
        sink TEXT NOT NULL,
        state TEXT NOT NULL,
        detail TEXT NOT NULL,
        at INTEGER NOT NULL,
        PRIMARY KEY (seq, sink)) WITHOUT ROWID""",
    "CREATE INDEX dead_letters ON outcomes (sink, seq) WHERE state = 'dead'",
    """CREATE TABLE sessions (
        id TEXT PRIMARY KEY,
        updated INTEGER NOT NULL,
        watched INTEGER NOT NULL,  -- not ended, and its process is known
        summary BLOB NOT NULL,
        memo BLOB NOT NULL)""",
    "CREATE INDEX sessions_by_time ON sessions (updated)",
    "CREATE INDEX watched_sessions ON sessions (id) WHERE watched",
    # The owner is a sink's name, or '' for the bus.
    """CREATE TABLE state (
        owner TEXT NOT NULL,
        key TEXT NOT NULL,
        value BLOB NOT NULL,
        PRIMARY KEY (owner, key))""",
    "CREATE TABLE counters (name TEXT PRIMARY KEY, value INTEGER NOT NULL) WITHOUT ROWID",
)

#: The last sequence number given out, as an SQL expression.
HEAD = "coalesce((SELECT seq FROM sqlite_sequence WHERE name = 'events'), 0)"

COUNT = "INSERT INTO counters VALUES (?1, ?2) ON CONFLICT DO UPDATE SET value = value + ?2"
#: The counter of events now stored, which saves `status` from counting a million rows.
STORED = "stored"
