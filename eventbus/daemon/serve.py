"""Opening all that the daemon works with."""

import logging
import os
import signal
from contextlib import suppress

import anyio
from anyio.abc import TaskStatus

from eventbus.daemon.doorbell import Doorbell
from eventbus.daemon.loop import Loop, Reason
from eventbus.daemon.surroundings import HostSurroundings
from eventbus.daemon.upkeep import set_damaged_database_aside
from eventbus.dispatch.dispatcher import Dispatcher
from eventbus.errors import UserError, describe
from eventbus.home import Home
from eventbus.hook.launch import LOCK_DESCRIPTOR
from eventbus.hook.shim import STOP
from eventbus.logs import log_to_stderr
from eventbus.queue.interface import QueueUnavailable
from eventbus.queue.sqlite import DatabaseDamaged, SqliteQueue
from eventbus.queue.sqlite.salvage import salvage

log = logging.getLogger("eventbus.daemon")


async def serve(home: Home, doorbell: Doorbell, foreground: bool) -> Reason:
    host = HostSurroundings(home)
    log_to_stderr(host.redact)
    reason: Reason | None = None
    fault, set_aside = "", False
    while reason is None:
        try:
            if set_aside:
                async with SqliteQueue.open(home.database) as queue:
                    await salvage(home.damaged, queue)
                set_aside = False
            reason = await _serve(home, host, doorbell, foreground)
        except* DatabaseDamaged as errors:
            set_damaged_database_aside(home, describe(errors))
            set_aside = True
        except* QueueUnavailable as errors:  # if it left, nothing would notice the disk clear
            if describe(errors) != fault:
                fault = describe(errors)
                log.warning("events wait in the inbox: %s", fault)
            await anyio.sleep(0.5)
            reason = "stopped" if STOP in doorbell.signals() else None
        except* Exception as errors:
            expected = errors.split(UserError)[1] is None
            log.critical("cannot go on: %s", describe(errors), exc_info=not expected)
            _write_lock(b"starting")
            os._exit(1)
    log.info("leaves: %s", reason)
    return reason


async def _serve(
    home: Home, host: HostSurroundings, doorbell: Doorbell, foreground: bool
) -> Reason:
    async with (
        SqliteQueue.open(home.database) as queue,
        Dispatcher.open(queue, host) as dispatcher,
        anyio.create_task_group() as tasks,
    ):
        loop = Loop(home, queue, dispatcher, host, doorbell)
        await tasks.start(_stop_on_signal, loop)
        _write_lock(str(os.getpid()).encode())
        log.info("runs as process %d", os.getpid())
        reason = await loop.run(may_idle=not foreground)
        tasks.cancel_scope.cancel()
    return reason


async def _stop_on_signal(loop: Loop, *, task_status: TaskStatus[None]) -> None:
    with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
        task_status.started()
        async for _ in signals:
            loop.stop()


def _write_lock(text: bytes) -> None:
    """While the lock file says "starting", hooks hold off a storm of starts."""
    with suppress(OSError):
        os.pwrite(LOCK_DESCRIPTOR, text, 0)
        os.ftruncate(LOCK_DESCRIPTOR, len(text))
