"""`eventbus new-sink`."""

import shlex
import sys
from pathlib import Path

import click

from eventbus.errors import UserError


@click.command()
@click.argument("name")
@click.option(
    "--into",
    type=click.Path(file_okay=False, path_type=Path),
    default=".",
    help="Where to make the package's folder. By default, here.",
)
def new_sink(name: str, into: Path) -> None:
    """Write a working sink package, with a test."""
    from eventbus.plugins import sink_types
    from eventbus.scaffold import write_package

    if name in sink_types():
        raise UserError(f"A sink type '{name}' is already installed. Choose another name.")
    for path in write_package(name, into):
        click.echo(f"Wrote {path}")
    python, folder = shlex.quote(sys.executable), shlex.quote(str((into / name).absolute()))
    click.echo(
        f"\nInstall it beside eventbus, with the tool that installed that:\n"
        f"  pipx runpip eventbus install --editable {folder} pytest\n"
        f"  uv pip install --python {python} --editable {folder} pytest\n"
        f"  {python} -m pip install --editable {folder} pytest\n"
        f"\nTest it:\n"
        f"  {python} -m pytest {folder}\n"
        f"\nThen run `eventbus stop`, so that the next daemon finds it, and add to your config:\n"
        f'  [sinks.{name}]\n  type = "{name}"\n  path = "~/{name}.log"'
    )
