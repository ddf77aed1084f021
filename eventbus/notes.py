"""Leaving notes for the hook to hand over: to a session's Claude, or to the user's terminal."""

import hashlib
import time
from contextlib import suppress
from pathlib import Path

from eventbus.files import write_atomically
from eventbus.home import Home
from eventbus.hook.handback import CONTEXT_LIMIT, FOR_USER, folder_name

KEPT_SECONDS = 7 * 86_400


def leave_note(home: Home, session_id: str, sender: str, key: str, text: str) -> None:
    _leave(home.notes / folder_name(session_id), sender, key, text)


def tell_user(home: Home, key: str, text: str) -> None:
    """Show `text` once, when an attended session next starts. Empty text withdraws it."""
    _leave(home.notes / FOR_USER, "bus", key, text and f"eventbus: {text}")


def expire_notes(home: Home) -> None:
    """Remove what no session came back for."""
    too_old = time.time() - KEPT_SECONDS
    for wait in home.waits.glob("*"):  # left by hooks whose daemon died
        with suppress(OSError):
            if wait.stat().st_mtime < time.time() - 60:
                wait.unlink()
    for folder in home.notes.glob("s*"):
        with suppress(OSError):  # a hook took a note meanwhile, or the folder still holds some
            for note in folder.iterdir():
                if note.stat().st_mtime < too_old:
                    note.unlink()
            if folder.stat().st_mtime < time.time() - 3600:
                folder.rmdir()


def _leave(folder: Path, sender: str, key: str, text: str) -> None:
    path = folder / f"{sender}-{hashlib.sha256(key.encode()).hexdigest()[:12]}"
    if text:
        fitting = text.encode("utf-16-le", "replace")[: 2 * CONTEXT_LIMIT]
        write_atomically(path, fitting.decode("utf-16-le", "ignore").encode())
    else:
        path.unlink(missing_ok=True)
