"""Which queue a command reads, and how the user names things in it."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

import click

from eventbus.errors import UserError, did_you_mean
from eventbus.home import Home
from eventbus.queue.interface import Archive, Store
from eventbus.words import parse_duration

redis_option = click.option("--redis", is_flag=True, help="Use the shared Redis queue.")


@asynccontextmanager
async def open_archive(home: Home, redis: bool) -> AsyncIterator[Store]:
    if redis:
        from eventbus.queue.redis import RedisQueue
        from eventbus.settings import load_settings

        settings = load_settings(home).redis
        if settings.url is None:
            raise UserError(f"{home.config} has no [redis] url")
        async with RedisQueue.open(settings) as shared:
            yield shared
        return

    from eventbus.queue.sqlite import DatabaseDamaged, SqliteQueue

    try:
        async with SqliteQueue.open(home.database) as local:
            yield local
    except DatabaseDamaged as error:
        from eventbus.client import wake

        home.damage_mark.touch(0o600)
        wake(home, hurry=True)
        raise UserError(f"{error}. The daemon now sets it aside and starts a new one.") from None


async def find_session(archive: Archive, prefix: str) -> str:
    """The id of the session that starts with `prefix`."""
    found = [session.id for session in await archive.sessions(2, prefix)]
    if len(found) > 1 and await archive.session(prefix) is None:
        raise UserError(f"more than one session starts with '{prefix}'")
    return found[0] if len(found) == 1 else prefix


async def check_sink(archive: Archive, name: str) -> None:
    names = [sink.name for sink in await archive.sinks()]
    if name not in names:
        raise UserError(f"no sink '{name}' has run on this queue{did_you_mean(name, names)}")


class _Time(click.ParamType):  # type: ignore[type-arg]
    name = "time"

    def convert(self, value: Any, param: Any, ctx: Any) -> datetime:
        if isinstance(value, datetime):
            return value
        text = value.strip().lower()
        try:
            if text in ("today", "yesterday"):
                day = date.today() - timedelta(days=text == "yesterday")  # noqa: DTZ011
                return datetime.combine(day, time()).astimezone()
            if re.match(r"\d{4}-", text):
                return datetime.fromisoformat(text.upper()).astimezone()
            return datetime.now(UTC) - timedelta(seconds=parse_duration(text))
        except (ValueError, OverflowError):
            self.fail("expected an age such as 2h or 7d, today, yesterday or 2027-01-31", param)


parse_time = _Time()
