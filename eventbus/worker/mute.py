"""Muting a channel on every worker. Redis holds the time, and each worker copies it to its disk."""

from collections.abc import Iterable
from datetime import UTC, datetime

from eventbus.home import Home
from eventbus.queue.interface import Queue, Store
from eventbus.sink import Sink
from eventbus_sinks.notify import Notifier
from eventbus_sinks.notify.silence import muted_until, set_mute

#: In a sink's state: a time, which is past if it is not muted. Only channels have it.
_KEY = "muted-until"
_LONG_AGO = datetime.fromtimestamp(0, UTC)


async def shared_channels(store: Store) -> list[str]:
    return [sink.name for sink in await store.sinks() if await store.state(sink.name).get(_KEY)]


async def set_shared_mute(queue: Queue, sink: str, until: datetime | None) -> None:
    await queue.state(sink).set(_KEY, until or _LONG_AGO)


async def shared_mute(queue: Queue, sink: str) -> datetime | None:
    stored = await queue.state(sink).get(_KEY)
    until = datetime.fromisoformat(stored) if stored else _LONG_AGO
    return until if until > datetime.now(UTC) else None


async def copy_mutes(home: Home, queue: Queue, sinks: Iterable[Sink]) -> None:
    for sink in sinks:
        if isinstance(sink, Notifier):
            if await queue.state(sink.name).get(_KEY) is None:
                await set_shared_mute(queue, sink.name, None)
            folder, until = home.sink_folder(sink.name), await shared_mute(queue, sink.name)
            if until != muted_until(folder, datetime.now(UTC)):
                set_mute(folder, until)
