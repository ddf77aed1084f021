"""Calling one sink's code, within a time limit and where it can harm no other."""

import inspect
import threading
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import anyio

from eventbus.dispatch.isolation import PrivateLoop, run_on
from eventbus.event import Event
from eventbus.sink import Retry, Sink

#: A thread cannot be killed. Past this many hung ones, the sink is paused until some end.
MAX_HUNG_THREADS = 16
STOP_SECONDS = 2
MAINTAIN_SECONDS = 300


class Runner:
    def __init__(self, build: Callable[[], Sink]) -> None:
        self._build = build
        self.sink = build()
        self.started = False
        self._private: PrivateLoop | None = None
        self._hung_loops: list[threading.Thread] = []
        self._busy_threads: set[int] = set()
        self.takes_batches = type(self.sink).send_batch is not Sink.send_batch

    async def start(self) -> None:
        self._check_threads()
        if self._private is None and not self.sink.cooperative:
            self._private = PrivateLoop(self.sink.name)
        await self._call(max(self.sink.timeout, 30), self.sink.start)
        self.started = True

    async def send(self, batch: Sequence[Event]) -> None:
        sink = self.sink
        limit = sink.timeout + sink.timeout_grace
        if self.takes_batches:
            await self._call(limit, sink.send_batch, batch)
        else:
            for event in batch:
                await self._call(limit, sink.send, event)

    async def maintain(self) -> None:
        await self._call(MAINTAIN_SECONDS, self.sink.maintain)

    async def stop(self) -> None:
        try:
            if self.started:
                await self._call(STOP_SECONDS, self.sink.stop)
        finally:
            self.started = False
            if self._private:
                self._private.close()
                self._private = None

    async def _call(self, limit: float, method: Callable[..., Any], *arguments: object) -> None:
        private = self._private
        with anyio.move_on_after(limit):
            work = self._invoke(method, arguments)
            return await (work if private is None else run_on(private.loop, work))
        if private and not await private.answers(within=1) and private is self._private:
            self._abandon(private)
        raise TimeoutError(f"no result within {limit:g} s")

    async def _invoke(self, method: Callable[..., Any], arguments: tuple[object, ...]) -> None:
        try:
            if inspect.iscoroutinefunction(method):
                await method(*arguments)
                return
            self._check_threads()
            result = await anyio.to_thread.run_sync(
                self._in_thread, method, arguments, abandon_on_cancel=True
            )
            if isinstance(result, Awaitable):  # a decorator hid that it is a coroutine
                await result
        except (SystemExit, KeyboardInterrupt) as error:  # these would end the event loop
            raise RuntimeError(f"the sink raised {error!r}") from None

    def _in_thread(self, method: Callable[..., Any], arguments: tuple[object, ...]) -> object:
        self._busy_threads.add(threading.get_ident())
        try:
            return method(*arguments)
        finally:
            self._busy_threads.discard(threading.get_ident())

    def _abandon(self, blocked: PrivateLoop) -> None:
        """The sink blocks its loop, so a new one takes over on another."""
        blocked.close()
        self._hung_loops.append(blocked.thread)
        self._private, self.started = None, False
        self.sink = self._build()

    def _check_threads(self) -> None:
        self._hung_loops = [thread for thread in self._hung_loops if thread.is_alive()]
        hung = len(self._hung_loops) + len(self._busy_threads) - self.sink.concurrency
        if hung >= MAX_HUNG_THREADS:
            raise Retry("too many of its earlier calls still hang")
