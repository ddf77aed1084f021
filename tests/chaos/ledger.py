"""What went in, what came out, and where the two break the promise."""

from collections import defaultdict
from dataclasses import dataclass, field

from eventbus.settings.model import FORWARDER
from tests.chaos.sinks import FATAL_MARKS


@dataclass
class Published:
    checksum: int
    mark: str = ""
    id: str | None = None  # a hook process does not tell its id
    disk_was_full: bool = False
    #: Events of one stretch were published in turn, with no step of the clock between them.
    stretch: int | None = None


@dataclass
class Output:
    """One sink's arrivals as (number, id, checksum), and its dead letters with a reason too."""

    arrivals: list[tuple[int, str, int]]
    dead: list[tuple[int, str, int, str]] = field(default_factory=list)
    fatal_marks: tuple[str, ...] = ()
    ordered: bool = False


@dataclass
class Tally:
    arrived: int
    lost: int
    repeated: int
    dead: int
    blameless: int  # dead letters of events that the sink would have taken


class Audit:
    def __init__(self, published, outputs, counted_as_refused, other_dead=None):
        """`other_dead` has the dead letters of the default sinks and of the forwarder."""
        other_dead = other_dead or {}
        self._not_forwarded = {n for n, *_ in other_dead.get(FORWARDER, ())}
        self.breaches = []
        self._published = published
        self._ids = {n: one.id for n, one in published.items() if one.id}
        seen = {row[0] for output in outputs.values() for row in (*output.arrivals, *output.dead)}
        self.refused = {n for n, one in published.items() if one.disk_was_full} - seen
        self.refused -= self._not_forwarded
        self.counted_as_refused = counted_as_refused
        self.accepted = published.keys() - self.refused
        if len(self.refused) > counted_as_refused:  # a kill can make it count some twice
            self.breaches.append(
                f"the full disk took {len(self.refused)} events, "
                f"but status counts {counted_as_refused}"
            )
        self.tallies = {name: self._check(name, output) for name, output in outputs.items()}
        self.other_dead = {name: len(letters) for name, letters in other_dead.items()}
        for name, letters in other_dead.items():
            self._check_reasons(name, {n: reason for n, _, _, reason in letters}, fatal_marks=())

    def _check(self, sink, output):
        arrived = dict.fromkeys(n for n, _, _ in output.arrivals)
        dead = {n: reason for n, _, _, reason in output.dead}
        lost = self.accepted - arrived.keys() - dead.keys() - self._not_forwarded
        blameless = [
            (n, reason)
            for n, reason in dead.items()
            if n in self._published and self._published[n].mark not in output.fatal_marks
        ]
        self._breach(sink, "lost", sorted(lost))
        self._breach(sink, "invented or changed", self._strangers(output))
        self._check_reasons(sink, dead, output.fatal_marks)
        if output.ordered:
            self._breach(sink, "out of order", self._overtaken(arrived))
        repeated = len(output.arrivals) - len(arrived)
        return Tally(len(arrived), len(lost), repeated, len(dead), len(blameless))

    def _strangers(self, output):
        return [
            (n, id)
            for n, id, checksum, *_ in (*output.arrivals, *output.dead)
            if n not in self._published
            or checksum != self._published[n].checksum
            or id != self._ids.setdefault(n, id)
        ]

    def _check_reasons(self, sink, dead, fatal_marks):
        """Any event can have the bad luck to be in hand at three deaths of a process."""
        wrong = []
        for n, reason in dead.items():
            mark = self._published[n].mark if n in self._published else ""
            expected = FATAL_MARKS[mark if mark in fatal_marks else "crash"]
            if expected not in reason and FATAL_MARKS["crash"] not in reason:
                wrong.append((n, reason))
        self._breach(sink, "dead for the wrong reason", wrong)

    def _overtaken(self, first_arrivals):
        latest, overtaken = defaultdict(int), []
        for n in first_arrivals:
            if n in self._published and (stretch := self._published[n].stretch) is not None:
                if n < latest[stretch]:
                    overtaken.append(n)
                latest[stretch] = max(latest[stretch], n)
        return overtaken

    def _breach(self, sink, what, cases):
        if cases:
            self.breaches.append(f"{sink}: {len(cases)} {what}, such as {cases[:3]}")
