"""Do the sinks load, and do their events go out?"""

from collections.abc import Callable, Iterator
from contextlib import AbstractAsyncContextManager
from datetime import UTC, datetime
from functools import partial

import anyio

from eventbus.dispatch.isolation import run_in_thread
from eventbus.errors import UserError, describe
from eventbus.home import Home
from eventbus.plugins import load_sink
from eventbus.queue.config_record import recall_record
from eventbus.queue.interface import QueueUnavailable, SinkStatus, Store
from eventbus.settings import Settings
from eventbus.setup.doctor.finding import Finding
from eventbus.status import LOSSES, new_losses
from eventbus.words import count, duration, size

IMPORT_SECONDS = 15
OpenArchive = Callable[[Home, bool], AbstractAsyncContextManager[Store]]


async def check_sinks(home: Home, settings: Settings) -> list[Finding]:
    """Only the host's: a worker's sinks may need packages and secrets that are not here."""
    faults, sinks = [], settings.sinks_on("host")
    for name, sink in sinks.items():
        try:
            with anyio.move_on_after(IMPORT_SECONDS) as importing:
                await run_in_thread(partial(load_sink, name, sink))
            if importing.cancelled_caught:
                raise UserError(f"sinks.{name}: its import did not end in {IMPORT_SECONDS} s")
        except Exception as error:  # it runs the sink's validators
            fix = f"Mend it in {home.config}. The sink's events wait meanwhile."
            faults.append(Finding("config", "fault", describe(error), fix))
    if settings.redis.url is None and (stranded := settings.sinks_on("workers")):
        detail = f"no event reaches {', '.join(stranded)}: only Redis leads to workers"
        fix = f"Run `eventbus install --redis URL`, or take run_on out of {home.config}."
        faults.append(Finding("config", "fault", detail, fix))
    return faults or [Finding("config", "ok", f"{home.config}: {', '.join(sinks) or 'no sinks'}")]


async def daemon_faults(home: Home, open_archive: OpenArchive) -> list[Finding]:
    """What only the daemon finds, as it builds each sink and has an environment of its own."""
    async with open_archive(home, False) as store:
        record = await recall_record(store)
    fix = "Mend it. If you have, run `eventbus stop`: the next daemon loads everything anew."
    faults = record.faults if record.stamp == home.config_stamp() else []
    return [Finding("config", "fault", fault, fix) for fault in faults]


async def check_queue(home: Home, open_archive: OpenArchive, *, redis: bool) -> list[Finding]:
    check, option = ("redis", " --redis") if redis else ("queue", "")
    try:
        async with open_archive(home, redis) as archive:
            sinks, totals = await archive.sinks(), await archive.totals()
            losses = await new_losses(archive, totals)
    except (UserError, QueueUnavailable, OSError) as error:
        where = "the server and [redis] url" if redis else home.database
        return [Finding(check, "fault", str(error), f"Check {where}. Events wait meanwhile.")]

    findings = [finding for sink in sinks for finding in _check_sink(sink, check)]
    findings += [Finding(check, "warning", warning) for warning in totals.warnings]
    for name, number in losses.items():  # they are in the past, so they are no fault
        what, fix = LOSSES[name]
        fix = f"{fix.format(home=home)} `eventbus status --dismiss{option}` clears this."
        findings.append(Finding(check, "warning", f"{count(number, 'event')} {what}", fix))
    if not redis and home.damaged.exists():
        detail = "a damaged database was set aside, and a new one begun"
        findings.append(Finding(check, "warning", detail, f"Delete {home.damaged} once seen."))
    stored = f"{count(totals.events, 'event')} stored, {size(totals.bytes)}"
    return findings or [Finding(check, "ok", stored)]


def _check_sink(sink: SinkStatus, check: str) -> Iterator[Finding]:
    name, option = sink.name, " --redis" if check == "redis" else ""
    if sink.problem:
        age = duration((datetime.now(UTC) - sink.problem.since).total_seconds())
        fix = f"Mend that, and its backlog of {count(sink.backlog, 'event')} goes out by itself."
        yield Finding(check, "fault", f"{name} has failed for {age}: {sink.problem.cause}", fix)
    if sink.dead:
        fix = f"See `eventbus dead list --sink {name}{option}`, then `replay` or `discard` them."
        yield Finding(check, "fault", f"{name} has {count(sink.dead, 'dead letter')}", fix)
    if sink.backlog and sink.workers == 0:
        detail = f"{name} has {count(sink.backlog, 'event')} waiting, and no worker"
        fix = f"Start `eventbus worker`. If the sink is gone: `eventbus retire {name} --redis`."
        yield Finding(check, "fault", detail, fix)
