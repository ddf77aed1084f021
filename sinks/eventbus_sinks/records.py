"""What the stores of the tasks, checkpoint and cleanup sinks share: small JSON files with ids."""

import hashlib
import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Protocol, TypeVar

import msgspec

from eventbus.errors import UserError

log = logging.getLogger("eventbus.sinks")


class _HasId(Protocol):
    @property
    def id(self) -> str: ...


T = TypeVar("T")
Named = TypeVar("Named", bound=_HasId)


def short_id(*parts: str) -> str:
    """An id to type and to name a file with. The same parts give the same id."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:10]


def session_key(session_id: str) -> str:
    """Session ids are foreign text, so files are named after a hash of them."""
    return hashlib.sha256(ascii(session_id).encode()).hexdigest()[:24]


def key_glob(session_id: str | None) -> str:
    """Matches the key of one session, or of any."""
    return "*" if session_id is None else session_key(session_id)


def read_each(paths: Iterable[Path], type: type[T]) -> Iterator[T]:
    """A file that is damaged, or in another version's format, hides none of the others."""
    for path in paths:
        try:
            yield msgspec.json.decode(path.read_bytes(), type=type)
        except FileNotFoundError:
            continue
        except (msgspec.DecodeError, UnicodeError) as error:
            log.warning("Skipping %s: %s", path, error)


def pick(records: Sequence[Named], typed: str, noun: str) -> Named:
    """The one record whose id starts with what the user typed."""
    prefix = typed.strip().lower()
    found = [record for record in records if prefix and record.id.startswith(prefix)]
    if not found:
        raise UserError(f"No {noun} has the id {typed!r}.")
    if len(found) > 1:
        raise UserError(f"More than one {noun} has an id that starts with {typed!r}. Type more.")
    return found[0]


def expire(paths: Iterable[Path], seconds: float, most: int | None = None) -> None:
    """Delete the files not written for `seconds`, and the oldest of those beyond `most`."""
    now = datetime.now(UTC).timestamp()
    ages = []
    for path in paths:
        with suppress(FileNotFoundError):
            ages.append((now - path.stat().st_mtime, path))
    for rank, (age, path) in enumerate(sorted(ages)):
        if age > seconds or (most is not None and rank >= most):
            path.unlink(missing_ok=True)
