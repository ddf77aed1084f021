"""Finding stored events as the user names them: by id, or by one set of options."""

from collections.abc import Callable
from contextlib import aclosing
from typing import Any

import click

from eventbus.cli.listing import project_option, session_option
from eventbus.cli.source import find_session, parse_time, redis_option
from eventbus.errors import UserError
from eventbus.event import Event
from eventbus.queue.interface import Archive
from eventbus.queue.query import Query

_OPTIONS = (
    session_option,
    click.option("--type", "types", multiple=True, help="An event type. * is a wildcard."),
    click.option("--tool", "tools", multiple=True, help="A tool's name. * is a wildcard."),
    click.option("--path", help="Part of a file's path, or a glob."),
    click.option("--text", help="Text anywhere in the event's data, in any letter case."),
    project_option,
    click.option("--since", type=parse_time, help="An age such as 2h, or a date."),
    click.option("--until", type=parse_time, help="An age such as 2h, or a date."),
    redis_option,
)


def search_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


async def query_for(archive: Archive, session: str, **search: Any) -> Query:
    return Query(session_id=await find_session(archive, session) if session else None, **search)


async def latest(
    archive: Archive, query: Query, limit: int, wanted: Callable[[Event], bool] = lambda _: True
) -> list[Event]:
    """The newest first."""
    found: list[Event] = []
    async with aclosing(archive.scan(query, newest_first=True)) as matches:
        async for event in matches:
            if wanted(event):
                found.append(event)
            if len(found) == limit:
                break
    return found


async def find_event(archive: Archive, typed: str) -> Event:
    if (event := await archive.event(typed.strip().lower())) is None:
        raise UserError(f"no stored event has the id '{typed}'. See `eventbus events`.")
    return event
