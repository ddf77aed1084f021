"""What a job is given: its files, arguments and variables."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from eventbus import Event, Session
from eventbus_sinks.command.options import CommandOptions
from eventbus_sinks.command.process import inherited_env

_VARIABLE_LIMIT = 8000  # characters; Linux refuses a variable of 128 KB


def named_files(event: Event, session: Session | None, options: CommandOptions) -> list[str]:
    """The event's own file, or else those that its request changed, as absolute paths."""
    if event.path:
        names = [event.path]
    else:
        names = session.request.files if session and session.request else []
    base = event.text("cwd") or event.project or ""
    paths = [os.path.normpath(os.path.join(base, name)) for name in names]
    endings = tuple(options.extensions) or ""
    return [path for path in paths if os.path.isabs(path) and path.lower().endswith(endings)]


def present_in(project: str | None, files: Iterable[str]) -> list[str]:
    """Each file once, if it still exists and, with links followed, lies in the project."""
    root = os.path.realpath(project or "/")
    return [
        file
        for file in dict.fromkeys(files)
        if os.path.isfile(file) and Path(os.path.realpath(file)).is_relative_to(root)
    ]


def arguments(command: Sequence[str], project: str, files: Sequence[str]) -> list[str]:
    values = {"{file}": files[-1:], "{files}": files, "{project}": [project]}
    program = os.path.expanduser(command[0])
    return [program, *(value for item in command[1:] for value in values.get(item, [item]))]


def environment(
    event: Event, session: Session | None, options: CommandOptions, files: Sequence[str]
) -> dict[str, str]:
    about = {
        "EVENT_ID": event.id,
        "EVENT_TYPE": event.type,
        "EVENT_SESSION": event.session_id,
        "EVENT_PROJECT": event.project,
        "EVENT_TOOL": event.tool,
        "EVENT_FILE": files[-1] if files and event.path else None,
        "EVENT_REQUEST": session.request.text if session and session.request else None,
    }
    return {
        **inherited_env(),
        **options.env,
        **{name: secret.get_secret_value() for name, secret in options.secret_env.items()},
        **{name: (text or "").replace("\0", "")[:_VARIABLE_LIMIT] for name, text in about.items()},
        "EVENTBUS_NESTED": "1",
    }
