"""`eventbus trash`"""

import click

from eventbus.cli.listing import (
    ListingGroup,
    limit_option,
    of_session,
    print_listing,
    session_label,
    session_option,
)
from eventbus.cli.output import ago, json_option, printable, progress
from eventbus.errors import UserError
from eventbus.home import Home
from eventbus.words import count, size
from eventbus_sinks.cleanup import store
from eventbus_sinks.records import pick


@click.group(cls=ListingGroup)
def trash() -> None:
    """See and restore the temporary files of ended sessions."""


@trash.command("list")
@session_option
@limit_option
@json_option
@click.pass_obj
def list_trash(home: Home, session: str, limit: int | None, as_json: bool) -> None:
    """List what was cleared, the most recent first. This is the default."""
    entries = _entries(home, session)
    print_listing(
        entries,
        limit,
        as_json,
        ("id", "cleared", "size", "session", "path"),
        lambda e: (e.id, ago(e.time), size(e.bytes), session_label(e.session_id), e.path),
        "The trash holds nothing of that session." if session else "The trash is empty.",
    )
    if entries and not as_json:
        click.echo(f"\n{_total(entries)}. `eventbus trash restore ID` puts one back.")


@trash.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@session_option
@click.pass_obj
def restore(home: Home, ids: tuple[str, ...], session: str) -> None:
    """Put things back where they were. Nothing is overwritten."""
    if not ids and not session:
        raise click.UsageError("Name what to restore: an id from `eventbus trash`, or --session.")
    for entry in _choose(home, ids, session):
        with progress(f"Restoring {printable(entry.path)}"):
            renamed = store.restore(home.sink_folder("cleanup"), entry)
        click.echo(printable(f"Restored {entry.path}"))
        for path in renamed:
            click.echo(
                printable(f"  Its name was taken, so one is now {click.format_filename(path)}")
            )
        for lost in entry.lost:
            click.echo(printable(f"  The trash was full, so {lost} is gone"))


@trash.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@session_option
@click.option("--yes", is_flag=True, help="Do not ask.")
@click.pass_obj
def purge(home: Home, ids: tuple[str, ...], session: str, yes: bool) -> None:
    """Delete things for good, by default all that is in the trash."""
    entries = _choose(home, ids, session)
    if entries and not yes:
        click.confirm(f"Delete {_total(entries)} for good?", abort=True)
    with progress("Purging"):
        for entry in entries:
            store.purge(home.sink_folder("cleanup"), entry)
    click.echo(f"Purged {_total(entries)}." if entries else "The trash is empty.")


def _entries(home: Home, session: str) -> list[store.Entry]:
    entries = store.list_entries(home.sink_folder("cleanup"))
    return of_session(entries, session, lambda entry: entry.session_id)


def _choose(home: Home, ids: tuple[str, ...], session: str) -> list[store.Entry]:
    entries = _entries(home, session)
    if session and not entries:
        raise UserError(f"The trash holds nothing of the session {session!r}.")
    # The start of an id is enough if the table shortens it: `job-1` must not stand for `job-10`.
    longer = {entry.session_id for entry in entries} - {session}
    if session and (len(longer) > 1 or any(session_label(id) == id for id in longer)):
        raise UserError(f"{session!r} is only the start of a session's id. Type more.")
    return [pick(entries, typed, "entry of the trash") for typed in ids] or entries


def _total(entries: list[store.Entry]) -> str:
    return f"{size(sum(entry.bytes for entry in entries))} in {count(len(entries), 'path')}"
