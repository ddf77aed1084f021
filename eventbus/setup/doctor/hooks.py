"""Is the client set up to call us?"""

import os
import shlex
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from eventbus.errors import UserError
from eventbus.home import Home
from eventbus.registration.command import Hook, hook_command
from eventbus.registration.registered import known_files, read_installs, registered_hooks
from eventbus.registration.settings_file import SettingsFile, project_settings, user_settings
from eventbus.settings import Settings
from eventbus.setup.client_version import OLDEST, client_version, unknown_events
from eventbus.setup.doctor.finding import Finding
from eventbus.setup.wanted import wanted_hooks
from eventbus.words import count

_PURPOSES = {"gate": " (for rules)", "approve": " (for approvals)"}


def check_hooks(home: Home, settings: Settings | None) -> Iterator[Finding]:
    files = []
    for path in known_files(home):
        try:
            files.append(SettingsFile.read(path))
        except UserError as error:
            yield Finding("hooks", "fault", str(error), "Mend it: the client ignores the file.")
    ours = [file for file in files if any(hook.home.root == home.root for hook in file.hooks)]
    for file in ours:
        yield _check_file(home, file, settings)
    if not ours:
        yield _not_installed(home, files)
    yield from _check_doubles(home)


def check_switches(home: Home) -> Iterator[Finding]:
    """The switches that silence hooks: in this shell, our files, and this folder's project."""
    if _is_on(os.environ.get("EVENTBUS_DISABLE")):
        yield Finding("hooks", "fault", "EVENTBUS_DISABLE is set in this shell", "Unset it.")
    here = project_settings()
    for path in dict.fromkeys([*known_files(home), here.with_name("settings.json"), here]):
        with suppress(UserError):
            values = SettingsFile.read(path).values
            if values.get("disableAllHooks") is True:
                yield Finding("hooks", "fault", f"{path} sets disableAllHooks", "Remove that key.")
            if isinstance(env := values.get("env"), dict) and _is_on(env.get("EVENTBUS_DISABLE")):
                yield Finding("hooks", "fault", f"{path} sets EVENTBUS_DISABLE", "Remove that key.")


def probe_commands(home: Home) -> list[list[str]]:
    """The registered commands of the shim that can be run, each once."""
    commands = {tuple(hook.command) for hook in registered_hooks(home) if hook.module == "shim"}
    return [[*command] for command in sorted(commands) if os.access(command[0], os.X_OK)]


def _check_file(home: Home, file: SettingsFile, settings: Settings | None) -> Finding:
    def fault(detail: str, fix: str = f"Run {_command('install', file.path)}.") -> Finding:
        return Finding("hooks", "fault", f"{file.path}: {detail}", fix)

    hooks = file.hooks
    for hook in hooks:
        for path in (Path(hook.command[0]), hook.package):
            if not path.exists():
                return fault(f"the hooks run {path}, which is gone")
        if hook.command != hook_command(home, hook.module):
            return fault("the hooks are of another installation, version or config file")
        if hooks.count(hook) > 1:
            return fault(f"the {hook.event} hook is there twice")

    install = read_installs(home).get(file.path.resolve())
    version = client_version(install.client_version if install else None)
    if version and version < OLDEST:
        return fault(f"Claude Code {version} cannot run them", f"Update it to {OLDEST} or newer.")
    if version and (unknown := unknown_events((hook.event for hook in hooks), version)):
        return fault(f"Claude Code {version} does not know {', '.join(unknown)}")
    wanted = wanted_hooks(home, settings) if settings else hooks
    left_out = unknown_events((hook.event for hook in wanted), version)
    if missing := [hook for hook in wanted if hook not in hooks and hook.event not in left_out]:
        return fault(f"missing or outdated: {_names(missing)}")
    if needless := [hook for hook in hooks if hook not in wanted]:
        finding = fault(f"no longer needed: {_names(needless)}")
        finding.state = "warning"
        return finding
    client = f", for Claude Code {version}" if version else ""
    return Finding("hooks", "ok", f"{count(len(hooks), 'hook')} in {file.path}{client}")


def _not_installed(home: Home, files: list[SettingsFile]) -> Finding:
    detail, fix = "none is registered", "Run `eventbus install`."
    if other := next((hook.home.root for file in files for hook in file.hooks), None):
        detail = f"they feed {other}, not {home.root}"
        fix = "Set EVENTBUS_HOME to that folder, or run `eventbus install`."
    return Finding("hooks", "fault", detail, fix)


def _check_doubles(home: Home) -> Iterator[Finding]:
    """The client runs identical hooks once, so only differing ones are doubled."""
    commands = defaultdict(set)
    for hook in registered_hooks(home):
        if hook.module == "shim":
            commands[hook.file.resolve()].add(tuple(hook.command))
    users = commands.get(user_settings().resolve())
    for path, others in commands.items():
        if users and others != users:
            detail = f"{path} and the user's settings each run their own copy"
            yield Finding("hooks", "fault", detail, f"Run {_command('uninstall', path)}.")


def _names(hooks: list[Hook]) -> str:
    return ", ".join(hook.event + _PURPOSES.get(hook.module, "") for hook in hooks)


def _command(verb: str, path: Path) -> str:
    is_default = path.resolve() == user_settings().resolve()
    option = "" if is_default else f" --settings {shlex.quote(str(path))}"
    return f"`eventbus {verb}{option}`"


def _is_on(value: object) -> bool:
    return value is not None and str(value) not in ("", "0")
