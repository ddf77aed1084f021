import sqlite3
import threading
from contextlib import closing
from datetime import UTC, datetime

import pytest

from eventbus.errors import UserError
from eventbus.queue.interface import Problem, QueueUnavailable
from eventbus.queue.sqlite import DatabaseDamaged, SqliteQueue, database
from eventbus.queue.sqlite.retention import trim
from tests.queue.contract import (
    QueueContract,
    claim,
    everything,
    found,
    make_event,
    make_events,
    settle,
)

DAY = 86_400


@pytest.fixture
def path(tmp_path):
    return tmp_path / "state" / "events.db"


@pytest.fixture
async def queue(path):
    async with SqliteQueue.open(path) as opened:
        yield opened


@pytest.fixture
def opening(path):
    return (
        "from pathlib import Path\n"
        "from eventbus.queue.sqlite import SqliteQueue\n"
        f"opening = SqliteQueue.open(Path({str(path)!r}))"
    )


class TestContract(QueueContract):
    pass


async def test_an_id_is_stored_once(queue):
    await queue.enrol("a", "file")
    event = make_event()
    async with queue.subscribe("a", everything):
        await queue.append([event, event])
        await queue.append([event])
    assert await found(queue) == [event]
    assert ((await queue.totals()).events, (await queue.sinks())[0].backlog) == (1, 1)


async def test_the_files_are_private(queue, path):
    await queue.append([make_event()])
    assert {file.stat().st_mode & 0o777 for file in path.parent.iterdir()} == {0o600}
    assert path.parent.stat().st_mode & 0o777 == 0o700


async def test_a_locked_database_is_unavailable_and_then_works(path, monkeypatch):
    monkeypatch.setattr(database, "BUSY_SECONDS", 0.05)
    async with SqliteQueue.open(path) as queue:
        with closing(sqlite3.connect(path)) as other:
            other.execute("BEGIN IMMEDIATE")
            with pytest.raises(QueueUnavailable, match="locked"):
                await queue.append([make_event()])
        await queue.append([event := make_event()])
        assert await found(queue) == [event]


async def test_a_damaged_or_newer_file_is_named(path):
    path.parent.mkdir()
    path.write_bytes(b"not a database" * 1000)
    with pytest.raises(DatabaseDamaged, match=r"events\.db is damaged"):
        await SqliteQueue.open(path).__aenter__()
    path.unlink()
    with closing(sqlite3.connect(path)) as other:
        other.execute("PRAGMA user_version = 99")
    with pytest.raises(UserError, match="newer eventbus"):
        await SqliteQueue.open(path).__aenter__()


async def test_retiring_a_sink_turns_its_backlog_into_dead_letters(queue):
    await queue.enrol("a", "file")
    async with queue.subscribe("a", everything):
        await queue.append([event := make_event()])
    await queue.retire("a")
    (letter,) = await queue.dead_letters("a", 10)
    assert (letter.event, letter.reason) == (event, "the sink was removed")


async def test_age_expires_only_what_is_settled(queue):
    await queue.enrol("a", "file")
    old, fresh = make_events(3, age=31 * DAY), make_event()
    async with queue.subscribe("a", everything) as subscription:
        await queue.append([*old, fresh])
        sent, dead, _owed, fresh_claim = await claim(subscription, 4)
        await settle(subscription, [sent, fresh_claim])
        await settle(subscription, [dead], "dead")
    await queue.append([unrouted := make_event(age=31 * DAY)])

    assert await trim(queue.database, days=30, megabytes=500) == 0
    assert await found(queue) == [*old[1:], fresh, unrouted]
    totals = await queue.totals()
    assert (totals.events, totals.counters) == (4, {"expired": 1})


async def test_the_size_cap_takes_settled_events_first_and_counts_the_undelivered(queue, path):
    await queue.enrol("a", "file")
    events = make_events(3000, text="x" * 1000)
    async with queue.subscribe("a", everything) as subscription:
        await queue.append(events)
        await settle(subscription, (await claim(subscription, 3000))[1500:])

    assert await trim(queue.database, days=30, megabytes=1) == 0, "a healthy sink may catch up"
    assert await found(queue) == events[:1500]

    await queue.report("a", Problem("down", datetime.now(UTC)))
    dropped = await trim(queue.database, days=30, megabytes=1)
    assert await found(queue) == events[dropped:1500] != []
    assert (await queue.totals()).counters == {"expired": 1500, "overflowed": dropped}
    await queue.database.script("PRAGMA wal_checkpoint(TRUNCATE)")
    assert path.stat().st_size <= 1e6


async def test_a_file_that_cannot_be_opened_starts_no_thread(path, monkeypatch):
    path.mkdir(parents=True)
    monkeypatch.setattr(threading.Thread, "start", lambda thread: pytest.fail("it started one"))
    with pytest.raises(QueueUnavailable, match="unable to open"):
        async with SqliteQueue.open(path):
            pass
