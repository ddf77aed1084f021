"""`eventbus checkpoints`"""

from pathlib import PurePath

import click

from eventbus.cli.listing import (
    ListingGroup,
    limit_option,
    of_session,
    print_listing,
    session_label,
    session_option,
)
from eventbus.cli.output import ago, json_option, print_json, printable
from eventbus.errors import UserError
from eventbus.home import Home
from eventbus_sinks.checkpoint import store

_NONE = "No checkpoints. One is saved at each compaction, and when a session ends unfinished."


@click.group(cls=ListingGroup)
def checkpoints() -> None:
    """See what was saved at compactions and unfinished ends."""


@checkpoints.command("list")
@session_option
@limit_option
@json_option
@click.pass_obj
def list_checkpoints(home: Home, session: str, limit: int | None, as_json: bool) -> None:
    """List checkpoints, the most recent first. This is the default."""
    saved = store.list_checkpoints(home.sink_folder("checkpoint"))
    print_listing(
        of_session(saved, session, lambda checkpoint: checkpoint.session.id),
        limit,
        as_json,
        ("id", "saved", "reason", "project", "session", "request"),
        lambda checkpoint: (
            checkpoint.id,
            ago(checkpoint.time),
            checkpoint.reason,
            PurePath(checkpoint.session.project or "").name,
            session_label(checkpoint.session.id),
            checkpoint.session.request and checkpoint.session.request.text,
        ),
        _NONE,
    )


@checkpoints.command()
@click.argument("id", required=False)
@json_option
@click.pass_obj
def show(home: Home, id: str | None, as_json: bool) -> None:
    """Print a checkpoint as Markdown, by default the most recent."""
    folder = home.sink_folder("checkpoint")
    if id is not None:
        checkpoint = store.find_checkpoint(folder, id)
    elif latest := store.list_checkpoints(folder, limit=1):
        checkpoint = latest[0]
    else:
        raise UserError(_NONE)
    if as_json:
        print_json(checkpoint)
    else:
        click.echo(printable(store.read_markdown(folder, checkpoint)), nl=False)
