"""Can events be stored, and by their owner's eyes only?"""

import os
import shlex
import shutil
import sqlite3
import stat
import tempfile
from collections.abc import Iterator

from eventbus.home import Home
from eventbus.setup.doctor.finding import Finding
from eventbus.words import size

LOW_SPACE = 100_000_000


def check_state_folder(home: Home) -> Iterator[Finding]:
    # The first hook makes what is missing, so the nearest folder that exists is what counts.
    folder = next(path for path in (home.inbox, *home.inbox.parents) if os.path.exists(path))
    free = shutil.disk_usage(folder).free
    if free < LOW_SPACE:
        fix = "Free some space: events that find the disk full are lost."
        yield Finding("state", "fault", f"only {size(free)} is free for {home.root}", fix)
        return
    try:
        with tempfile.TemporaryFile(dir=folder, prefix=".", buffering=0) as file:
            file.write(b"probe")
    except OSError as error:
        fix = "Make it a folder that you can write to, or set EVENTBUS_HOME and install again."
        yield Finding("state", "fault", f"cannot write in {folder}: {error.strerror}", fix)
        return
    if home.root.exists() and (mode := stat.S_IMODE(home.root.stat().st_mode)) & 0o077:
        fix = f"Run `chmod 700 {shlex.quote(str(home.root))}`."
        yield Finding("state", "fault", f"{home.root} is open to other users (mode {mode:o})", fix)
    else:
        yield Finding("state", "ok", f"{home.root}, {size(free)} free")


def check_sqlite() -> Iterator[Finding]:
    version = sqlite3.sqlite_version_info
    backported = (3, 44, 6) <= version < (3, 45) or (3, 50, 7) <= version < (3, 51)
    if version < (3, 51, 3) and not backported:
        detail = f"{sqlite3.sqlite_version} has a rare WAL-reset bug, which 3.51.3 mends"
        yield Finding("sqlite", "note", detail)
