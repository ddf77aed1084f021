"""Copies of files, taken before an edit.

A backup is the file `ID-SIZE`: the format, path, session id and mode, each ended by NUL, and then
the content. Ids sort by time, so the folder's listing is enough to keep it within its limits.
"""

import posix
from _stat import S_ISREG

from .shim import create, new_id

FORMAT = b"1"
MAX_FILE_BYTES = 20_000_000
MAX_TOTAL_BYTES = 200_000_000
MAX_COUNT = 5000


def backup_folder(home: str) -> str:
    return f"{home}/gate/backups"


def back_up(home: str, path: str, session_id: str) -> str | None:
    """The new backup's id, or None if there is no file yet."""
    try:
        mode = posix.stat(path).st_mode
    except FileNotFoundError:
        return None
    if not S_ISREG(mode):
        return None
    with open(path, "rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise OSError(f"{path} is over {MAX_FILE_BYTES // 10**6} MB, too large to back up")

    head = [FORMAT, path.encode(errors="surrogateescape"), ascii(session_id)[1:-1].encode()]
    folder, backup_id = backup_folder(home), new_id()
    draft = f"{folder}/.{backup_id}"
    descriptor = create(draft)
    try:
        with open(descriptor, "wb") as copy:
            copy.write(b"\0".join([*head, b"%o" % (mode & 0o777), content]))
        posix.rename(draft, f"{folder}/{backup_id}-{len(content)}")
    except BaseException:
        posix.unlink(draft)
        raise
    if len(content) > MAX_TOTAL_BYTES // MAX_COUNT:  # small ones can wait for the daemon's round
        trim(home)
    return backup_id


def trim(home: str, oldest_id: str = "", max_bytes: int = MAX_TOTAL_BYTES) -> None:
    """Remove the backups from before `oldest_id`, and the oldest of those past the limits."""
    folder, total = backup_folder(home), 0
    names = sorted((name for name in posix.listdir(folder) if name[0] != "."), reverse=True)
    for count, name in enumerate(names, 1):
        size = name.partition("-")[2]
        total += int(size) if size.isdecimal() else 0
        if name < oldest_id or count > MAX_COUNT or total > max_bytes:
            try:  # noqa: SIM105 (contextlib is slow to import)
                posix.unlink(f"{folder}/{name}")
            except FileNotFoundError:
                pass
