"""`eventbus ui`"""

import itertools
import secrets
import threading
import webbrowser
from contextlib import suppress
from functools import partial
from ipaddress import ip_address

import anyio
import click

from eventbus.cli.source import open_archive, redis_option
from eventbus.home import Home
from eventbus.settings import load_settings


@click.command()
@click.option("--host", help="The address to listen on.  [default: 127.0.0.1]")
@click.option(
    "--port", type=click.IntRange(0, 65535), help="0 takes any free port.  [default: 8765]"
)
@click.option("--no-open", is_flag=True, help="Print the link, and open no browser.")
@redis_option
@click.pass_obj
def ui(home: Home, host: str | None, port: int | None, no_open: bool, redis: bool) -> None:
    """Open one live page for all sessions.

    With --redis it is the team's view, read-only.
    """
    from eventbus.web import server
    from eventbus.web.app import build_app
    from eventbus.web.site import Site

    settings = load_settings(home)
    own_token = settings.ui.token and settings.ui.token.get_secret_value()
    token = own_token or secrets.token_urlsafe(24)
    listener = server.listen(host or settings.ui.host, settings.ui.port if port is None else port)

    def announce() -> None:
        if own_token:  # this output may well be a log
            click.echo(f"{server.link_to(listener, None)} (the token is your ui.token)")
        else:
            click.echo(server.link_to(listener, token))
        if not ip_address(listener.getsockname()[0]).is_loopback:
            click.echo("Others can connect, unencrypted. Use a VPN or a TLS proxy.", err=True)
        if not no_open:
            link = server.link_to(listener, token)
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()

    async def run() -> None:
        # The daemon sets a damaged database aside. Then start over, with the same port and token.
        outdated = anyio.sleep_forever if redis else partial(server.replaced, home.database)
        for start in itertools.count():
            async with open_archive(home, redis) as archive:
                if not start:
                    announce()
                site = Site(home, settings, archive, team=redis)
                if not await server.serve(listener, partial(build_app, site, token), outdated):
                    return

    with listener, suppress(KeyboardInterrupt):
        anyio.run(run)
