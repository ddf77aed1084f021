"""`eventbus worker` and `retire`."""

import logging
import os
import sys
from contextlib import ExitStack

import anyio
import click

from eventbus.cli.source import check_sink, open_archive, redis_option
from eventbus.errors import UserError
from eventbus.home import Home
from eventbus.queue.interface import SinkStatus, Store
from eventbus.words import count


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    help="Serve /healthz and /metrics on this port. 0 takes any free one.",
)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address for --port.")
@click.option("--json-logs", is_flag=True, help="Log a JSON object on each line.")
@click.option(
    "--grace",
    type=click.IntRange(0, 86_400),
    default=25,
    metavar="SECONDS",
    show_default=True,
    help="How long sends that are under way get after SIGTERM.",
)
@click.pass_obj
def worker(home: Home, port: int | None, host: str, json_logs: bool, grace: int) -> None:
    """Deliver events from Redis, with any other workers.

    It runs the sinks that have run_on = "workers". It reads the config once, at its start.
    """
    from eventbus.process import tune_interpreter
    from eventbus.settings import load_settings
    from eventbus.worker.monitor import serving
    from eventbus.worker.serve import Worker

    os.environ["EVENTBUS_NESTED"] = "1"  # marks the hooks of any `claude` that a sink starts
    process = Worker(home, load_settings(home), json_logs=json_logs)
    home.create()
    tune_interpreter()
    with ExitStack() as stack:
        if port is not None:
            port = stack.enter_context(serving(process.monitor, host, port))
            logging.getLogger("eventbus.worker").info(
                "serves /healthz and /metrics on port %d", port
            )
        anyio.run(process.run, grace)
    sys.stdout.flush()
    os._exit(0)  # a sink's hung thread must not keep the process


@click.command()
@click.argument("sink")
@redis_option
@click.option("--force", is_flag=True, help="On Redis, give up its backlog and dead letters.")
@click.pass_obj
def retire(home: Home, sink: str, redis: bool, force: bool) -> None:
    """Forget a sink that is gone, so it holds nothing back.

    Workers never do this by themselves, since another worker may have the sink. The daemon does,
    unless variables defined the sink.
    """

    async def run() -> SinkStatus:
        async with open_archive(home, redis) as store:
            await check_sink(store, sink)
            status = next(one for one in await store.sinks() if one.name == sink)
            if redis:
                _check_unused(status, force)
            else:
                await _forget_on_host(home, store, sink)
            await store.retire(sink)
            return status

    status = anyio.run(run)
    gave_up = f", and gave up {_owed(status)}" if redis and _owed(status) else ""
    click.echo(f"Retired {sink}{gave_up}.")


def _owed(sink: SinkStatus) -> str:
    amounts = {"waiting event": sink.backlog, "dead letter": sink.dead}
    return " and ".join(count(number, noun) for noun, number in amounts.items() if number)


def _check_unused(sink: SinkStatus, force: bool) -> None:
    if sink.workers:
        raise UserError(
            f"'{sink.name}' still runs on {count(sink.workers, 'worker')}."
            " Take it out of their config, and restart them."
        )
    if _owed(sink) and not force:
        raise UserError(f"'{sink.name}' has {_owed(sink)}. To give them up, add --force.")


async def _forget_on_host(home: Home, store: Store, sink: str) -> None:
    from eventbus import client
    from eventbus.queue.config_record import recall_record, remember_record
    from eventbus.settings import load_settings

    if sink in load_settings(home).sinks_on("host"):
        raise UserError(f"'{sink}' is still configured. Take it out of the config or variables.")
    record = await recall_record(store)
    if sink in record.sinks and client.is_running(home):
        raise UserError(f"the daemon still runs '{sink}'. End it first with `eventbus stop`.")
    record.sinks = [name for name in record.sinks if name != sink]
    record.from_env = [name for name in record.from_env if name != sink]
    await remember_record(store, record)
