"""A payload with what its sender knew: when it came, from where, and in which environment."""

import hashlib
import os
import sys
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from msgspec import Struct

from eventbus.hook import shim

_EPOCH = datetime.fromtimestamp(0, UTC)
_TIME_DIGITS = 14
_STAMP_FIELDS = 3 + len(shim.STAMPED)


class Unreadable(Exception):
    """A payload that cannot become an event. The message says why and quotes none of it."""


class Stamp(Struct, frozen=True):
    origin: str
    project: str | None = None
    pid: int | None = None
    pid_namespace: str = ""
    attended: bool | None = None
    temp_dirs: tuple[str, ...] = ()
    nested: bool = False

    @classmethod
    def of(cls, origin: str, env: dict[str, str], pid_namespace: str = "") -> "Stamp":
        if origin == "http":
            return cls(origin)
        pid = env.get("CLAUDE_PID", "")
        folders = [env.get("CLAUDE_CODE_TMPDIR"), env.get("TMPDIR") or "/tmp"]
        if sys.platform == "darwin":
            folders.append("/private/tmp")  # the client uses it there whatever TMPDIR says
        return cls(
            origin,
            env.get("CLAUDE_PROJECT_DIR") or None,
            (int(pid) or None) if pid.isdecimal() and len(pid) < 10 else None,
            pid_namespace,
            {"0": False, "1": True}.get(env.get("CLAUDE_CODE_SESSION_ATTENDED", "")),
            tuple(dict.fromkeys(os.path.normpath(path) for path in folders if path)),
            env.get("EVENTBUS_NESTED", "") not in ("", "0"),
        )


class Envelope(Struct):
    id: str
    stamp: Stamp
    payload: bytes


def open_envelope(name: str, content: bytes) -> Envelope:
    """Take apart what `shim.store` wrote."""
    fields = content.split(b"\0", _STAMP_FIELDS)
    payload = fields.pop()
    if len(fields) != _STAMP_FIELDS or fields[0] != shim.FORMAT:
        raise Unreadable(f"not an inbox file of format {shim.FORMAT.decode()}")
    return Envelope(name, _read_stamp(*fields), payload)


@lru_cache(maxsize=256)
def _read_stamp(*fields: bytes) -> Stamp:
    _, origin, namespace, *values = (field[:4096].decode(errors="replace") for field in fields)
    env = dict(zip(map(bytes.decode, shim.STAMPED), values, strict=True))
    return Stamp.of(origin, env, namespace)


def microseconds_of(event_id: str) -> int:
    return int(event_id[:_TIME_DIGITS], 16)


def time_of(event_id: str) -> datetime:
    return _EPOCH + timedelta(0, 0, microseconds_of(event_id))


def derived_id(microseconds: int, seed: str) -> str:
    """The id of an event that intake raises. The same cause gives the same id."""
    digest = hashlib.blake2b(seed.encode(), digest_size=5).hexdigest()
    return f"{max(microseconds, 0):0{_TIME_DIGITS}x}{digest}"
