"""The daemon at work: sleep until woken, take the inbox in, leave when idle."""

import logging
import math
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

import anyio
from anyio.abc import TaskGroup

import eventbus
from eventbus.bell import Bell
from eventbus.daemon import upkeep
from eventbus.daemon.configuration import Configuration
from eventbus.daemon.doorbell import Doorbell
from eventbus.daemon.surroundings import HostSurroundings
from eventbus.dispatch.dispatcher import Dispatcher
from eventbus.errors import describe
from eventbus.home import Home
from eventbus.hook import shim
from eventbus.intake import Intake
from eventbus.queue.interface import QueueUnavailable
from eventbus.queue.sqlite import DatabaseDamaged, SqliteQueue

Reason = Literal["stopped", "idle", "upgraded", "database removed"]

DEATH_WATCH_SECONDS = 5
TROUBLE_SECONDS = 60
UPKEEP_SECONDS = 3600
#: Retention also runs each time this share of the size cap has been written.
TRIM_SHARE = 0.02

log = logging.getLogger("eventbus.daemon")


def _identity(path: str | os.PathLike[str]) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns


_PACKAGE_AT_START = _identity(eventbus.__file__)


class Loop:
    def __init__(
        self,
        home: Home,
        queue: SqliteQueue,
        dispatcher: Dispatcher,
        host: HostSurroundings,
        doorbell: Doorbell,
    ) -> None:
        self._home, self._queue, self._dispatcher = home, queue, dispatcher
        self._doorbell = doorbell
        self._config = Configuration(home, queue, dispatcher, host)
        self._intake = Intake(home, queue, self._config.scrubber())
        self._database_inode = os.stat(home.database).st_ino
        self._work, self._upkeep = Bell(), Bell()
        self._stopped = False
        self._lost = self._trimmed_at_bytes = 0
        self._last_event = self._last_load = anyio.current_time()
        self._next_death_watch = 0.0

    def stop(self) -> None:
        self._stopped = True
        self._work.ring()

    async def run(self, *, may_idle: bool) -> Reason:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._listen)
            tasks.start_soon(self._keep_up)
            fault = ""
            while not (reason := self._reason_to_leave()):
                try:
                    if await self._step(tasks):
                        continue
                    wake_at = await self._next_wake(may_idle)
                    fault = ""
                except (QueueUnavailable, OSError) as error:
                    if describe(error) != fault:
                        fault = describe(error)
                        log.warning("events wait in the inbox: %s", fault)
                    wake_at = anyio.current_time() + 0.5
                if wake_at is None:
                    break
                await self._work.wait(wake_at)
            tasks.cancel_scope.cancel()
        return reason or "idle"

    def _reason_to_leave(self) -> Reason | None:
        home = self._home
        if self._stopped:
            return "stopped"
        if (_identity(home.database) or (0, 0))[0] != self._database_inode:
            return "database removed"  # what it committed now would go to a deleted file
        if os.access(home.damage_mark, os.F_OK):
            raise DatabaseDamaged(f"{home.database} is damaged, as a command found")
        return "upgraded" if _identity(eventbus.__file__) != _PACKAGE_AT_START else None

    async def _step(self, tasks: TaskGroup) -> bool:
        """Take in one batch. False if the inbox was empty."""
        await anyio.lowlevel.checkpoint()
        now = anyio.current_time()
        # A secret file or a package may have been mended, which the config's stamp does not show.
        overdue = self._dispatcher.troubled and now >= self._last_load + TROUBLE_SECONDS
        if self._config.changed or overdue:
            await self._config.load(patience=1 if self._waiting_hooks() else 5)
            self._intake.scrubber = self._config.scrubber()
            self._last_load = now
            self._upkeep.ring()
        if lost := self._lost:
            await self._queue.commit([], [], {"lost": lost})
            self._lost -= lost
        if not (taken := await self._intake.take_batch()):
            return False
        self._last_event = now
        self._next_death_watch = min(self._next_death_watch, now + DEATH_WATCH_SECONDS)
        if waiting := self._waiting_hooks().intersection(taken):
            tasks.start_soon(self._release_when_prepared, list(waiting), await self._queue.head())
        unchecked = self._queue.bytes_written - self._trimmed_at_bytes
        if unchecked > self._config.settings.retention.megabytes * 1e6 * TRIM_SHARE:
            self._trimmed_at_bytes = self._queue.bytes_written
            self._upkeep.ring()
        return True

    async def _next_wake(self, may_idle: bool) -> float | None:
        """When to look again if nobody rings, or None if it is time to leave."""
        now, settings = anyio.current_time(), self._config.settings
        if now >= self._next_death_watch:
            watching = await self._intake.close_dead_sessions()
            self._next_death_watch = now + DEATH_WATCH_SECONDS if watching else math.inf
        idle_at = self._last_event + settings.daemon.idle if may_idle else math.inf
        if now >= idle_at and self._next_death_watch == math.inf:
            if not await self._queue.owes(list(settings.sinks_on("host"))):
                return None
            idle_at = now + min(settings.daemon.idle, TROUBLE_SECONDS)
        trouble_at = now + TROUBLE_SECONDS if self._dispatcher.troubled else math.inf
        return min(self._next_death_watch, trouble_at, idle_at if idle_at > now else math.inf)

    async def _listen(self) -> None:
        while True:
            await anyio.wait_readable(self._doorbell.descriptor)
            signals = self._doorbell.signals()
            self._lost += signals.count(shim.LOST)
            if shim.STOP in signals:
                self.stop()
            if shim.HURRY in signals:
                self._last_load = -math.inf
                self._queue.look_again()
                self._dispatcher.hurry()
            if signals.strip(shim.LOOK):
                self._work.ring()

    async def _keep_up(self) -> None:
        await self._upkeep.wait()  # until the config is in force
        next_expiry = 0.0
        while True:
            settings = self._config.settings
            try:
                await upkeep.tell_of_lasting_problems(self._home, self._queue)
                await upkeep.keep_within_limits(self._home, self._queue, settings)
                if anyio.current_time() >= next_expiry:
                    next_expiry = anyio.current_time() + UPKEEP_SECONDS
                    await upkeep.expire_files(self._home, settings)
            except (QueueUnavailable, OSError) as error:
                log.warning("upkeep is put off: %s", describe(error))
            await self._upkeep.wait(anyio.current_time() + UPKEEP_SECONDS)

    def _waiting_hooks(self) -> set[str]:
        with suppress(FileNotFoundError):
            return set(os.listdir(self._home.waits))
        return set()

    async def _release_when_prepared(self, event_ids: Sequence[str], through: int) -> None:
        """Let a SessionStart hook go on once the sinks have left their notes for it."""
        with anyio.move_on_after(2), suppress(QueueUnavailable):
            while await self._queue.owes(self._dispatcher.preparing, through):
                await anyio.sleep(0.003)
        for event_id in event_ids:
            with suppress(OSError):
                (self._home.waits / event_id).unlink()
