"""Keeping one lane running for each configured sink."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import Self

import anyio
from anyio.abc import TaskGroup

from eventbus.dispatch.bus import Surroundings, build_sink
from eventbus.dispatch.health import Timing
from eventbus.dispatch.isolation import run_in_thread
from eventbus.dispatch.lane import Lane
from eventbus.dispatch.runner import Runner
from eventbus.errors import UserError, describe
from eventbus.plugins import LoadedSink, load_sink, secrets_of
from eventbus.queue.interface import Problem, Queue, QueueUnavailable, SubscriptionLost, Verdict
from eventbus.settings import SinkSettings

Observer = Callable[[str, Sequence[Verdict]], None]
log = logging.getLogger("eventbus.dispatch")


@dataclass
class _Running:
    loaded: LoadedSink
    lane: Lane
    closing: bool = False
    ended: anyio.Event = field(default_factory=anyio.Event)


class Dispatcher:
    def __init__(
        self,
        queue: Queue,
        surroundings: Surroundings,
        tasks: TaskGroup,
        timing: Timing,
        observer: Observer,
    ) -> None:
        self._queue, self._surroundings, self._tasks = queue, surroundings, tasks
        self._timing, self._observer = timing, observer
        self._running: dict[str, _Running] = {}
        self._wanted: Mapping[str, SinkSettings] = {}
        self._loading: set[str] = set()
        # Events that may kill the process are sent one at a time, across all lanes.
        self._suspects_turn = anyio.Lock()
        #: Why a sink's config is not in force. Its last good one still is, if it had one.
        self.faults: dict[str, str] = {}
        #: Every secret that a sink was given, for the redactor.
        self.secrets: set[str] = set()
        #: Called when a sink's secrets have joined those, before it sends anything.
        self.on_secrets: Callable[[], None] = lambda: None

    @classmethod
    @asynccontextmanager
    async def open(
        cls,
        queue: Queue,
        surroundings: Surroundings,
        *,
        grace: float = 2,
        timing: Timing = Timing(),  # noqa: B008 (it is frozen)
        observer: Observer = lambda sink, verdicts: None,
    ) -> AsyncIterator[Self]:
        """On leaving, sends that are under way get `grace` seconds. The rest stays owed."""
        async with anyio.create_task_group() as tasks:
            dispatcher = cls(queue, surroundings, tasks, timing, observer)
            yield dispatcher
            dispatcher._wanted = {}
            await dispatcher._close(list(dispatcher._running), grace)
            tasks.cancel_scope.cancel()

    @property
    def troubled(self) -> bool:
        lanes = [running.lane for running in self._running.values()]
        return bool(self.faults) or any(lane.health.problem for lane in lanes)

    @property
    def preparing(self) -> list[str]:
        """The sinks that a resumed or compacted session waits for."""
        return [name for name, one in self._running.items() if one.loaded.cls.prepares_session]

    async def apply(self, sinks: Mapping[str, SinkSettings], patience: float = 5) -> None:
        """Run these enrolled sinks and no others. A lane whose sink is unchanged runs on.

        A sink that takes longer than `patience` to import joins in whenever it is ready.
        """
        self._wanted = sinks
        self.faults = {name: fault for name, fault in self.faults.items() if name in sinks}
        await self._close([name for name in self._running if name not in sinks])
        for name in [name for name in sinks if name not in self._loading]:
            self._loading.add(name)
            with anyio.move_on_after(patience) as waiting:
                self._tasks.start_soon(self._update, name, loaded := anyio.Event())
                await loaded.wait()
            if waiting.cancelled_caught:
                await self._note_fault(name, f"sinks.{name}: it has not finished loading")

    def hurry(self) -> None:
        for running in self._running.values():
            running.lane.hurry()

    async def _update(self, name: str, done: anyio.Event) -> None:
        settings = None
        while name in self._wanted and settings is not self._wanted[name]:
            settings = self._wanted[name]
            try:
                loaded = await run_in_thread(partial(load_sink, name, settings))
                if new := set(secrets_of(loaded.options)) - self.secrets:
                    self.secrets |= new
                    self.on_secrets()
                if name not in self._running or self._running[name].loaded != loaded:
                    await self._replace(loaded)
            except Exception as error:
                await self._note_fault(name, self._surroundings.redact(describe(error)))
            else:
                self.faults.pop(name, None)
        self._loading.remove(name)
        done.set()

    async def _replace(self, loaded: LoadedSink) -> None:
        running = _Running(loaded, await self._new_lane(loaded))
        await self._close([loaded.name])
        if loaded.name in self._wanted:
            self._running[loaded.name] = running
            self._tasks.start_soon(self._keep_running, running)

    async def _new_lane(self, loaded: LoadedSink) -> Lane:
        loop = asyncio.get_running_loop()
        build = partial(build_sink, loaded, self._queue, self._surroundings, loop)
        return Lane(
            await run_in_thread(partial(Runner, build)),  # the sink's `__init__` may hang
            self._queue,
            timing=self._timing,
            suspects_turn=self._suspects_turn,
            settled=partial(self._observer, loaded.name),
        )

    async def _keep_running(self, running: _Running) -> None:
        used = False
        while not running.closing:
            try:
                if used:  # a lane runs once
                    running.lane = await self._new_lane(running.loaded)
                used = True
                if not running.closing:
                    await running.lane.run()
            except* (QueueUnavailable, SubscriptionLost) as errors:
                log.warning("%s subscribes again: %s", running.loaded.name, describe(errors))
                await anyio.sleep(self._timing.first_pause)
            except* UserError:  # a damaged database is no one sink's fault
                raise
            except* Exception as errors:
                await self._give_up(running, errors)
        running.ended.set()

    async def _give_up(self, running: _Running, error: Exception) -> None:
        """Its sink broke the contract, as with a `plan` that gives no Plan. Its events wait."""
        name, running.closing = running.loaded.name, True
        log.error("%s has broken down", name, exc_info=error)
        if self._running.get(name) is running:
            del self._running[name]
            cause = f"sinks.{name}: the bus cannot run it: {describe(error)}"
            await self._note_fault(name, self._surroundings.redact(cause))

    async def _close(self, names: Sequence[str], grace: float = 2) -> None:
        closing = [self._running.pop(name) for name in names if name in self._running]
        for running in closing:
            running.closing = True
            running.lane.close(grace)
        for running in closing:
            await running.ended.wait()

    async def _note_fault(self, name: str, cause: str) -> None:
        if self.faults.get(name) != cause:
            log.error("%s", cause)
        self.faults[name] = cause
        if name not in self._running:
            with suppress(QueueUnavailable):
                await self._queue.report(name, Problem(cause, datetime.now(UTC)))
