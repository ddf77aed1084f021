"""`eventbus status`: the daemon, the sinks, and whatever needs the user."""

from datetime import UTC, datetime

import anyio
import click
from msgspec import Struct

from eventbus import client
from eventbus.cli.output import ago, json_option, print_json, print_table, printable
from eventbus.cli.source import open_archive, redis_option
from eventbus.daemon.record import recall_record
from eventbus.errors import UserError
from eventbus.home import Home
from eventbus.queue.interface import SinkStatus, Totals
from eventbus.setup.registered import registered_hooks
from eventbus.words import count, duration, size

_LOSSES = {
    "lost": "could not be stored by the hook",
    "oversize": "refused for being over 64 MiB",
    "unreadable": "could not be parsed, and kept aside",
    "overflowed": "dropped undelivered to stay under the size cap",
}


class QueueStatus(Struct, kw_only=True):
    events: int
    bytes: int
    counters: dict[str, int]
    sinks: list[SinkStatus]
    warnings: list[str]


class Status(QueueStatus, kw_only=True):
    running: bool
    pid: int | None
    inbox: int
    home: str
    config: str
    redis: QueueStatus | None = None


@click.command()
@redis_option
@json_option
@click.pass_obj
def status(home: Home, redis: bool, as_json: bool) -> None:
    """Show the daemon, each sink's backlog, and faults."""
    found = anyio.run(_shared_status if redis else _status, home)
    if as_json:
        print_json(found)
        return
    if isinstance(found, Status):
        asleep = "not running; the next event starts it"
        click.echo(f"Daemon  {f'running, process {found.pid}' if found.running else asleep}")
        click.echo(f"Config  {found.config}")
        waiting = f", {found.inbox:,} in the inbox" if found.inbox else ""
        _print_queue(f"Events  {_stored(found)} in {found.home}{waiting}", found)
        if found.redis:
            _print_queue(f"\nRedis   {_stored(found.redis)}", found.redis)
    else:
        _print_queue(f"Redis   {_stored(found)}", found)


async def _status(home: Home) -> Status:
    async with open_archive(home, redis=False) as store:
        sinks, totals = await store.sinks(), await store.totals()
        record = await recall_record(store)
    if record.stamp == home.config_stamp():  # this spares the slow import of the settings
        faults, redis = record.faults, record.redis
    else:
        faults, redis = _check_config(home, sinks)
    if not registered_hooks(home):
        faults.append("no hooks are registered. Run `eventbus install`.")
    if home.damaged.exists():
        faults.append(f"a damaged database was set aside. Delete it once seen: {home.damaged}")
    shared = None
    if redis:
        try:
            shared = await _shared_status(home)
        except UserError as error:
            faults.append(str(error))
    return Status(
        running=client.is_running(home),
        pid=client.daemon_pid(home),
        inbox=client.inbox_size(home),
        home=str(home.root),
        config=str(home.config),
        events=totals.events,
        bytes=totals.bytes,
        counters=totals.counters,
        sinks=sinks,
        warnings=faults + _warnings(totals, sinks),
        redis=shared,
    )


async def _shared_status(home: Home) -> QueueStatus:
    async with open_archive(home, redis=True) as store:
        sinks, totals = await store.sinks(), await store.totals()
    return QueueStatus(
        events=totals.events,
        bytes=totals.bytes,
        counters=totals.counters,
        sinks=sinks,
        warnings=_warnings(totals, sinks),
    )


def _check_config(home: Home, sinks: list[SinkStatus]) -> tuple[list[str], bool]:
    """The faults of a config that no daemon has seen yet. Its new sinks join `sinks`."""
    from eventbus.gate.registration import inactive_rules
    from eventbus.plugins import load_sink
    from eventbus.settings import load_settings

    try:
        settings = load_settings(home)
    except UserError as error:
        return [str(error)], False
    faults = inactive_rules(home, settings)
    known = {sink.name for sink in sinks}
    for name, sink in settings.sinks_on("host").items():
        try:
            load_sink(name, sink)
        except UserError as error:
            faults.append(f"{home.config}: {error}")
        if name not in known:
            sinks.append(SinkStatus(name=name, type=sink.kind))
    return faults, settings.redis.url is not None


def _warnings(totals: Totals, sinks: list[SinkStatus]) -> list[str]:
    warnings = totals.warnings + [
        f"{count(totals.counters[name], 'event')} {what}"
        for name, what in _LOSSES.items()
        if totals.counters.get(name)
    ]
    if any(sink.dead for sink in sinks):
        warnings.append("there are dead letters. See `eventbus dead list`.")
    warnings += [
        f"events wait for {sink.name}, and no worker runs it. Start `eventbus worker`."
        for sink in sinks
        if sink.backlog and sink.workers == 0
    ]
    return warnings


def _stored(queue: QueueStatus) -> str:
    return f"{queue.events:,} stored, {size(queue.bytes)}"


def _print_queue(heading: str, queue: QueueStatus) -> None:
    click.echo(heading + "\n")
    columns = ("sink", "type", "state", "waiting", "sent", "dead", "last sent", "problem")
    print_table(columns, map(_row, queue.sinks), "No sinks.")
    if queue.warnings:
        click.echo()
    for warning in queue.warnings:
        click.echo(click.style("Note: ", fg="yellow") + printable(warning))


def _row(sink: SinkStatus) -> tuple[object, ...]:
    state, problem, waiting = "ok", "", f"{sink.backlog:,}"
    now = datetime.now(UTC)
    if sink.problem:
        state = "retrying" if sink.problem.retry_at else "broken"
        problem = (
            f"for {duration((now - sink.problem.since).total_seconds())}: {sink.problem.cause}"
        )
    if sink.oldest:
        waiting += f" ({duration((now - sink.oldest).total_seconds())})"
    sent = f"{sink.sent:,}"
    return sink.name, sink.type, state, waiting, sent, sink.dead, ago(sink.last_sent), problem
