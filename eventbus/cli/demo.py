"""`eventbus demo`"""

import signal
import sys

import click


@click.command()
def demo() -> None:
    """Watch a recorded session go through the bus."""
    from eventbus.demo.stage import open_stage
    from eventbus.demo.story import tell

    for number in (signal.SIGTERM, signal.SIGHUP):  # so that the folder and its daemon still go
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    with open_stage() as stage:
        tell(stage)
    click.echo("\nThe folder and its daemon are gone again. For your own sessions, run:\n")
    click.secho("   eventbus install", bold=True)
