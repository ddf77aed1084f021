"""What `tasks`, `checkpoints` and `trash` share: a command that lists unless told otherwise."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import click

from eventbus.cli.output import print_json, print_table

T = TypeVar("T")

TABLE_ROWS = 40

session_option = click.option(
    "--session", default="", metavar="ID", help="Only sessions whose id starts like this."
)
limit_option = click.option(
    "--limit",
    type=click.IntRange(min=1),
    metavar="N",
    help=f"The most to list. By default {TABLE_ROWS} in a table, and all as JSON.",
)


class ListingGroup(click.Group):
    """`eventbus tasks --json` means `eventbus tasks list --json`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not args or (args[0].startswith("-") and args[0] not in ctx.help_option_names):
            args = ["list", *args]
        return super().parse_args(ctx, args)


def print_listing(
    found: Sequence[T],
    limit: int | None,
    as_json: bool,
    columns: Sequence[str],
    row: Callable[[T], Sequence[object]],
    empty: str,
) -> None:
    if as_json:
        print_json(found[:limit])
        return
    shown = found[: limit or TABLE_ROWS]
    print_table(columns, map(row, shown), empty)
    if len(shown) < len(found):
        click.echo(f"… and {len(found) - len(shown):,} more. --limit shows them.")
