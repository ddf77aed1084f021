"""What the benchmarks share. Only a ratio within one run says much, so that is what they report."""

import importlib
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.sandbox import Sandbox


@dataclass(frozen=True)
class Row:
    """A line of the table. A figure with nothing beside it needs only `what` and `ours`."""

    what: str
    ours: str
    beside: str = ""
    theirs: str = ""
    ratio: float | None = None
    target: str = ""
    met: bool | None = None


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:,.1f} ms"


def per_second(rate: float) -> str:
    return f"{rate:,.0f}/s"


def compare(
    what: str,
    ours: float,
    beside: str,
    theirs: float,
    *,
    show: Callable[[float], str] = milliseconds,
    at_most: float | None = None,
    at_least: float | None = None,
) -> Row:
    """The row for `ours / theirs`, with a target if a bound is given."""
    ratio, target, met = ours / theirs, "", None
    if at_most is not None:
        target, met = f"≤ {at_most}x", ratio <= at_most
    elif at_least is not None:
        target, met = f"≥ {at_least}x", ratio >= at_least
    return Row(what, show(ours), beside, show(theirs), ratio, target, met)


def timed(action: Callable[[], object]) -> Callable[[], float]:
    """A contender for `interleave` whose figure is the seconds that `action` takes."""

    def measure() -> float:
        start = time.perf_counter()
        action()
        return time.perf_counter() - start

    return measure


def interleave(
    contenders: Mapping[str, Callable[[], float]], rounds: int, warmup: int = 1
) -> dict[str, float]:
    """The median figure of each. They take turns in a rotating order, to share out the noise."""
    names = list(contenders)
    figures: dict[str, list[float]] = {name: [] for name in names}
    for number in range(warmup + rounds):
        first = number % len(names)
        for name in names[first:] + names[:first]:
            figures[name].append(contenders[name]())
    return {name: statistics.median(figures[name][warmup:]) for name in names}


@contextmanager
def sandbox(within: str | None = None) -> Iterator[Sandbox]:
    """The tests' `bus`: a throwaway home, whose processes end with the block."""
    with (
        tempfile.TemporaryDirectory(prefix="eventbus-bench-", dir=within) as root,
        closing(Sandbox(Path(root))) as bus,
    ):
        yield bus


def rows_of(name: str) -> list[Row]:
    rows: list[Row] = importlib.import_module(f"benchmarks.{name}").run()
    return rows


def table(rows: list[Row]) -> str:
    lines = [("What", "eventbus", "Beside", "Theirs", "Ratio", "Target", "Met"), ("---",) * 7]
    for row in rows:
        ratio = "" if row.ratio is None else f"{row.ratio:.2f}x"
        met = {True: "yes", False: "**no**", None: ""}[row.met]
        lines.append((row.what, row.ours, row.beside, row.theirs, ratio, row.target, met))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
