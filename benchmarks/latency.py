"""A notification through the bus, beside a standard-library hook that posts the event itself."""

import itertools
import json
import resource
import subprocess
import sys
import time
from functools import partial

from benchmarks.measure import Row, compare, interleave, sandbox
from eventbus.registration.command import hook_command
from tests.receiver import Receiver
from tests.sandbox import captured_payload, eventually

DIRECT_HOOK = """
import sys, urllib.request
headers = {"Content-Type": "application/json"}
request = urllib.request.Request(sys.argv[1], sys.stdin.buffer.read(), headers)
urllib.request.urlopen(request, timeout=10).read()
"""
BESIDE = "a urllib hook, `-I -S`"
PERIOD = 0.1
EVENTS_PER_ROUND = 50


def run() -> list[Row]:
    """The daemon is warm and runs its default sinks too. Every event becomes one request."""
    return [
        *_rows("a tool call, posted as it is", "PostToolUse-Bash", 'events = ["*"]'),
        *_rows("an alert with no hold", "PermissionRequest-Bash", 'format = "messages"\nhold = 0'),
    ]


def _rows(what: str, capture: str, options: str) -> list[Row]:
    numbers = itertools.count()
    with sandbox() as bus, Receiver() as receiver:
        bus.configure(f'[sinks.webhook]\nurl = "{receiver.url}"\n{options}')
        commands = {
            "ours": hook_command(bus.home),
            "theirs": [sys.executable, "-I", "-S", "-c", DIRECT_HOOK, receiver.url],
        }

        def latency(command: list[str]) -> float:
            tool_input = {"command": f"make target-{next(numbers)}"}
            payload = json.dumps(captured_payload(capture, tool_input=tool_input))
            before, start = len(receiver.requests), time.perf_counter()
            subprocess.run(command, input=payload.encode(), env=bus.env, check=True)
            eventually(lambda: len(receiver.requests) > before)
            time.sleep(max(start + PERIOD - time.perf_counter(), 0))
            arrived: float = receiver.requests[before].time
            return arrived - start

        def cpu_seconds() -> float:
            """Of the hooks that have ended, and of the daemon, which is no child of ours."""
            hooks = resource.getrusage(resource.RUSAGE_CHILDREN)
            return float(hooks.ru_utime + hooks.ru_stime + sum(daemon.cpu_times()[:4]))

        def cpu_per_event(command: list[str]) -> float:
            before = cpu_seconds()
            for _ in range(EVENTS_PER_ROUND):
                latency(command)
            return (cpu_seconds() - before) / EVENTS_PER_ROUND

        latency(commands["ours"])
        (daemon,) = bus.daemons()
        times = interleave({k: partial(latency, c) for k, c in commands.items()}, 60, warmup=5)
        cpu = interleave({k: partial(cpu_per_event, c) for k, c in commands.items()}, 3, warmup=0)

    what_times = f"Hook's start to the webhook: {what}"
    what_cpu = f"CPU of hook and daemon at 10 events a second: {what}"
    return [
        compare(what_times, times["ours"], BESIDE, times["theirs"], at_most=0.33),
        compare(what_cpu, cpu["ours"], BESIDE, cpu["theirs"], at_most=0.25),
    ]
