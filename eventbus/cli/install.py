"""`eventbus install` and `eventbus uninstall`."""

import os
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from eventbus.cli.output import printable, progress
from eventbus.home import Home
from eventbus.registration.command import Hook
from eventbus.registration.registered import registered_hooks
from eventbus.registration.settings_file import project_settings, user_settings
from eventbus.setup.client_version import Version
from eventbus.words import count

if TYPE_CHECKING:
    from eventbus.setup.config_file import Edits
    from eventbus.setup.installer import Change, Plan

_CHANNELS = ("slack", "teams", "discord", "webhook")


def _file_options(command: Callable[..., None]) -> Callable[..., None]:
    options = (
        click.option("--project", is_flag=True, help="Use ./.claude/settings.local.json."),
        click.option(
            "--settings",
            type=click.Path(dir_okay=False, path_type=Path),
            help="Use this settings file, not the user's.",
        ),
        click.option("--dry-run", is_flag=True, help="Show the changes, and make none."),
    )
    for option in reversed(options):
        command = option(command)
    return command


def _read_url(ctx: click.Context, option: click.Parameter, url: str | None) -> str | None:
    if url == "-" and sys.stdin.isatty():
        url = click.prompt(f"URL for {option.name}", hide_input=True)
    elif url == "-":
        url = sys.stdin.readline()
    if url is not None and not (url.strip() and url.strip().isprintable()):
        raise click.BadParameter("expected a URL")
    return url and url.strip()


def _url_option(name: str, purpose: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option(f"--{name}", metavar="URL", callback=_read_url, help=purpose)


def _read_version(ctx: click.Context, option: click.Parameter, text: str | None) -> str | None:
    if text is None or text == "auto":
        return text
    if version := Version.find(text):
        return str(version)
    raise click.BadParameter("expected a version such as 2.1.358, or auto")


@click.command()
@_file_options
@_url_option("slack", "Notify through a Slack incoming webhook.")
@_url_option("teams", "Notify through a Teams workflow.")
@_url_option("discord", "Notify through a Discord webhook.")
@_url_option("webhook", "POST lifecycle events here.")
@_url_option("redis", "Forward events to this Redis, for workers.")
@click.option("--approvals", is_flag=True, help="Answer permission requests from elsewhere.")
@click.option(
    "--client-version",
    metavar="X.Y.Z",
    callback=_read_version,
    help="The oldest Claude Code that reads the file. It is remembered; `auto` asks `claude`.",
)
@click.pass_obj
def install(
    home: Home,
    /,
    project: bool,
    settings: Path | None,
    dry_run: bool,
    approvals: bool,
    client_version: str | None,
    **urls: str | None,
) -> None:
    """Register the hooks with Claude Code.

    Run it again after an upgrade, or after adding a rule. A URL of `-` is read from the keyboard
    or stdin, which keeps it out of the shell's history.
    """
    from eventbus.setup.installer import carry_out_install, plan_install

    edits = _edits(urls, approvals)
    plan = plan_install(home, _settings_path(project, settings), edits, client_version)
    if not dry_run:
        with progress("Installing"):
            carry_out_install(home, plan)
    _report_change(home, plan.change, dry_run)
    _report_plan(home, plan, edits, dry_run)
    if not dry_run:
        click.echo("\nThere is nothing to start. `eventbus doctor` checks the set-up.")
        for name in filter(urls.get, _CHANNELS):
            click.echo(f"`eventbus test {name}` sends a sample.")


@click.command()
@_file_options
@click.pass_obj
def uninstall(home: Home, project: bool, settings: Path | None, dry_run: bool) -> None:
    """Remove the hooks. The config and the stored events stay."""
    from eventbus.setup.installer import carry_out_uninstall, plan_uninstall

    change = plan_uninstall(home, _settings_path(project, settings))
    if not dry_run:
        with progress("Uninstalling"):
            carry_out_uninstall(home, change)
    _report_change(home, change, dry_run)
    files = {hook.file.resolve() for hook in registered_hooks(home)}
    for file in sorted(files - {change.before.path.resolve()}):
        _say(f"Hooks remain elsewhere: eventbus uninstall --settings {shlex.quote(str(file))}")
    if change.before.hooks and not files:
        _say(f"Your config stays in {home.config}, and the stored events in {home.root}")


def _settings_path(project: bool, settings: Path | None) -> Path:
    if project and settings:
        raise click.UsageError("--project and --settings name two files; give one")
    if settings:
        return Path(os.path.abspath(os.path.expanduser(settings)))
    return project_settings() if project else user_settings()


def _edits(urls: dict[str, str | None], approvals: bool) -> "Edits":
    edits: dict[tuple[str, ...], Any] = {
        ("sinks", name): {"type": name, "url": urls[name]} for name in _CHANNELS if urls[name]
    }
    if urls["redis"]:
        edits[("redis",)] = {"url": urls["redis"]}
    if approvals:
        edits[("approvals",)] = {"enabled": True}
    return edits


def _report_change(home: Home, change: "Change", dry_run: bool) -> None:
    """Only our own entries are shown: the rest of the file may hold secrets."""
    from eventbus.setup.installer import backup_path

    path, before, after = change.before.path, change.before.hooks, change.after.hooks
    if before == after:
        _say(f"The hooks in {path} are up to date" if after else f"No eventbus hooks in {path}")
    elif dry_run:
        _say(f"Would change {path}:")
        for sign, hooks, others in (("-", before, after), ("+", after, before)):
            for hook in hooks:
                if hooks.count(hook) > others.count(hook):
                    _say(f"  {sign} {_describe(hook)}")
        if after:
            _say(f"Command: {shlex.join(after[0].command)}")
    elif after:
        _say(f"Registered {count(len(after), 'hook')} in {path}")
    else:
        _say(f"Removed {count(len(before), 'hook')} from {path}")
    if change.backup_needed and not dry_run:
        _say(f"Backup: {backup_path(home, path)}")


def _report_plan(home: Home, plan: "Plan", edits: "Edits", dry_run: bool) -> None:
    if plan.config.old_text is None:
        _say(f"{'Would write' if dry_run else 'Wrote'} a starter config to {home.config}")
    if edits and plan.config.text != plan.config.old_text:
        keys = ", ".join(".".join((*at, key)) for at in edits for key in edits[at] if key != "type")
        _say(f"{'Would set' if dry_run else 'Set'} {keys} in {home.config}")
    if events := ", ".join(plan.left_out):
        if plan.version:
            _say(f"Left out {events}: unknown to Claude Code {plan.version}")
        else:
            _say(f"Left out {events}: no `claude` on the PATH told its version (--client-version)")
    if plan.change.after.values.get("disableAllHooks") is True:
        _say(f'No hook will run while "disableAllHooks" is true in {plan.change.after.path}')


def _describe(hook: Hook) -> str:
    matcher = f" on {hook.matcher}" if hook.matcher else ""
    wait = "async" if hook.is_async else f"timeout {hook.timeout} s"
    return f"{hook.event:<20} {hook.module}{matcher}, {wait}"


def _say(line: str) -> None:
    click.echo(printable(line))
