"""The `eventbus` command. Each group of commands has a module, imported only when it is used."""

import importlib
import os
from typing import Any

import click

from eventbus.errors import UserError, did_you_mean, first_cause
from eventbus.home import Home

# Help section -> command -> the module that defines it under the same name.
_SECTIONS = {
    "Set up": {
        "install": "install",
        "uninstall": "install",
        "doctor": "doctor",
        "demo": "demo",
        "test": "test",
        "rules": "rules",
        "sinks": "sinks",
        "new-sink": "new_sink",
    },
    "Sessions": {
        "ui": "ui",
        "sessions": "history",
        "report": "history",
        "tasks": "tasks",
        "checkpoints": "checkpoints",
        "jobs": "jobs",
        "backups": "backups",
        "trash": "trash",
        "approve": "approvals",
        "deny": "approvals",
        "mute": "mute",
    },
    "Events": {
        "status": "status",
        "events": "events",
        "tail": "events",
        "explain": "explain",
        "dead": "dead",
        "replay": "events",
        "emit": "emit",
    },
    "Processes": {
        "flush": "daemon",
        "daemon": "daemon",
        "stop": "daemon",
        "worker": "worker",
        "retire": "worker",
    },
}
_MODULES = {name: module for section in _SECTIONS.values() for name, module in section.items()}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in _MODULES:
            ctx.fail(f"No such command '{cmd_name}'{did_you_mean(cmd_name, _MODULES)}")
        module = importlib.import_module(f"{__name__}.{_MODULES[cmd_name]}")
        command: click.Command = getattr(module, cmd_name.replace("-", "_"))
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(name, self.get_command(ctx, name).get_short_help_str(64)) for name in names]
                )

    def invoke(self, ctx: click.Context) -> Any:
        try:
            try:
                return super().invoke(ctx)
            except ExceptionGroup as group:  # from a task group
                raise first_cause(group) from None
        except BrokenPipeError:
            raise  # click ends quietly when a pager closes
        except (UserError, OSError) as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="eventbus", prog_name="eventbus")
@click.pass_context
def main(ctx: click.Context) -> None:
    """An async event bus for Claude Code hooks."""
    ctx.obj = Home.from_env(os.environ)
