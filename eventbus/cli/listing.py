"""What the commands that list things share: options, a default subcommand and the table."""

import os
import re
from collections.abc import Callable, Sequence
from typing import TypeVar

import click

from eventbus.cli.output import print_json, print_table
from eventbus.words import clip

T = TypeVar("T")

TABLE_ROWS = 40


def _read_session(ctx: click.Context, param: click.Parameter, typed: str | None) -> str:
    if typed == "":  # as from a script's unset variable, and it would choose every session
        raise click.BadParameter("it is empty")
    return typed or ""


def _read_project(ctx: click.Context, param: click.Parameter, typed: str | None) -> str | None:
    if typed and ("/" in typed or typed in (".", "..")):
        typed = os.path.abspath(os.path.expanduser(typed))
    return click.format_filename(typed) if typed else None


session_option = click.option(
    "--session", metavar="ID", callback=_read_session, help="A session's id, or its start."
)
project_option = click.option(
    "--project", metavar="NAME", callback=_read_project, help="A project's name or folder."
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


def of_session(found: Sequence[T], typed: str, session_of: Callable[[T], str]) -> list[T]:
    """Those of the session with this id or, if there is none, of any whose id starts so."""
    exact = [one for one in found if session_of(one) == typed]
    return exact or [one for one in found if session_of(one).startswith(typed)]


def session_label(session_id: str) -> str:
    """The start of a random id tells it apart. That of `nightly-build-2` does not."""
    return session_id[:8] if re.match("[0-9a-f]{8}-", session_id) else clip(session_id, 24)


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
