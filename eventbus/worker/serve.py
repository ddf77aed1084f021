"""A worker's life: enrol its sinks, run them, look after the stream, and drain."""

import logging
import re
import signal
from collections.abc import Awaitable, Callable

import anyio
from anyio.abc import TaskStatus

from eventbus.dispatch.bus import build_sink
from eventbus.dispatch.dispatcher import Dispatcher
from eventbus.dispatch.health import patiently
from eventbus.errors import UserError, describe
from eventbus.home import Home
from eventbus.logs import log_to_stderr
from eventbus.plugins import load_sink, secrets_of
from eventbus.privacy.redact import Redactor
from eventbus.queue.interface import QueueUnavailable
from eventbus.queue.redis import RedisQueue
from eventbus.queue.redis.retention import trim
from eventbus.settings import Settings
from eventbus.sink import Sink
from eventbus.worker.monitor import Monitor
from eventbus.worker.mute import copy_mutes
from eventbus.worker.surroundings import WorkerSurroundings

CHECK_SECONDS = 1
TRIM_SECONDS = 10

log = logging.getLogger("eventbus.worker")


class Worker:
    def __init__(self, home: Home, settings: Settings, *, json_logs: bool = False) -> None:
        """A fault in the config ends it here, before it has claimed anything."""
        self._home, self._settings, self._sinks = home, settings, settings.sinks_on("workers")
        if settings.redis.url is None:
            raise UserError(f"a worker needs a url under [redis] in {home.config}")
        if not self._sinks:
            raise UserError(f'no sink in {home.config} has run_on = "workers"')
        self._loaded = [load_sink(name, sink) for name, sink in self._sinks.items()]
        secrets = secrets_of([settings, *(loaded.options for loaded in self._loaded)])
        redactor = Redactor(settings.intake.redact, secrets)
        self._scrubber = settings.intake.scrubber(redactor)
        self.monitor = Monitor(list(self._sinks))
        log_to_stderr(redactor.redact, as_json=json_logs)

    async def run(self, grace: float) -> None:
        """Until SIGTERM or SIGINT. A second signal does not wait for `grace`."""
        async with RedisQueue.open(self._settings.redis) as queue:
            surroundings = WorkerSurroundings(self._home, queue, self._scrubber)
            sinks = [build_sink(loaded, queue, surroundings) for loaded in self._loaded]
            queue.intervals = {sink.name: sink.interval for sink in sinks}
            async with anyio.create_task_group() as life:
                working = anyio.CancelScope()
                await life.start(_stop_on_signal, working, life.cancel_scope)
                async with Dispatcher.open(
                    queue, surroundings, grace=grace, observer=self.monitor.settled
                ) as dispatcher:
                    with working:
                        await self._work(queue, dispatcher, sinks)
                    self.monitor.checked("draining")
                    log.info("drains: sends that are under way get %g s", grace)
                life.cancel_scope.cancel()
        log.info("has stopped")

    async def _work(self, queue: RedisQueue, dispatcher: Dispatcher, sinks: list[Sink]) -> None:
        types = {name: sink.kind for name, sink in self._sinks.items()}
        await patiently(lambda: queue.enrol_all(types), "the worker")

        async def check() -> None:
            self.monitor.paused(queue.reported)
            self.monitor.show(await queue.sinks())
            await copy_mutes(self._home, queue, sinks)

        async def keep_within_limits() -> None:
            await queue.restore()
            await trim(queue.server, **self._settings.retention.model_dump())
            for warning in (await queue.totals()).warnings:
                if (topic := re.sub(r"\d.*", "", warning)) not in warned:  # its figures change
                    warned.add(topic)
                    log.warning("%s", warning)

        warned: set[str] = set()
        await patiently(check, "the worker")  # a mute is in force before the first alert
        await dispatcher.apply(self._sinks)
        log.info("runs %s", ", ".join(self._sinks))
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(_repeat, "trimming", keep_within_limits, TRIM_SECONDS)
            await _repeat("the health check", check, CHECK_SECONDS, self.monitor.checked)


async def _repeat(
    what: str,
    action: Callable[[], Awaitable[None]],
    seconds: float,
    done: Callable[[str], None] = lambda fault: None,
) -> None:
    """A fault is logged once, and so is its end."""
    logged = ""
    while True:
        fault = ""
        try:
            await action()
        except (QueueUnavailable, OSError) as error:
            fault = describe(error)
        if fault and fault != logged:
            log.warning("%s fails: %s", what, fault)
        elif logged and not fault:
            log.info("%s works again", what)
        done(logged := fault)
        await anyio.sleep(seconds)


async def _stop_on_signal(*scopes: anyio.CancelScope, task_status: TaskStatus[None]) -> None:
    """Each signal cancels the next of `scopes`."""
    with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
        task_status.started()
        for scope in scopes:
            await anext(signals)
            scope.cancel()
