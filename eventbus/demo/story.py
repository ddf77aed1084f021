"""The scenes of the demo. What stands behind a bar is read back from the bus as it runs."""

from collections.abc import Iterable

import click

from eventbus.demo.stage import Stage
from eventbus.words import size
from eventbus_sinks.cleanup import store as trash
from eventbus_sinks.tasks import store as tasks

_COLOURS = {"done": "green", "interrupted": "yellow"}


def tell(stage: Stage) -> None:
    click.secho(
        "A recorded Claude Code session, through the real hook, daemon and sinks.", bold=True
    )
    click.echo("It runs in a throwaway folder, and needs no account and no network.")

    _scene(1, "You ask for a cart total and walk away. Claude works, then stops.")
    stage.play_through("Stop")
    _result(stage, "A notification arrives, as it would in Slack:", _notification(stage))

    _scene(2, "You ask it to fix the failing test, then press Esc.")
    stage.play_through("Interrupt")
    _result(stage, "The work is marked, for `eventbus tasks` and for a resume:", _tasks(stage))

    _scene(3, "The conversation is compacted.")
    stage.play_through("PreCompact")
    note = stage.play_through("SessionStart")
    _result(stage, "Claude gets a checkpoint back:", _checkpoint(note))

    _scene(4, "You exit.")
    stage.leave_temp_files()
    stage.play_through("SessionEnd")
    _result(stage, "Its temp files go to the trash, and come back on resume:", _trash(stage))


def _scene(number: int, text: str) -> None:
    click.echo(
        f"\n{click.style(f'{number}.', fg='cyan', bold=True)} {click.style(text, bold=True)}"
    )


def _result(stage: Stage, caption: str, lines: Iterable[str]) -> None:
    bar = click.style("│", fg="cyan")
    if not (shown := [f"   {bar} {stage.shorten(line)}".rstrip() for line in lines]):
        raise stage.fault("this step had no result.")
    click.echo("\n".join([f"   {caption}\n", *shown]))


def _notification(stage: Stage) -> Iterable[str]:
    for message in stage.messages:
        yield click.style(message["title"], bold=True)
        yield from message["text"].splitlines()


def _tasks(stage: Stage) -> Iterable[str]:
    marked = tasks.list_tasks(stage.home.sink_folder("tasks"))
    for task in sorted(marked, key=lambda task: (task.open, task.kind)):
        status = click.style(f"{task.status:<13}", fg=_COLOURS.get(task.status))
        whose = "your request" if task.kind == "request" else "Claude's task"
        yield f"{status}{task.subject:<31}{click.style(whose, dim=True)}"


def _checkpoint(note: str) -> Iterable[str]:
    """Its sections, without the opening words and the blank lines."""
    for section in note.split("\n## ")[1:]:
        title, *lines = filter(None, section.splitlines())
        yield click.style(title, bold=True)
        yield from (f"  {line}" for line in lines)


def _trash(stage: Stage) -> Iterable[str]:
    entries = trash.list_entries(stage.home.sink_folder("cleanup"))
    for entry in reversed(entries):
        yield f"{size(entry.bytes):>7}  {entry.path}"
    if entries:
        yield click.style(f"{size(sum(entry.bytes for entry in entries)):>7}  cleared", bold=True)
