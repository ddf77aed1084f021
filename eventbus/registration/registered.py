"""Which settings files `install` wrote, and which hooks they hold now."""

from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from eventbus.errors import UserError
from eventbus.files import write_atomically
from eventbus.home import Home
from eventbus.registration.settings_file import SettingsFile, user_settings


class Registered(NamedTuple):
    file: Path
    event: str
    matcher: str | None
    #: `shim`, `gate` or `approve`.
    module: str
    command: list[str]


class Install(msgspec.Struct):
    #: The file's text before it had hooks of ours. None if there was no file.
    original: str | None
    #: What `--client-version` said, if it was given.
    client_version: str | None = None


class _Record(msgspec.Struct):
    v: Literal[1]
    files: dict[str, Install]


def registered_hooks(home: Home) -> list[Registered]:
    """The hooks that feed this state folder. An invalid file has none, as for the client."""
    found = []
    for path in known_files(home):
        with suppress(UserError):
            found += [
                Registered(path, hook.event, hook.matcher, hook.module, hook.command)
                for hook in SettingsFile.read(path).hooks
                if hook.home.root == home.root
            ]
    return found


def known_files(home: Home) -> list[Path]:
    """The files that `install` wrote, and the user's settings. Each once, despite links."""
    paths = [user_settings(), *read_installs(home)]
    return list({path.resolve(): path for path in paths}.values())


def read_installs(home: Home) -> dict[Path, Install]:
    try:
        record = msgspec.json.decode(_record_path(home).read_bytes(), type=_Record)
    except (OSError, msgspec.DecodeError):
        return {}  # the settings are what counts, and the next install writes a new record
    return {Path(path): install for path, install in record.files.items()}


def write_installs(home: Home, installs: dict[Path, Install]) -> None:
    files = {str(path): install for path, install in installs.items()}
    write_atomically(_record_path(home), msgspec.json.encode(_Record(1, files)))


def _record_path(home: Home) -> Path:
    return home.root / "setup/installs.json"
