"""`eventbus events`, `tail` and `replay`: the stored events, found by one set of options."""

import os
import sys
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from typing import Any

import anyio
import click

from eventbus import client
from eventbus.cli.listing import session_label
from eventbus.cli.output import (
    cut,
    json_option,
    one_line,
    print_json,
    print_table,
    progress,
    screen_width,
)
from eventbus.cli.search import find_event, latest, query_for, search_options
from eventbus.cli.source import check_sink, open_archive
from eventbus.errors import UserError
from eventbus.event import Event
from eventbus.home import Home
from eventbus.queue.interface import Archive, Route, Store
from eventbus.queue.query import Query
from eventbus.views import configured_sink, headline
from eventbus.words import count

TABLE_ROWS = 50
#: On a narrower one, `tail` leaves out the date and the ids.
WIDE_SCREEN = 120
REPLAY_PAGE = 1000


@click.command()
@search_options
@click.option("-n", "--limit", type=click.IntRange(1), help="Only the latest. A table has 50.")
@json_option
@click.pass_obj
def events(home: Home, /, redis: bool, limit: int | None, as_json: bool, **search: Any) -> None:
    """Search the stored events."""

    async def find(limit: int) -> list[Event]:
        async with open_archive(home, redis) as archive:
            return (await latest(archive, await query_for(archive, **search), limit))[::-1]

    async def print_all() -> None:
        """As it is read, since it may not fit in memory."""
        async with open_archive(home, redis) as archive:
            out, lead = sys.stdout.buffer, b"[\n"
            async with aclosing(archive.scan(await query_for(archive, **search))) as matches:
                async for event in matches:
                    out.write(lead + event.to_json())
                    lead = b",\n"
            out.write(b"[]\n" if lead == b"[\n" else b"\n]\n")
            out.flush()

    if as_json and limit is None:
        anyio.run(print_all)
        return
    limit = limit or TABLE_ROWS
    with progress("Searching"):
        found = anyio.run(find, limit)
    if as_json:
        print_json(found)
        return
    empty = "No event matches." if any(search.values()) else "No events yet."
    columns = ("time", "id", "session", "project", "type", "about")
    print_table(columns, map(_row, found), empty, spare=("session", "project"))
    if len(found) == limit:
        click.echo(f"These are the latest {limit:,}. --limit shows more.", err=True)


@click.command()
@search_options
@click.option("-n", "--lines", type=click.IntRange(0), default=10, help="Past events to show.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
@click.pass_obj
def tail(home: Home, /, redis: bool, lines: int, as_json: bool, **search: Any) -> None:
    """Show events as they arrive."""

    def show(event: Event) -> None:
        time, event_id, session, project, kind, about = map(one_line, _row(event))
        if as_json:
            click.echo(event.to_json())
        elif (width := screen_width()) < WIDE_SCREEN:
            click.echo(cut(f"{time[-8:]}  {project:12}  {kind:18}  {about}".rstrip(), width))
        else:
            line = f"{time}  {event_id}  {session:8}  {project:12}  {kind:18}  {about}"
            click.echo(cut(line.rstrip(), width))

    past: set[str] = set()

    async def show_arrivals(archive: Archive, query: Query, past_shown: anyio.Event) -> None:
        async with aclosing(archive.follow(query)) as arriving:
            async for event in arriving:
                await past_shown.wait()
                if event.id not in past:
                    show(event)

    async def follow() -> None:
        async with open_archive(home, redis) as archive, anyio.create_task_group() as tasks:
            query, past_shown = await query_for(archive, **search), anyio.Event()
            tasks.start_soon(show_arrivals, archive, query, past_shown)
            await anyio.lowlevel.checkpoint()  # following begins first, which leaves no gap
            for event in reversed(await latest(archive, query, lines)) if lines else ():
                past.add(event.id)
                show(event)
            past_shown.set()

    with suppress(KeyboardInterrupt):
        anyio.run(follow)


@click.command()
@click.argument("sink")
@click.argument("ids", nargs=-1)
@search_options
@click.option("--all", "everything", is_flag=True, help="Every stored event.")
@click.option("--dry-run", is_flag=True, help="Only count the events.")
@click.pass_obj
def replay(
    home: Home,
    /,
    sink: str,
    ids: tuple[str, ...],
    redis: bool,
    everything: bool,
    dry_run: bool,
    **search: Any,
) -> None:
    """Send past events to one sink.

    Name the events by IDS or with the options. The sink's own filter still applies.
    """
    if not (ids or everything or any(search.values())):
        raise click.UsageError("Choose the events, for instance with --since 1h, or pass --all.")

    async def requeue(report: Callable[[str], None]) -> int:
        async with open_archive(home, redis) as store:
            route = await _prepare_sink(home, store, sink, redis)
            query = await query_for(store, **search)
            total, page = 0, []
            async with aclosing(_by_id(store, ids) if ids else store.scan(query)) as found:
                async for event in found:
                    if query.matches(event) and route(event) is None:
                        page.append(event.id)
                    if len(page) == REPLAY_PAGE:
                        total += len(page) if dry_run else await store.requeue(sink, page)
                        page.clear()
                        report(f"Queued {total:,}")
            return total + (len(page) if dry_run else await store.requeue(sink, page))

    with progress("Searching") as report:
        total = anyio.run(requeue, report)
    if not (redis or dry_run):
        client.wake(home, hurry=True)
    click.echo(f"{'Would queue' if dry_run else 'Queued'} {count(total, 'event')} for {sink}.")


async def _prepare_sink(home: Home, store: Store, name: str, redis: bool) -> Route:
    if redis:
        await check_sink(store, name)
        return lambda event: None  # the workers have its config, and apply its filter
    settings, _, route = configured_sink(home, store, name)
    if settings.run_on == "workers":
        raise UserError(f"'{name}' runs on workers. Add --redis.")
    await store.enrol(name, settings.kind)  # no daemon may have seen it yet
    return route


async def _by_id(archive: Archive, ids: tuple[str, ...]) -> AsyncGenerator[Event, None]:
    for event_id in ids:
        yield await find_event(archive, event_id)


def _row(event: Event) -> tuple[str, ...]:
    return (
        f"{event.time.astimezone():%b %d %H:%M:%S}",
        event.id,
        session_label(event.session_id or ""),
        os.path.basename(event.project or ""),
        event.type,
        headline(event),
    )
