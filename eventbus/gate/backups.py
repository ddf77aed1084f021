"""Listing and restoring the backups that `eventbus.hook.gate_backup` takes."""

import os
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct

from eventbus.errors import UserError
from eventbus.files import write_atomically
from eventbus.home import Home
from eventbus.hook.gate_backup import FORMAT, back_up, backup_folder

_HEAD_BYTES = 8192


class Backup(Struct):
    id: str
    time: datetime
    path: str
    bytes: int
    session_id: str


def list_backups(home: Home) -> list[Backup]:
    """The newest first. One that is damaged, or has just expired, is left out."""
    found = []
    for stored in sorted(Path(backup_folder(str(home.root))).glob("[!.]*"), reverse=True):
        with suppress(OSError, ValueError), stored.open("rb") as file:
            version, path, session_id, _ = file.read(_HEAD_BYTES).split(b"\0", 3)
            backup_id, size = stored.name.split("-")
            time = datetime.fromtimestamp(int(backup_id[:14], 16) / 10**6, UTC)
            if version == FORMAT:
                shown = path.decode(errors="replace")
                found.append(Backup(backup_id, time, shown, int(size), session_id.decode()))
    return found


def find_backup(home: Home, id_or_path: str) -> Backup:
    """By the end of its id, or else the newest of a file."""
    backups = list_backups(home)
    named = [one for one in backups if len(id_or_path) >= 4 and one.id.endswith(id_or_path)]
    if len(named) > 1:
        raise UserError(f"Several backups have an id that ends in {id_or_path}. Type more of it.")
    path = os.path.realpath(id_or_path)
    for backup in named or backups:
        if named or backup.path == path:
            return backup
    raise UserError(f"There is no backup with the id or path {id_or_path!r}.")


def read_backup(home: Home, backup: Backup) -> tuple[Path, int, bytes]:
    """The file's path, mode and content."""
    stored = Path(backup_folder(str(home.root)), f"{backup.id}-{backup.bytes}")
    *head, content = stored.read_bytes().split(b"\0", 4)
    if len(head) != 4 or len(content) != backup.bytes:
        raise UserError(f"The backup {backup.id} is damaged.")
    return Path(os.fsdecode(head[1])), int(head[3], 8), content


def restore_backup(home: Home, backup: Backup, to: Path | None = None) -> str | None:
    """Write the file back. What it replaces becomes a backup too, whose id is returned."""
    path, mode, content = read_backup(home, backup)
    target = Path(os.path.realpath(to or path))
    if to is None and target != path:
        raise UserError(f"{path} now leads to {target}. Choose a place with --to.")
    if target.exists() and not target.is_file():
        raise UserError(f"{target} is not a file. Choose another place with --to.")
    replaced = back_up(str(home.root), str(target), "")
    target.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(target, content, mode)
    return replaced
