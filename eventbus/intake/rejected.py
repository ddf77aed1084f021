"""Keeping what could not become an event, for the user to look at."""

import re
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from eventbus.files import write_atomically
from eventbus.hook.shim import new_id
from eventbus.intake.inbox import is_event_id
from eventbus.privacy.redact import Redactor
from eventbus.privacy.scrub import Scrubber

MAX_FILES = 100
MAX_BYTES = 64 << 10
_ESCAPE = re.compile(r'\\[nrt"/\\]')
_UNESCAPED = {"n": "\n", "r": "\r", "t": "\t"}


class Rejection(Struct):
    name: str
    reason: str
    content: bytes


def keep(folder: Path, rejections: Sequence[Rejection], scrubber: Scrubber) -> None:
    redactor = scrubber.redactor
    for rejection in rejections[-MAX_FILES:]:
        name = rejection.name if is_event_id(rejection.name) else new_id()
        record = {
            "v": 1,
            "reason": redactor.redact(_as_text(rejection.reason.encode(errors="replace")))[:500],
            "bytes": len(rejection.content),
            "text": None if scrubber.hash_prompts else _excerpt(rejection.content, redactor),
        }
        write_atomically(folder / f"{name}.json", msgspec.json.encode(record) + b"\n")
    for old in sorted(folder.glob("*.json"))[:-MAX_FILES]:
        old.unlink(missing_ok=True)


def _excerpt(content: bytes, redactor: Redactor) -> str:
    # Much more is decoded than is kept, so that a secret across the cut is seen whole.
    return redactor.redact_slice(_as_text(content[: 8 * MAX_BYTES]), 0, MAX_BYTES)[:MAX_BYTES]


def _as_text(content: bytes) -> str:
    """JSON's escapes are undone, and UTF-16's zeros dropped: either would hide a secret."""
    text = content.decode(errors="replace").replace("\0", "")
    return _ESCAPE.sub(lambda escape: _UNESCAPED.get(escape[0][1], escape[0][1]), text)
