"""What this machine can tell about a session: its git branch, and whether its client lives."""

import os
from datetime import datetime
from pathlib import Path

import psutil

from eventbus.hook.shim import pid_namespace

PID_NAMESPACE = pid_namespace().decode()
#: The system reckons a process's start from a boot time in whole seconds.
_START_SLACK_SECONDS = 2


def read_end(path: str | Path, limit: int) -> bytes:
    """The last bytes of a file, or none if it cannot be read. A FIFO does not block it."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
        try:
            size = os.fstat(descriptor).st_size
            return os.pread(descriptor, min(size, limit), max(size - limit, 0))
        finally:
            os.close(descriptor)
    except OSError:
        return b""


def git_branch(folder: str) -> str | None:
    """The branch that is checked out, or the short commit id of a detached HEAD."""
    while os.path.isabs(folder):
        git = os.path.join(folder, ".git")
        if (link := _first_line(git)).startswith("gitdir: "):  # a worktree or a submodule
            git = os.path.join(folder, link.removeprefix("gitdir: "))
        if head := _first_line(os.path.join(git, "HEAD")):
            name = head.removeprefix("ref: refs/heads/") if head.startswith("ref: ") else head[:8]
            return None if name == ".invalid" else name  # reftable keeps the real HEAD elsewhere
        if folder == (folder := os.path.dirname(folder)):
            break
    return None


def process_name(pid: int, seen_at: datetime) -> str:
    """The name of the process that had this id at `seen_at`. Empty if it is gone."""
    name, started = _inspect(pid) or ("", 0)
    return name if started <= seen_at.timestamp() + _START_SLACK_SECONDS else ""


def is_alive(pid: int, name: str, seen_at: datetime) -> bool:
    """False too if a younger process has taken the id.

    Start times move when the clock is set, as after a virtual machine's sleep. So a process
    that seems too young still counts if it has the name that the client had.
    """
    if not (found := _inspect(pid)):
        return False
    return found[1] <= seen_at.timestamp() + _START_SLACK_SECONDS or found[0] == name


def _inspect(pid: int) -> tuple[str, float] | None:
    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return None
        return ascii(process.name()), process.create_time()
    except psutil.NoSuchProcess:
        return None
    except psutil.AccessDenied:
        return "", 0


def _first_line(path: str) -> str:
    return read_end(path, 4096).decode(errors="replace").replace("\0", "").split("\n")[0].strip()
