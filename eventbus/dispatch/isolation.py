"""Threads that may hang without holding up the bus or its exit."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

import anyio

T = TypeVar("T")


async def run_on(loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, T]) -> T:
    """Await `work` on `loop`, from any loop. Cancelling the wait cancels the work."""
    if loop is asyncio.get_running_loop():
        return await work
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))


async def run_in_thread(function: Callable[[], T]) -> T:
    """Cancelling the wait abandons the thread."""
    future = Future[T]()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(function())
            except Exception as error:
                future.set_exception(error)
            except BaseException as error:
                future.set_exception(RuntimeError(f"it raised {error!r}"))

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)


class PrivateLoop:
    """An event loop on a thread of its own, for a sink that might block it."""

    def __init__(self, name: str) -> None:
        self.loop = asyncio.new_event_loop()
        self.thread = threading.Thread(target=self._run, name=f"sink {name}", daemon=True)
        self.thread.start()

    async def answers(self, within: float) -> bool:
        with anyio.move_on_after(within):
            await run_on(self.loop, asyncio.sleep(0))
            return True
        return False

    def close(self) -> None:
        self.loop.call_soon_threadsafe(self.loop.stop)

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self.loop) as runner:  # it cancels what is left
            runner.get_loop().run_forever()
