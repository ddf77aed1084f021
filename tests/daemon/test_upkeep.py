import os
from datetime import UTC, datetime, timedelta

from eventbus.daemon import upkeep
from eventbus.notes import expire_notes, leave_note
from eventbus.queue.interface import Problem
from eventbus.queue.sqlite import SqliteQueue
from eventbus.settings import Settings


def notes(home):
    return sorted(path.read_text() for path in home.notes.glob("*/*"))


async def test_the_user_is_told_once_of_each_lasting_outage(bus):
    home, now = bus.home, datetime.now(UTC)
    async with SqliteQueue.open(home.database) as queue:
        for name, age in (("team", timedelta(days=2)), ("brief", timedelta(minutes=2))):
            await queue.enrol(name, "slack")
            await queue.report(name, Problem("HTTP 404", now - age, now))
        await upkeep.tell_of_lasting_problems(home, queue)
        assert notes(home) == ["eventbus: 'team' has failed for 2d: HTTP 404. Its events are kept."]

        next(home.notes.glob("*/*")).unlink()  # a session start has shown it
        await upkeep.tell_of_lasting_problems(home, queue)
        assert notes(home) == []

        for problem in (None, Problem("HTTP 500", now - timedelta(hours=2), now)):
            await queue.report("team", problem)
            await upkeep.tell_of_lasting_problems(home, queue)
        assert "HTTP 500" in notes(home)[0]


async def test_the_log_is_bounded(bus):
    async with SqliteQueue.open(bus.home.database) as queue:
        bus.home.log.write_bytes(b"x" * (upkeep.MAX_LOG_BYTES + 1))
        await upkeep.keep_within_limits(bus.home, queue, Settings())
    assert bus.home.log.stat().st_size == 0
    assert bus.home.log.with_suffix(".log.1").stat().st_size == upkeep.MAX_LOG_BYTES + 1


def test_notes_are_replaced_fitted_and_expired(bus):
    leave_note(bus.home, "../s1", "sink", "key", "first")
    leave_note(bus.home, "../s1", "sink", "key", "a" + "😀" * 6000)
    assert notes(bus.home) == ["a" + "😀" * 4999]
    os.utime(next(bus.home.notes.glob("*/*")), (0, 0))
    leave_note(bus.home, "../s1", "sink", "other", "fresh")
    expire_notes(bus.home)
    assert notes(bus.home) == ["fresh"]
