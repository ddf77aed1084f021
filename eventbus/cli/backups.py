"""`eventbus backups`"""

import os
import sys
from pathlib import Path

import click

from eventbus.cli.listing import (
    ListingGroup,
    limit_option,
    print_listing,
    session_label,
    session_option,
)
from eventbus.cli.output import ago, json_option, printable
from eventbus.gate.backups import find_backup, list_backups, read_backup, restore_backup
from eventbus.home import Home
from eventbus.words import size

_SHORT_ID = slice(-8, None)


@click.group(cls=ListingGroup)
def backups() -> None:
    """List and restore the copies that backup rules took."""


@backups.command("list")
@click.option("--path", metavar="PATH", help="Only this file, or the files in this folder.")
@session_option
@limit_option
@json_option
@click.pass_obj
def list_(home: Home, path: str | None, session: str, limit: int | None, as_json: bool) -> None:
    """List backups, the newest first. This is the default."""
    place = os.path.realpath(path or "/")
    print_listing(
        [
            backup
            for backup in list_backups(home)
            if Path(backup.path).is_relative_to(place) and backup.session_id.startswith(session)
        ],
        limit,
        as_json,
        ("id", "taken", "size", "session", "path"),
        lambda b: (
            b.id[_SHORT_ID],
            ago(b.time),
            size(b.bytes),
            session_label(b.session_id),
            b.path,
        ),
        'No backups found. A rule with action = "backup" takes one before each edit.',
    )


@backups.command()
@click.argument("backup", metavar="ID|PATH")
@click.pass_obj
def show(home: Home, backup: str) -> None:
    """Print a backup, or the newest one of a file."""
    *_, content = read_backup(home, find_backup(home, backup))
    shown = printable(content.decode(errors="replace")) if sys.stdout.isatty() else content
    click.echo(shown, nl=False)


@backups.command()
@click.argument("backup", metavar="ID|PATH")
@click.option("--to", type=click.Path(path_type=Path), help="Write it here instead.")
@click.pass_obj
def restore(home: Home, backup: str, to: Path | None) -> None:
    """Put a backup, or the newest one of a file, back in place."""
    found = find_backup(home, backup)
    replaced = restore_backup(home, found, to)
    click.echo(printable(f"Restored {click.format_filename(to or found.path)}."))
    if replaced:
        click.echo(f"To undo that: eventbus backups restore {replaced[_SHORT_ID]}")
