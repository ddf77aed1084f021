"""Installing and uninstalling. All is checked before anything is written."""

import compileall
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import eventbus.hook
from eventbus import client
from eventbus.approvals import apply_settings
from eventbus.errors import UserError
from eventbus.files import write_atomically
from eventbus.gate.compiler import refresh
from eventbus.home import Home
from eventbus.registration.command import hook_command
from eventbus.registration.registered import (
    Install,
    read_installs,
    registered_hooks,
    write_installs,
)
from eventbus.registration.settings_file import SettingsFile
from eventbus.setup.client_version import OLDEST, Version, client_version, unknown_events
from eventbus.setup.config_file import ConfigFile, Edits, prepare_config
from eventbus.setup.wanted import wanted_hooks

#: SQLite opens no path over 512 bytes, and databases lie some folders down.
MAX_STATE_PATH = 400


@dataclass(frozen=True)
class Change:
    before: SettingsFile
    after: SettingsFile

    @property
    def backup_needed(self) -> bool:
        return self.before.text not in (None, self.after.text)


@dataclass(frozen=True)
class Plan:
    change: Change
    config: ConfigFile
    record: Install
    version: Version | None
    #: Events that are wanted, but that this client may not know.
    left_out: list[str]


def plan_install(home: Home, path: Path, edits: Edits, stated_version: str | None) -> Plan:
    """A stated version holds for later installs too, until "auto" is stated."""
    before = SettingsFile.read(path)
    earlier = read_installs(home).get(path.resolve())
    stated = stated_version or (earlier.client_version if earlier else None)
    stated = None if stated == "auto" else stated
    version = client_version(stated)
    if version and version < OLDEST:
        raise UserError(f"Claude Code {version} is too old: update it to {OLDEST} or newer")

    _check_paths(home, path)
    config = prepare_config(home.config, edits)
    hooks = wanted_hooks(home, config.settings)
    left_out = unknown_events((hook.event for hook in hooks), version)
    after = before.with_hooks([hook for hook in hooks if hook.event not in left_out])
    record = Install(_without_hooks(before, earlier).text, stated)
    return Plan(Change(before, after), config, record, version, left_out)


def carry_out_install(home: Home, plan: Plan) -> None:
    with _writing(home.root, "EVENTBUS_HOME"):
        home.create()
    if plan.config.text != plan.config.old_text:
        with _writing(home.config, "EVENTBUS_CONFIG"):
            write_atomically(home.config.resolve(), plan.config.text.encode())
    # Without bytecode, a hook that cannot write to its package compiles itself on every run.
    compileall.compile_dir(Path(eventbus.hook.__file__).parent, quiet=2)
    apply_settings(home, plan.config.settings.approvals)
    _save(home, plan.change)
    write_installs(home, read_installs(home) | {plan.change.after.path.resolve(): plan.record})
    if plan.config.settings.rules:
        refresh(home)  # with the new hooks, and so that the first call is as fast as the others
    if _stop_daemon(home):
        client.wake(home)  # the new code takes over what is still owed


def plan_uninstall(home: Home, path: Path) -> Change:
    before = SettingsFile.read(path)
    return Change(before, _without_hooks(before, read_installs(home).get(path.resolve())))


def carry_out_uninstall(home: Home, change: Change) -> None:
    _save(home, change)
    installs = read_installs(home)
    if installs.pop(change.after.path.resolve(), None):
        write_installs(home, installs)
    if not registered_hooks(home):
        _stop_daemon(home)


def backup_path(home: Home, path: Path) -> Path:
    """In the state folder: settings can hold secrets, and a project's folder gets committed."""
    digest = hashlib.sha256(bytes(path.resolve())).hexdigest()[:8]
    return home.root / "setup" / f"{digest}-{path.name}"


@contextmanager
def _writing(path: Path, override: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(
            f"cannot write {path}: {error.strerror}. {override} can name another place."
        ) from None


def _save(home: Home, change: Change) -> None:
    before, after = change.before, change.after
    if change.backup_needed:
        write_atomically(backup_path(home, before.path), (before.text or "").encode())
    if after.text != before.text:
        after.write()


def _stop_daemon(home: Home) -> bool:
    try:
        return client.stop(home)
    except UserError as error:
        raise UserError(f"the settings are saved, but {error} See `eventbus doctor`.") from None


def _without_hooks(current: SettingsFile, install: Install | None) -> SettingsFile:
    """Removal alone cannot tell that `"hooks": {}` was there before, or that the file was not."""
    cleaned = current.with_hooks([])
    if install and current.hooks:
        original = SettingsFile(current.path, install.original)
        if original.with_hooks(current.hooks).with_hooks([]).text == cleaned.text:
            return original
    return cleaned


def _check_paths(home: Home, settings: Path) -> None:
    if len(bytes(home.root.resolve())) > MAX_STATE_PATH:
        raise UserError(
            f"the state folder's path is over {MAX_STATE_PATH} bytes; set EVENTBUS_HOME"
        )
    try:
        for part in (str(settings.resolve()), *hook_command(home)):
            part.encode()
    except UnicodeEncodeError as error:
        raise UserError(f"the path {error.object!a} is not UTF-8, which JSON needs") from None
