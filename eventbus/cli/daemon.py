"""`eventbus daemon`, `stop` and `flush`."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress

import anyio
import click

from eventbus import client
from eventbus.cli.output import progress
from eventbus.cli.source import open_archive
from eventbus.errors import UserError
from eventbus.home import Home
from eventbus.hook.launch import DAEMON_COMMAND, LOCK_DESCRIPTOR, take_lock
from eventbus.words import count


@click.command()
@click.pass_obj
def daemon(home: Home) -> None:
    """Run the daemon in the foreground.

    This is for service managers and for watching its log. Hooks start one by themselves.
    """
    home.create()
    if (lock := take_lock(str(home.root))) is None:
        raise UserError(f"a daemon already runs for {home.root}. `eventbus stop` ends it.")
    os.dup2(lock, LOCK_DESCRIPTOR)
    os.set_inheritable(LOCK_DESCRIPTOR, True)
    os.environ.update(EVENTBUS_HOME=str(home.root), EVENTBUS_CONFIG=str(home.config))
    os.chdir("/")
    os.execv(DAEMON_COMMAND[0], [*DAEMON_COMMAND, "--foreground"])


@click.command()
@click.pass_obj
def stop(home: Home) -> None:
    """Stop the daemon. What it still owes is kept.

    The next hook starts a new one.
    """
    with progress("Stopping the daemon"):
        stopped = client.stop(home)
    click.echo("The daemon has stopped." if stopped else "No daemon is running.")


@click.command()
@click.option(
    "--timeout", type=click.FloatRange(0), default=60, metavar="SECONDS", show_default=True
)
@click.pass_obj
def flush(home: Home, timeout: float) -> None:
    """Wait until all that is owed is delivered.

    Paused sinks try again at once. The exit status is 1 if the timeout passes first.
    """

    async def show_what_is_left(report: Callable[[str], None]) -> None:
        while True:
            await anyio.sleep(1)
            with suppress(UserError):
                report(f"Delivering\n{await _owed(home)}")

    async def wait(report: Callable[[str], None]) -> bool:
        async with anyio.create_task_group() as tasks:
            if sys.stderr.isatty():
                tasks.start_soon(show_what_is_left, report)
            done = await client.flush(home, timeout)
            tasks.cancel_scope.cancel()
        return done

    with progress("Delivering") as report:
        done = anyio.run(wait, report)
    if not done:
        owed = anyio.run(_owed, home)
        raise UserError(f"still owed after {timeout:g} s (see `eventbus doctor`):\n{owed}")


async def _owed(home: Home) -> str:
    lines = []
    if waiting := client.inbox_size(home):
        lines.append(f"{count(waiting, 'event')} in the inbox")
    async with open_archive(home, redis=False) as archive:
        for sink in await archive.sinks():
            if sink.backlog:
                cause = f": {sink.problem.cause}" if sink.problem else ""
                lines.append(f"{count(sink.backlog, 'event')} for {sink.name}{cause}")
    return "\n".join(f"  {line}" for line in lines)
