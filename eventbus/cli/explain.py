"""`eventbus explain`: what became of one event."""

import anyio
import click

from eventbus.cli.output import ago, json_option, one_line, print_json, print_table
from eventbus.cli.search import find_event
from eventbus.cli.source import open_archive, redis_option
from eventbus.event import Event
from eventbus.home import Home
from eventbus.queue.interface import Fate
from eventbus.views import explain as fates_of
from eventbus.views import headline


@click.command()
@click.argument("event_id", metavar="ID")
@redis_option
@json_option
@click.pass_obj
def explain(home: Home, event_id: str, redis: bool, as_json: bool) -> None:
    """Tell what became of an event at each sink."""

    async def read() -> tuple[Event, list[Fate]]:
        async with open_archive(home, redis) as store:
            event = await find_event(store, event_id)
            return event, await fates_of(home, store, event)

    event, fates = anyio.run(read)
    if as_json:
        print_json({"event": event, "sinks": fates})
        return
    click.echo(one_line(f"{event.type}, {ago(event.time)}: {headline(event)}").rstrip(": ") + "\n")
    rows = [(fate.sink, fate.state, ago(fate.at), fate.detail) for fate in fates]
    print_table(("sink", "fate", "when", "why"), rows, "No sink is configured.", whole=True)
