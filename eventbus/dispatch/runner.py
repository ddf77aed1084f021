"""Calling one sink's code, within a time limit and where it can harm no other."""

import asyncio
import errno
import inspect
import threading
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any

import anyio

from eventbus.dispatch.isolation import PrivateLoop, run_in_thread, run_on
from eventbus.errors import describe
from eventbus.event import Event
from eventbus.sink import Retry, Sink

#: A thread cannot be killed. Past this many hung ones, the sink is paused until some end.
MAX_HUNG_THREADS = 16
RUN_SECONDS = 0.005
STOP_SECONDS = 2
MAINTAIN_SECONDS = 300


class Runner:
    def __init__(self, build: Callable[[], Sink]) -> None:
        self._build = build
        self.sink = build()
        self.started = self._replace_sink = False
        self._private: PrivateLoop | None = None
        self._hung_loops: list[threading.Thread] = []
        self._busy_threads: set[int] = set()
        self.takes_batches = type(self.sink).send_batch is not Sink.send_batch

    async def start(self) -> None:
        self._check_threads()
        if self._replace_sink:
            self.sink, self._replace_sink = await run_in_thread(self._build), False
        if self._private is None and not self.sink.cooperative:
            self._private = PrivateLoop(self.sink.name)
        await self._call(max(self.sink.timeout, 30), self.sink.start)
        self.started = True

    async def send(self, batch: Sequence[Event], sent: list[Event] | None = None) -> None:
        """Each event that has gone joins `sent`, also if a later one fails.

        Events that go one by one share a timer and a trip to the sink's thread. So that each has
        its full time, those that have not begun within `RUN_SECONDS` are left for another call.
        """
        sink, sent = self.sink, [] if sent is None else sent
        limit = sink.timeout + sink.timeout_grace
        if self.takes_batches:
            await self._call(limit, sink.send_batch, batch)
            sent += batch
        elif inspect.iscoroutinefunction(sink.send):
            await self._call(limit, _send_each, sink.send, _for_a_moment(batch, sent))
        else:
            await self._call(limit, _send_each_in_thread, sink.send, _for_a_moment(batch, sent))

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
        with anyio.move_on_after(limit + RUN_SECONDS):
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
            await anyio.to_thread.run_sync(
                self._in_thread, method, arguments, abandon_on_cancel=True
            )
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):  # no fault of the event's
                raise Retry(describe(error)) from None
            raise
        except BaseException as error:
            task = asyncio.current_task()
            if isinstance(error, Exception) or (task and task.cancelling()):
                raise
            # An exit would end the event loop, and a stray cancellation the lane.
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
        self._private, self.started, self._replace_sink = None, False, True

    def _check_threads(self) -> None:
        self._hung_loops = [thread for thread in self._hung_loops if thread.is_alive()]
        hung = len(self._hung_loops) + len(self._busy_threads) - self.sink.concurrency
        if hung >= MAX_HUNG_THREADS:
            raise Retry("too many of its earlier calls still hang")


def _for_a_moment(batch: Sequence[Event], sent: list[Event]) -> Iterator[Event]:
    until = time.monotonic() + RUN_SECONDS
    for event in batch:
        yield event
        sent.append(event)
        if time.monotonic() > until:
            return


async def _send_each(send: Callable[[Event], Awaitable[None]], events: Iterator[Event]) -> None:
    for event in events:
        await send(event)


def _send_each_in_thread(send: Callable[[Event], object], events: Iterator[Event]) -> None:
    for event in events:
        if isinstance(result := send(event), Awaitable):  # a decorator hid that it is a coroutine
            anyio.from_thread.run(_await, result)


async def _await(result: Awaitable[object]) -> None:
    await result
