"""Waking a task."""

import math

import anyio


class Bell:
    """Wakes one task. A ring is kept until that task next waits."""

    def __init__(self) -> None:
        self._event = anyio.Event()

    def ring(self) -> None:
        self._event.set()

    async def wait(self, until: float = math.inf) -> None:
        if until == math.inf:
            await self._event.wait()
        else:
            with anyio.CancelScope(deadline=until):
                await self._event.wait()
        self._event = anyio.Event()
