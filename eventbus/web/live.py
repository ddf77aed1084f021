"""Server-sent events that tell a page when to look again. They carry no data of their own."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, nullcontext, suppress

import anyio
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from eventbus.approvals.channel import waiting_ids, watching
from eventbus.queue.interface import QueueUnavailable
from eventbus.queue.query import Query
from eventbus.web.site import Site

#: A sink's backlog and health change with no event, so there is a signal at least this often.
QUIET_SECONDS = 3
_LOOK_SECONDS = 0.05
_GATHER_SECONDS = 0.01


class Signals(StreamingResponse):
    """One signal for any number of new events, or when a permission request comes or goes."""

    def __init__(self, site: Site, closing: Callable[[], bool]) -> None:
        super().__init__(
            self._signals(), media_type="text/event-stream", headers={"X-Accel-Buffering": "no"}
        )
        self._site, self._closing = site, closing
        self._changed = asyncio.Event()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with nullcontext() if self._site.team else watching(self._site.home):
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._follow)
                tasks.start_soon(self._watch)
                await super().__call__(scope, receive, send)
                tasks.cancel_scope.cancel()

    async def _signals(self) -> AsyncIterator[bytes]:
        while not self._closing():
            await anyio.sleep(_GATHER_SECONDS)
            self._changed.clear()
            yield b"data: look\n\n"
            with anyio.move_on_after(QUIET_SECONDS):
                await self._changed.wait()

    async def _follow(self) -> None:
        while True:
            with suppress(QueueUnavailable):  # the page learns of it when it looks
                async with aclosing(self._site.archive.follow(Query())) as events:
                    async for _ in events:
                        self._changed.set()
            await anyio.sleep(1)

    async def _watch(self) -> None:
        before = None
        while True:
            waiting = None if self._site.team else waiting_ids(self._site.home)
            if waiting != before or self._closing():
                self._changed.set()
            before = waiting
            await anyio.sleep(_LOOK_SECONDS)
