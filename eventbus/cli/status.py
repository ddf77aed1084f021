"""`eventbus status`: the daemon, the sinks, and whatever needs the user."""

from datetime import UTC, datetime

import anyio
import click

from eventbus.cli.output import ago, json_option, print_json, print_table, wrap
from eventbus.cli.source import open_archive, redis_option
from eventbus.errors import UserError
from eventbus.home import Home
from eventbus.queue.interface import SinkStatus
from eventbus.status import QueueStatus, Status, dismiss_losses, host_status, queue_status
from eventbus.words import duration, size


@click.command()
@click.option("--dismiss", is_flag=True, help="Tell no more of the events lost or refused so far.")
@redis_option
@json_option
@click.pass_obj
def status(home: Home, dismiss: bool, redis: bool, as_json: bool) -> None:
    """Show the daemon, each sink's backlog, and faults."""
    if dismiss:
        anyio.run(_dismiss, home, redis)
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


async def _dismiss(home: Home, redis: bool) -> None:
    async with open_archive(home, redis) as store:
        await dismiss_losses(store)


async def _status(home: Home) -> Status:
    async with open_archive(home, redis=False) as store:
        found = await host_status(home, store)
    if found.forwards:
        try:
            found.redis = await _shared_status(home)
        except UserError as error:
            found.warnings.append(str(error))
    return found


async def _shared_status(home: Home) -> QueueStatus:
    async with open_archive(home, redis=True) as store:
        return await queue_status(store)


def _stored(queue: QueueStatus) -> str:
    return f"{queue.events:,} stored, {size(queue.bytes)}"


def _print_queue(heading: str, queue: QueueStatus) -> None:
    click.echo(heading + "\n")
    columns = ("sink", "type", "state", "waiting", "sent", "dead", "last sent", "problem")
    print_table(
        columns, map(_row, queue.sinks), "No sinks.", whole=True, spare=("type", "last sent")
    )
    if queue.warnings:
        click.echo()
    for warning in queue.warnings:
        text = "\n      ".join(wrap(warning, margin=6))
        click.echo(click.style("Note: ", fg="yellow") + text)


def _row(sink: SinkStatus) -> tuple[object, ...]:
    state, problem, waiting = "ok", "", f"{sink.backlog:,}"
    now = datetime.now(UTC)
    if sink.problem:
        state = "retrying" if sink.problem.retry_at else "broken"
        problem = (
            f"for {duration((now - sink.problem.since).total_seconds())}: {sink.problem.cause}"
        )
    if sink.workers == 0:
        state = "no worker"
    if sink.oldest:
        waiting += f" ({duration((now - sink.oldest).total_seconds())})"
    sent = f"{sink.sent:,}"
    return sink.name, sink.type, state, waiting, sent, sink.dead, ago(sink.last_sent), problem
