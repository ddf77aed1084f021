"""What the daemon does now and then: expire what is old, and speak of lasting faults."""

import logging
import os
import shutil
from contextlib import suppress
from datetime import UTC, datetime

import anyio

from eventbus.gate.upkeep import expire
from eventbus.home import Home
from eventbus.notes import expire_notes, tell_user
from eventbus.queue.sqlite import SqliteQueue
from eventbus.queue.sqlite.retention import trim
from eventbus.settings import Settings
from eventbus.words import count, duration

MAX_LOG_BYTES = 2_000_000
LASTING_SECONDS = 3600

log = logging.getLogger("eventbus.daemon")


async def keep_within_limits(home: Home, queue: SqliteQueue, settings: Settings) -> None:
    retention = settings.retention
    if dropped := await trim(queue.database, days=retention.days, megabytes=retention.megabytes):
        log.warning("dropped %s to stay under the size cap", count(dropped, "undelivered event"))
        tell_user(
            home,
            "overflow",
            f"undelivered events were dropped to stay under {retention.megabytes:g} MB."
            " See `eventbus status`.",
        )
    if home.log.exists() and home.log.stat().st_size > MAX_LOG_BYTES:
        shutil.copy(home.log, home.log.with_suffix(".log.1"))
        os.truncate(home.log, 0)  # it stays the daemon's stderr, which appends


async def expire_files(home: Home, settings: Settings) -> None:
    await anyio.to_thread.run_sync(expire_notes, home)
    await anyio.to_thread.run_sync(expire, home, settings)


async def tell_of_lasting_problems(home: Home, queue: SqliteQueue) -> None:
    """Once for each outage. A note that is unread when the outage ends is withdrawn."""
    told: list[str] = await queue.recall("told") or []
    lasting = []
    for sink in await queue.sinks():
        age = (datetime.now(UTC) - sink.problem.since).total_seconds() if sink.problem else 0
        if sink.problem and sink.problem.retry_at and age >= LASTING_SECONDS:
            lasting.append(sink.name)
            if sink.name not in told:
                text = f"'{sink.name}' has failed for {duration(age)}: {sink.problem.cause}"
                tell_user(home, f"sink {sink.name}", f"{text}. Its events are kept.")
    for name in set(told).difference(lasting):
        tell_user(home, f"sink {name}", "")
    if lasting != told:
        await queue.remember("told", lasting)


def set_damaged_database_aside(home: Home, cause: str) -> None:
    """Only the latest damaged file is kept, so that these cannot fill the disk."""
    for suffix in ("-wal", "-shm", ""):
        path, aside = (f"{file}{suffix}" for file in (home.database, home.damaged))
        if os.path.exists(aside):
            os.unlink(aside)
        if os.path.exists(path):
            os.rename(path, aside)
    home.damage_mark.unlink(missing_ok=True)
    log.error("%s. It is now %s, and a new one takes its place.", cause, home.damaged)
    with suppress(OSError):
        tell_user(home, "damage", f"the event database was damaged and set aside: {home.damaged}")
