"""`eventbus mute`."""

from datetime import UTC, datetime, timedelta

import anyio
import click

from eventbus.cli.source import open_archive
from eventbus.errors import UserError
from eventbus.home import Home
from eventbus.words import duration, parse_duration

_LONGEST = timedelta(days=365)


@click.command()
@click.argument("span", required=False, metavar="[SPAN|off]")
@click.option("--redis", is_flag=True, help="The workers' channels, for the whole team.")
@click.pass_obj
def mute(home: Home, span: str | None, redis: bool) -> None:
    """Silence notifications for a while: 30m, 1h, 2d, or off.

    What happens meanwhile is not announced later. With no argument, show what is muted.
    """
    from eventbus.plugins import load_class
    from eventbus.settings import SinkSettings, load_settings
    from eventbus_sinks.notify import Notifier
    from eventbus_sinks.notify.silence import muted_until, set_mute
    from eventbus_sinks.webhook import WebhookSink

    def notifies(sink: SinkSettings) -> bool:
        try:
            cls = load_class(sink.type)
        except UserError:  # one broken sink must not keep the others talking
            return False
        if issubclass(cls, WebhookSink):
            return (sink.model_extra or {}).get("format") == "messages"
        return issubclass(cls, Notifier)

    now = datetime.now(UTC)
    until = None if span is None or span.strip().lower() == "off" else now + _parse(span)
    if redis:
        anyio.run(_mute_workers, home, span is not None, until, now)
        return
    sinks = {name: sink for name, sink in load_settings(home).sinks.items() if notifies(sink)}
    if not sinks:
        raise UserError(f"There is nothing to mute: {home.config} has no sink that notifies.")
    home.create()
    for name, sink in sinks.items():
        if sink.run_on == "workers":
            click.echo(f"{name}: not muted. It runs on workers, so add --redis.")
            continue
        if span is not None:
            set_mute(home.sink_folder(name), until)
        _tell(name, muted_until(home.sink_folder(name), now), now)


async def _mute_workers(home: Home, change: bool, until: datetime | None, now: datetime) -> None:
    from eventbus.worker.mute import set_shared_mute, shared_channels, shared_mute

    async with open_archive(home, redis=True) as store:
        if not (names := await shared_channels(store)):
            raise UserError("There is nothing to mute: no worker has run a sink that notifies.")
        for name in names:
            if change:
                await set_shared_mute(store, name, until)
            _tell(name, await shared_mute(store, name), now)


def _tell(name: str, end: datetime | None, now: datetime) -> None:
    if end:
        left = duration((end - now).total_seconds())
        click.echo(f"{name}: muted for {left}, until {end.astimezone():%Y-%m-%d %H:%M}")
    else:
        click.echo(f"{name}: not muted")


def _parse(span: str) -> timedelta:
    try:
        seconds = parse_duration(span)
    except ValueError as error:
        raise UserError(f"Cannot mute for '{span}': {error}, or off") from None
    if seconds > _LONGEST.total_seconds():
        raise UserError(
            "The longest mute is 365d. To silence a sink for good, set enabled = false."
        )
    return timedelta(seconds=seconds)
