"""Muting a sink on every worker. Redis holds the time, and each worker copies it to its disk."""

from collections.abc import Iterable
from datetime import UTC, datetime

from eventbus.home import Home
from eventbus.queue.interface import Queue

_KEY = "muted-until"


async def set_shared_mute(queue: Queue, sink: str, until: datetime | None) -> None:
    await queue.state(sink).set(_KEY, until)


async def shared_mute(queue: Queue, sink: str) -> datetime | None:
    stored = await queue.state(sink).get(_KEY)
    until = datetime.fromisoformat(stored) if stored else None
    return until if until and until > datetime.now(UTC) else None


async def copy_mutes(home: Home, queue: Queue, sinks: Iterable[str]) -> None:
    from eventbus_sinks.notify.silence import muted_until, set_mute

    for sink in sinks:
        folder, until = home.sink_folder(sink), await shared_mute(queue, sink)
        if until != muted_until(folder, datetime.now(UTC)):
            set_mute(folder, until)
