"""The local queue, in one SQLite file."""

from eventbus.queue.sqlite.database import DatabaseDamaged
from eventbus.queue.sqlite.queue import SqliteQueue, Tracked

__all__ = ["DatabaseDamaged", "SqliteQueue", "Tracked"]
