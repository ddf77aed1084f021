"""The events of a run: made from the seed, published, and written down."""

import json
import subprocess

from tests.chaos.ledger import Published
from tests.chaos.machine import HERE
from tests.chaos.sinks import FATAL_MARKS, PASSING_MARKS, checksum
from tests.sandbox import payload

#: Few enough that their ids fit in a pipe while nobody reads it.
LARGEST_BURST = 500
_WORDS = ["cart", "total", "naïve", "注文", "🙂", '"quoted"', "back\\slash", "two\nlines"]
_TYPES = ["PostToolUse"] * 16 + ["UserPromptSubmit", "Notification", "Stop", "PreCompact"]


class Traffic:
    def __init__(self, machine, random, events):
        self.published = {}
        self.stretch = 0
        self.disk_is_full = False
        self._machine, self._random = machine, random
        self._unanswered = []
        marks = [*FATAL_MARKS, *PASSING_MARKS] * (1 + events // 10_000)
        self._marks = dict(zip(random.sample(range(events), len(marks)), marks, strict=True))
        self._producer = machine.spawn(
            machine.python,
            "-P",
            HERE / "producer.py",
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    def start_burst(self, count):
        """It is still being published when this returns."""
        self.finish_burst()
        for _ in range(count):
            n, line = self._next(self.stretch)
            self._producer.stdin.write(line)
            self._unanswered.append(n)
        self._producer.stdin.flush()

    def finish_burst(self):
        for n in self._unanswered:
            self.published[n].id = self._producer.stdout.readline().decode().strip()
            assert self.published[n].id, "the producer has died"
        self._unanswered.clear()

    def run_hook(self):
        """One event through a hook process, which is on the real clock."""
        n, line = self._next(stretch=None)
        self._machine.hook(line)
        return n

    def _next(self, stretch):
        n, random = len(self.published), self._random
        type, session_id = random.choice(_TYPES), f"s{random.randrange(8)}"
        mark = self._marks.get(n, "")
        text = " ".join(random.choices(_WORDS, k=random.choice((2, 20, 20, 100))))
        fields = {"n": n, "mark": mark, "cwd": str(self._machine.project)}
        if type == "PostToolUse":
            fields |= {"tool_name": "Grep", "tool_input": {"pattern": text}, "tool_use_id": f"t{n}"}
        else:
            fields["prompt" if type == "UserPromptSubmit" else "message"] = text
        self.published[n] = Published(
            checksum(type, session_id, fields), mark, None, self.disk_is_full, stretch
        )
        return n, json.dumps(payload(type, session_id, **fields)).encode() + b"\n"
