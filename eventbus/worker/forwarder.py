"""The sink that sends a host's events on to Redis. An outage there is just a retry here."""

from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack

from eventbus.event import Event
from eventbus.privacy.outbound import metadata_only, without_output
from eventbus.queue.interface import QueueUnavailable
from eventbus.queue.redis import RedisQueue
from eventbus.settings.redis import Detail, RedisConnection, RedisSettings
from eventbus.sink import Retry, Sink

_VIEWS: dict[Detail, Callable[[Event], Event]] = {
    "metadata": metadata_only,
    "default": without_output,
    "full": lambda event: event,
}


def outbound(settings: RedisSettings) -> Callable[[Event], Event | None]:
    """A function that gives an event as it may leave this machine, or None if it may not."""
    refusal, view = settings.compile(), _VIEWS[settings.detail]
    return lambda event: view(event) if refusal(event) is None else None


class Forwarder(Sink):
    class Options(RedisConnection):
        detail: Detail

    options: Options
    batch_size = 500
    timeout = 600  # each call to Redis has a limit of its own
    tool_output = True  # `detail` decides
    host_only = takes_nested = cooperative = True

    async def start(self) -> None:
        self._opened = AsyncExitStack()
        self._queue = await self._opened.enter_async_context(RedisQueue.open(self.options))

    async def stop(self) -> None:
        await self._opened.aclose()

    async def send_batch(self, events: Sequence[Event]) -> None:
        view = _VIEWS[self.options.detail]
        try:
            await self._queue.append([view(event) for event in events])
        except QueueUnavailable as error:
            raise Retry(str(error)) from None
