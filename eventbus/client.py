"""Talking to the daemon from another process."""

import os
import time
from collections.abc import Mapping

from eventbus.errors import UserError
from eventbus.home import Home
from eventbus.hook import launch, shim

_POLL_SECONDS = 0.02
_last_time = 0


def submit(home: Home, payload: bytes, *, origin: str = "emit", env: Mapping[str, str] = {}) -> str:
    """Put a payload into the inbox and return its event's id. Call `wake` afterwards."""
    global _last_time
    _last_time = max(time.time_ns() // 1000, _last_time + 1)  # ids keep the order of submission
    event_id = shim.new_id(_last_time)
    stamp = {name.encode(): os.fsencode(value.replace("\0", "")) for name, value in env.items()}
    shim.store(str(home.root), event_id, origin.encode(), payload, stamp)
    return event_id


def wake(home: Home, *, hurry: bool = False) -> None:
    """Have a daemon look at the inbox and the queue. With `hurry`, paused sinks try again now."""
    if not shim.signal_daemon(str(home.root), shim.HURRY if hurry else shim.EVENT):
        launch.start_daemon(str(home.root), str(home.config), insist=hurry)


def is_running(home: Home) -> bool:
    return shim.signal_daemon(str(home.root), shim.LOOK)


def daemon_pid(home: Home) -> int | None:
    """For display only: the daemon is never sent a signal."""
    text = home.lock.read_text() if is_running(home) and home.lock.exists() else ""
    return int(text) if text.isdigit() else None


def stop(home: Home, timeout: float = 15) -> bool:
    """Ask the daemon to leave, and wait until it has. False if there was none."""
    deadline = time.monotonic() + timeout
    found = False
    while home.lock.exists():
        if (lock := launch.take_lock(str(home.root))) is not None:
            os.close(lock)
            break
        if time.monotonic() > deadline:
            pid = home.lock.read_text()
            raise UserError(f"the daemon (process {pid}) does not answer. Is it suspended?")
        found = True
        shim.signal_daemon(str(home.root), shim.STOP)
        time.sleep(_POLL_SECONDS)
    return found


def inbox_size(home: Home, limit: int = 100_000) -> int:
    """How many events wait for intake, counting no further than `limit`."""
    count = 0
    if home.inbox.is_dir():
        with os.scandir(home.inbox) as entries:
            for entry in entries:
                count += not entry.name.startswith(".") and entry.is_file(follow_symlinks=False)
                if count == limit:
                    break
    return count


async def flush(home: Home, timeout: float) -> bool:
    """Wait until all that is owed is delivered. False if `timeout` seconds pass first."""
    import anyio

    from eventbus.queue.config_record import recall_record
    from eventbus.queue.interface import QueueUnavailable
    from eventbus.queue.sqlite import DatabaseDamaged, SqliteQueue

    async def done() -> bool:
        if inbox_size(home, 1):
            return False
        try:
            async with SqliteQueue.open(home.database) as queue:
                head = await queue.head()
                if await queue.owes((await recall_record(queue)).sinks):
                    return False
                # A delivery can raise an event, which passes the inbox before it is owed.
                return not inbox_size(home, 1) and await queue.head() == head
        except (QueueUnavailable, DatabaseDamaged):
            return False

    started = time.monotonic()
    hurry = True
    while not await done():
        waited = time.monotonic() - started
        if hurry or not is_running(home):
            wake(home, hurry=hurry)
        if waited >= timeout:
            return False
        hurry = False
        await anyio.sleep(min(_POLL_SECONDS + waited / 50, 0.25))
    return True
