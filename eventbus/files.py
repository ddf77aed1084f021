"""Writing files so that no reader sees half of one. Part of the public API."""

import os
import shutil
import tempfile
from pathlib import Path


def make_private_folder(folder: Path) -> None:
    """Like `mkdir -p`, with every new level closed to other users."""
    if not folder.is_dir():
        make_private_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)


def disk_is_full(folder: Path) -> bool:
    """Whether less than a megabyte is left there."""
    return folder.is_dir() and shutil.disk_usage(folder).free < 1_000_000


def write_atomically(path: Path, content: bytes, mode: int = 0o600) -> None:
    make_private_folder(path.parent)
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".draft-")
    try:
        with open(descriptor, "wb") as file:
            os.fchmod(descriptor, mode)
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        os.replace(draft, path)
    except BaseException:
        os.unlink(draft)
        raise
