"""A running job must slow neither the hook nor another sink."""

import json
import statistics
import sys
import time
from datetime import datetime
from functools import partial

from benchmarks.measure import Row, compare, sandbox, timed
from tests.sandbox import Sandbox, captured_payload, eventually, read_json_lines

JOB_SECONDS = 10
ROUNDS = 3
_PAUSE = 0.05

# It keeps one core busy and prints as it goes, as a test suite does.
_JOB = f"""
import pathlib, time
mark = pathlib.Path("running")
mark.touch()
end = time.monotonic() + {JOB_SECONDS}
while time.monotonic() < end:
    print(sum(range(20_000)))
mark.unlink()
"""

_PROBE = """
import json, time
from eventbus import Sink

class Probe(Sink):
    async def send(self, event):
        line = json.dumps([time.time(), event.time.isoformat()])
        with open({log!r}, "a") as log:
            print(line, file=log)
"""


def run() -> list[Row]:
    return [*_beside_a_job("low"), *_beside_a_job("idle")]  # the default, and the lowest


def _beside_a_job(priority: str) -> list[Row]:
    with sandbox() as bus:
        probe = bus.root / "probe.py"
        probe.write_text(_PROBE.format(log=str(bus.root / "arrivals")))
        bus.configure(f"""
            [sinks.probe]
            type = "{probe}"
            events = ["PostToolUse"]

            [sinks.job]
            type = "command"
            command = {json.dumps([sys.executable, "-c", _JOB])}
            events = ["Stop"]
            priority = "{priority}"
        """)
        _sample(bus, seconds=2)  # starts the daemon and warms it
        idle: list[tuple[float, float]] = []
        busy: list[tuple[float, float]] = []
        for _ in range(ROUNDS):
            idle += _sample(bus, seconds=JOB_SECONDS - 2)
            bus.hook(captured_payload("Stop", cwd=str(bus.project)))
            eventually((bus.project / "running").exists)
            busy += _sample(bus, seconds=JOB_SECONDS - 2)
            assert (bus.project / "running").exists(), "the job ended before the samples did"
            bus.flush()

    return [
        compare(
            f"{what} while a {JOB_SECONDS} s job of {priority} priority runs",
            statistics.median(sample[index] for sample in busy),
            "no job",
            statistics.median(sample[index] for sample in idle),
            at_most=1.1,
        )
        for index, what in enumerate(["The hook's time", "Another sink's latency"])
    ]


def _sample(bus: Sandbox, seconds: float) -> list[tuple[float, float]]:
    """For each event: how long its hook took, and how long after its stamp the probe had it."""
    log = bus.root / "arrivals"
    log.unlink(missing_ok=True)
    hook_times: list[float] = []
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        call = {"cwd": str(bus.project), "tool_use_id": f"toolu_{time.time_ns()}"}
        payload = json.dumps(captured_payload("PostToolUse-Read", **call)).encode() + b"\n"
        hook_times.append(timed(partial(bus.hook, payload))())
        time.sleep(_PAUSE)
    eventually(lambda: len(read_json_lines(log)) == len(hook_times))
    latencies = [at - datetime.fromisoformat(sent).timestamp() for at, sent in read_json_lines(log)]
    return list(zip(hook_times, latencies, strict=True))
