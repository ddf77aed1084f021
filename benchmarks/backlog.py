"""Ten times the backlog must cost no more memory, and no more time for each event."""

from benchmarks.measure import Row, compare, sandbox
from benchmarks.throughput import drain
from eventbus.words import size

SMALL, LARGE = 100_000, 1_000_000


def run() -> list[Row]:
    """A million inbox files take 4 GB, which the system may not keep cached. tmpfs shows that."""
    return [*_rows("on disk", None), *_rows("on tmpfs", "/dev/shm")]


def _rows(place: str, folder: str | None) -> list[Row]:
    seconds, memory = {}, {}
    for events in (SMALL, LARGE):
        with sandbox(folder) as bus:
            total, memory[events] = drain(bus, events, old=True)
            seconds[events] = total / events
    what, beside = f"Draining {LARGE:,} events {place}", f"{SMALL:,}"
    return [
        compare(
            f"{what}: time each", seconds[LARGE], beside, seconds[SMALL], show=_micro, at_most=1.2
        ),
        compare(
            f"{what}: peak memory", memory[LARGE], beside, memory[SMALL], show=size, at_most=1.2
        ),
    ]


def _micro(seconds: float) -> str:
    return f"{seconds * 1e6:.0f} µs"
