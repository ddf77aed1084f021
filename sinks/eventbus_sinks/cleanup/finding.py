"""Which temporary files are a session's own."""

import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import combinations, takewhile
from pathlib import Path, PurePath
from typing import NamedTuple

from eventbus.errors import did_you_mean
from eventbus.session import Session
from eventbus_sinks.cleanup.trees import is_own_folder

CLIENTS_FOLDER = f"claude-{os.getuid()}/*/{{session_id}}"
SESSION_FILES = "claude_*_{session_id}*"

_ID = "{session_id}"
_PROJECT = "{project}"
_SAFE_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,127}")
#: An id that is shorter than this turns up in other names by chance.
_DISTINCTIVE = 6
_UUID = re.compile(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")


class Found(NamedTuple):
    #: A folder that the client or the user named. From there on, no link is followed.
    base: Path
    path: Path


def check_pattern(pattern: str) -> str:
    for name in re.findall(r"\{[^{}]*\}", pattern):
        if name not in (_ID, _PROJECT):
            raise ValueError(f"unknown placeholder {name}{did_you_mean(name, (_ID, _PROJECT))}")
    parts = PurePath(pattern).parts
    if _ID not in pattern:
        raise ValueError(f"a pattern must hold {_ID}, or it would match other sessions' files")
    if ".." in parts or "**" in pattern or "\0" in pattern:
        raise ValueError("a pattern cannot hold '..', '**' or NUL")
    if _PROJECT in pattern.removeprefix(f"{_PROJECT}/"):
        raise ValueError(f"{_PROJECT} can only be the first folder of a pattern")
    if pattern.startswith(("~", "$")) and parts[0] != "~":
        raise ValueError(f"start with /, ~/ or {_PROJECT}/, or with a name in the temp folder")
    if any(_ID in wild for wild in re.findall(r"\[.*\]", pattern)):
        raise ValueError(f"{_ID} cannot stand between [ and ]")
    return pattern


def is_safe_id(session_id: str) -> bool:
    return bool(_SAFE_ID.fullmatch(session_id))


def find(session: Session, patterns: Sequence[str]) -> list[Found]:
    """Only for a session with a safe id."""
    found = {
        path: Found(base, path)
        for pattern in patterns
        for base, parts in _starts(pattern, session)
        for path in _match(base, parts, session.id)
    }
    return [found[path] for path in sorted(found) if found.keys().isdisjoint(path.parents)]


def rival_ids(found: Found, session_id: str) -> set[str]:
    """Longer ids that it may be named after: `claude_x_ci_job_2` holds `ci_job` and `job_2`."""
    if _UUID.fullmatch(session_id):
        return set()
    runs = re.findall(r"[\w-]+", str(found.path.relative_to(found.base)))
    return {
        longer
        for words in (run.split("_") for run in runs)
        for start, end in combinations(range(len(words) + 1), 2)
        if session_id in (longer := "_".join(words[start:end])) and longer != session_id
    }


def _starts(pattern: str, session: Session) -> Iterator[tuple[Path, Sequence[str]]]:
    parts = PurePath(os.path.expanduser(pattern)).parts
    if parts[0] == _PROJECT:
        bases, parts = [session.project or ""], parts[1:]
    elif os.path.isabs(parts[0]):
        literal = list(takewhile(lambda part: not re.search(r"[*?\[{]", part), parts))
        bases, parts = [os.path.join(*literal)], parts[len(literal) :]
    else:
        bases = session.temp_dirs
    for base in bases:
        if os.path.isabs(base) and os.path.isdir(base):
            yield Path(base).resolve(), parts


def _match(folder: Path, parts: Sequence[str], session_id: str) -> Iterator[Path]:
    try:
        names = os.listdir(folder)
    except OSError:
        return
    for name in names:
        if not _fits(name, parts[0], session_id):
            continue
        if len(parts) == 1:
            yield folder / name
        elif is_own_folder(folder / name):
            yield from _match(folder / name, parts[1:], session_id)


def _fits(name: str, part: str, session_id: str) -> bool:
    glob = part.replace(_ID, session_id)
    if not fnmatchcase(name, glob):
        return False
    if _ID not in part or _UUID.fullmatch(session_id):
        return True
    if len(session_id) < _DISTINCTIVE and _skeleton(name) != _skeleton(glob):
        return False  # `1` must not take `claude_log_<another session>_1`
    # Other ids vary in length, and `build-1` must not take the files of `build-12` or `build-1-b`.
    before, _, after = part.partition(_ID)
    start = r"(?<![A-Za-z0-9-])" if before.endswith("*") else ""
    end = r"(?![A-Za-z0-9-])" if after.startswith("*") else ""
    return bool(re.search(start + session_id + end, name))


def _skeleton(text: str) -> str:
    """A name and a glob have the same one if the wildcards stand for letters and dots alone."""
    return re.sub(r"[A-Za-z.*?]", "", text)
