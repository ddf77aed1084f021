"""Keeping what the gate stores under retention."""

import shutil
import time
from contextlib import suppress
from pathlib import Path

from eventbus.home import Home
from eventbus.hook.gate_backup import MAX_TOTAL_BYTES, backup_folder, trim
from eventbus.hook.shim import new_id
from eventbus.settings import Settings

_DRAFT_SECONDS = 3600


def expire(home: Home, settings: Settings) -> None:
    now = time.time()
    oldest = max(now - settings.retention.days * 86_400, 1)
    max_bytes = min(int(settings.retention.megabytes * 10**6), MAX_TOTAL_BYTES)
    with suppress(FileNotFoundError):
        trim(str(home.root), new_id(int(oldest * 10**6)), max_bytes)
    for draft in Path(backup_folder(str(home.root))).glob(".*"):
        with suppress(FileNotFoundError):
            if draft.stat().st_mtime < now - _DRAFT_SECONDS:
                draft.unlink()
    for marks in home.root.glob("gate/given/*"):
        if marks.stat().st_mtime < oldest:
            shutil.rmtree(marks, ignore_errors=True)
