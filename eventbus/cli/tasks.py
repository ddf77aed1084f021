"""`eventbus tasks`"""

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
from eventbus.cli.output import ago, json_option, one_line
from eventbus.home import Home
from eventbus_sinks.tasks import store


@click.group(cls=ListingGroup)
def tasks() -> None:
    """See what sessions finished and left open."""


@tasks.command("list")
@click.option("--open", "only_open", is_flag=True, help="Only what is still to be done.")
@session_option
@limit_option
@json_option
@click.pass_obj
def list_tasks(home: Home, only_open: bool, session: str, limit: int | None, as_json: bool) -> None:
    """List tasks, the open ones first. This is the default."""
    found = of_session(store.list_tasks(home.sink_folder("tasks")), session, lambda t: t.session_id)
    print_listing(
        [task for task in found if task.open or not only_open],
        limit,
        as_json,
        ("id", "status", "changed", "project", "session", "task"),
        lambda task: (
            task.id,
            task.status,
            ago(task.updated_at),
            PurePath(task.project or "").name,
            session_label(task.session_id),
            task.subject,
        ),
        "No open tasks." if only_open else "No tasks. They appear as you work with Claude Code.",
    )


@tasks.command()
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@click.pass_obj
def close(home: Home, ids: tuple[str, ...]) -> None:
    """Close tasks, so that they are not handed back to Claude."""
    for task in store.close_tasks(home.sink_folder("tasks"), *ids):
        click.echo(f"Closed {task.id}: {one_line(task.subject, 80)}")
