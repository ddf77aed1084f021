"""Runs the benchmarks and prints one Markdown table. Exits 1 if a target was missed."""

import os
import pkgutil
import platform
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import click

import benchmarks
from benchmarks.measure import rows_of, table

NAMES = [
    module.name
    for module in pkgutil.iter_modules(benchmarks.__path__)
    if module.name not in ("measure", "filling") and not module.name.startswith("_")
]


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(NAMES))
def main(names: tuple[str, ...]) -> None:
    rows = []
    for name in names or NAMES:
        click.echo(f"Running {name} ...", err=True)
        # A process each, so that none inherits another's threads, imports or network namespace.
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            rows += process.submit(rows_of, name).result()
    click.echo(table(rows))
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    click.echo(f"\n{machine}, Python {platform.python_version()}")
    sys.exit(any(row.met is False for row in rows))


if __name__ == "__main__":
    main(prog_name="scripts/dev bench")
