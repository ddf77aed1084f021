"""Measuring, copying, merging and removing a file or a folder, never through a symlink."""

import filecmp
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path


def is_own_folder(path: Path) -> bool:
    try:
        status = path.lstat()
    except OSError:
        return False
    return stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid()


def measure(root: Path) -> tuple[int, int]:
    """Its bytes, and how many files. Raises PermissionError unless all are this user's own."""
    device, size, files = root.parent.stat().st_dev, 0, 0
    for path, status in _walk(root):
        files += 1
        if status.st_uid != os.getuid():
            raise PermissionError(f"{path} belongs to another user")
        if stat.S_ISDIR(status.st_mode) and status.st_dev != device:
            raise PermissionError(f"{path} is a mount point")
        if stat.S_ISREG(status.st_mode):
            size += status.st_size
    return size, files


def sizes(root: Path) -> list[tuple[int, Path]]:
    """Each regular file, after its bytes."""
    return [(status.st_size, path) for path, status in _walk(root) if stat.S_ISREG(status.st_mode)]


def copy(source: Path, target: Path) -> None:
    """The copy is on disk when this returns. Sockets and pipes hold no data and are left out."""
    folders = []
    for path, status in _walk(source):
        twin = target / path.relative_to(source)
        if stat.S_ISDIR(status.st_mode):
            twin.mkdir(mode=0o700)
            folders.append((path, twin))
        elif stat.S_ISLNK(status.st_mode):
            twin.symlink_to(os.readlink(path))
        elif stat.S_ISREG(status.st_mode):
            shutil.copy2(path, twin, follow_symlinks=False)
            sync(twin)
    for path, twin in reversed(folders):
        shutil.copystat(path, twin)
        sync(twin)


def merge(source: Path, target: Path) -> list[Path]:
    """Move `source` to `target`, overwriting nothing. Returns what had to take another name."""
    if not os.path.lexists(target):
        _move(source, target)
        return []
    if is_own_folder(source) and is_own_folder(target):
        source.chmod(0o700)
        renamed = [
            new for name in os.listdir(source) for new in merge(source / name, target / name)
        ]
        source.rmdir()
        return renamed
    if _same(source, target):
        source.unlink()
        return []
    names = (f"{target.name[:200]}.restored{number if number > 1 else ''}" for number in count(1))
    beside = next(path for name in names if not os.path.lexists(path := target.with_name(name)))
    _move(source, beside)
    return [beside]


def remove(root: Path) -> None:
    if not is_own_folder(root):
        root.unlink(missing_ok=True)
        return
    paths = []
    for path, status in _walk(root):
        paths.append((path, is_folder := stat.S_ISDIR(status.st_mode)))
        if is_folder:
            path.chmod(0o700)  # some build tools leave read-only folders
    for path, is_folder in reversed(paths):
        (os.rmdir if is_folder else os.unlink)(path)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _walk(root: Path) -> Iterator[tuple[Path, os.stat_result]]:
    """A folder comes before what is in it. No recursion, so no depth is too great."""
    waiting = [root]
    while waiting:
        path = waiting.pop()
        with suppress(FileNotFoundError):
            status = path.lstat()
            yield path, status
            if stat.S_ISDIR(status.st_mode):
                waiting += path.iterdir()


def _move(source: Path, target: Path) -> None:
    """A read-only folder cannot be renamed into another."""
    mode = source.lstat().st_mode
    if read_only := stat.S_ISDIR(mode) and not mode & stat.S_IWUSR:
        source.chmod(mode | stat.S_IWUSR)
    source.rename(target)
    if read_only:
        target.chmod(mode)


def _same(one: Path, other: Path) -> bool:
    if one.is_symlink() and other.is_symlink():
        return os.readlink(one) == os.readlink(other)
    are_files = all(stat.S_ISREG(path.lstat().st_mode) for path in (one, other))
    return are_files and filecmp.cmp(one, other, shallow=False)
