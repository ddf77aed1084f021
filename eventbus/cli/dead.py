"""`eventbus dead`: the events that a sink gave up on."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import anyio
import click

from eventbus import client
from eventbus.cli.listing import ListingGroup
from eventbus.cli.output import ago, json_option, print_json, print_table
from eventbus.cli.source import check_sink, open_archive, redis_option
from eventbus.errors import UserError
from eventbus.home import Home
from eventbus.queue.interface import Archive, DeadLetter
from eventbus.words import count

sink_option = click.option("--sink", help="Only this sink's.")


@click.group(cls=ListingGroup)
def dead() -> None:
    """List, replay or discard dead letters."""


@dead.command("list")
@sink_option
@click.option("-n", "--limit", type=click.IntRange(1), help="50 in a table, all as JSON.")
@redis_option
@json_option
@click.pass_obj
def list_letters(
    home: Home, sink: str | None, limit: int | None, redis: bool, as_json: bool
) -> None:
    """Show dead letters, the newest first."""

    async def read() -> tuple[list[DeadLetter], int]:
        async with open_archive(home, redis) as archive:
            total = sum((await _counts(archive, sink)).values())
            return await archive.dead_letters(sink, limit or (total if as_json else 50)), total

    letters, total = anyio.run(read)
    if as_json:
        print_json(letters)
        return
    rows = [(one.event.id, one.sink, one.event.type, ago(one.at), one.reason) for one in letters]
    print_table(("id", "sink", "type", "when", "reason"), rows, "No dead letters.", whole=True)
    if total > len(letters):
        click.echo(f"These are {len(letters):,} of {total:,}. --limit shows more.", err=True)


def _choice_options(command: Callable[..., None]) -> Callable[..., None]:
    everything = click.option("--all", "everything", is_flag=True, help="All dead letters.")
    for option in (click.pass_obj, redis_option, everything, sink_option):
        command = option(command)
    return click.argument("ids", nargs=-1)(command)


@dead.command()
@_choice_options
def replay(home: Home, redis: bool, everything: bool, **choice: Any) -> None:
    """Send dead letters again: those with these IDS, one sink's, or all."""
    total = anyio.run(lambda: _move(home, redis, "requeue", **choice))
    if total and not redis:
        client.wake(home, hurry=True)
    click.echo(f"Queued {count(total, 'dead letter')} again.")


@dead.command()
@_choice_options
def discard(home: Home, redis: bool, everything: bool, **choice: Any) -> None:
    """Give up dead letters for good."""
    if not (everything or any(choice.values())):
        raise click.UsageError("Name the events or a --sink, or pass --all.")
    total = anyio.run(lambda: _move(home, redis, "discard", **choice))
    click.echo(f"Discarded {count(total, 'dead letter')}.")


async def _move(home: Home, redis: bool, action: str, ids: Sequence[str], sink: str | None) -> int:
    async with open_archive(home, redis) as archive:
        chosen: defaultdict[str, list[str]] = defaultdict(list)
        counts = await _counts(archive, sink)
        for event_id in (typed.strip().lower() for typed in ids):
            fates = await archive.fates(event_id)
            sinks = [fate.sink for fate in fates if fate.state == "dead" and fate.sink in counts]
            if not sinks:
                raise UserError(f"'{event_id}' is not the id of a dead letter")
            for name in sinks:
                chosen[name].append(event_id)
        for name, number in () if ids else counts.items():
            letters = await archive.dead_letters(name, number)
            chosen[name] = [letter.event.id for letter in reversed(letters)]
        move = archive.requeue if action == "requeue" else archive.discard
        total = 0
        for name, event_ids in chosen.items():
            total += (moved := await move(name, event_ids))
            if not moved:
                click.echo(f"'{name}' is no longer configured, so its letters stay.", err=True)
        return total


async def _counts(archive: Archive, sink: str | None) -> dict[str, int]:
    if sink:
        await check_sink(archive, sink)
    sinks = await archive.sinks()
    return {one.name: one.dead for one in sinks if one.dead and sink in (None, one.name)}
