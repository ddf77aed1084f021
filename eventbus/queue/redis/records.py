"""How things are written in Redis, and read back."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, TypeVar

import msgspec

from eventbus.event import Event
from eventbus.queue.interface import Delivery, Fate, Problem, SinkStatus
from eventbus.queue.redis.server import PAGE

T = TypeVar("T")


def pages(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[at : at + PAGE] for at in range(0, len(items), PAGE))


def read_event(body: bytes) -> Event | None:
    """None for an entry that is gone or damaged."""
    try:
        return Event.from_json(body)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None


def count_of(delivery: Delivery) -> int:
    """Attempts and suspicion ride in a claim's delivery count, and so go when it does."""
    return 1 + 2 * delivery.attempts + delivery.suspect


def read_count(count: bytes | int) -> tuple[int, bool]:
    attempts, suspect = divmod(int(count) - 1, 2)
    return attempts, bool(suspect)


def read_outcome(sink: str, outcome: bytes) -> Fate:
    state: Any
    state, at, detail = outcome.decode().split(" ", 2)
    return Fate(sink, state, detail, _from_milliseconds(at))


def read_fate(name: bytes, place: bytes, outcome: bytes, count: int, problem: bytes) -> Fate:
    sink, (attempts, _) = name.decode(), read_count(count)
    if outcome:
        return read_outcome(sink, outcome)
    if place in (b"passed", b"earlier"):
        return Fate(sink, "passed", "the sink was added later" if place == b"earlier" else "")
    if problem or attempts:
        return Fate(sink, "retrying", problem.decode() or f"failed attempts so far: {attempts}")
    return Fate(sink, "held" if place == b"held" else "waiting")


def read_status(record: bytes, oldest: bytes) -> SinkStatus:
    fields, event = msgspec.json.decode(record), read_event(oldest)
    problem = None
    if "cause" in fields:
        problem = msgspec.convert(fields | {"retry_at": fields["retry_at"] or None}, Problem)
    return SinkStatus(
        name=fields["name"],
        type=fields["type"],
        backlog=fields["backlog"],
        oldest=event.time if event else None,
        sent=int(fields.get("sent", 0)),
        dead=fields["dead"],
        last_sent=_from_milliseconds(fields["last_sent"]) if "last_sent" in fields else None,
        problem=problem,
        workers=fields["workers"],
    )


def _from_milliseconds(text: str) -> datetime:
    return datetime.fromtimestamp(int(text) / 1000, UTC)
