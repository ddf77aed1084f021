"""Asking git about a working tree without writing to it or running any of its programs."""

import os
from collections.abc import Callable
from subprocess import DEVNULL, CalledProcessError

import anyio

from eventbus.words import clip
from eventbus_sinks.checkpoint.store import Git

MOST_CHANGES = 40

_SETTINGS = ("core.fsmonitor=", "core.hooksPath=/dev/null", "core.quotePath=false")
# Submodules have settings of their own, and looking for renames can fetch from a remote.
_STATUS = ("status", "--porcelain=v1", "--branch", "--ignore-submodules=all", "--no-renames")
_LOG = ("log", "-3", "--no-show-signature", "--no-color", "--ignore-missing", "--format=%h %s")


async def read_git(folder: str, timeout: float, redact: Callable[[str], str]) -> Git | None:
    """None if the folder is no working tree, or git is missing or too slow."""

    def shown(lines: list[str]) -> list[str]:
        return [clip(redact(line), 300) for line in lines]

    with anyio.move_on_after(timeout):
        try:
            no_filters = _without_filters(await _git(folder, "config", "--list", "--name-only"))
            branch, *changes = await _git(folder, *no_filters, *_STATUS)
            commits = await _git(folder, *_LOG, "HEAD", "--")
        except (OSError, ValueError, CalledProcessError):
            return None
        return Git(
            branch=shown([branch.removeprefix("## ")])[0],
            changes=shown(changes[:MOST_CHANGES]),
            change_count=len(changes),
            commits=shown(commits),
        )
    return None


def _without_filters(keys: list[str]) -> list[str]:
    """`git status` pipes a touched file through its filter, and no one switch turns that off."""
    drivers = {key.rpartition(".")[0] for key in keys if key.startswith("filter.")}
    if any("=" in driver or "\ufffd" in driver for driver in drivers):
        raise ValueError("a filter has a name that -c cannot spell")
    off = ("clean=", "process=", "required=false")
    return [word for driver in drivers for setting in off for word in ("-c", f"{driver}.{setting}")]


async def _git(folder: str, *arguments: str) -> list[str]:
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    # No GIT_DIR from a foreground daemon's shell, no index lock, no transport.
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_ALLOW_PROTOCOL": "", "LC_ALL": "C"}
    done = await anyio.run_process(
        ["git", "-C", folder, *settings, *arguments], stdin=DEVNULL, stderr=DEVNULL, env=env
    )
    return done.stdout.decode("utf-8", "replace").split("\n")[:-1]
