"""From a full inbox to four sinks, through the real daemon, beside huey on SQLite."""

import asyncio
import json
import os
import tempfile
import time
from functools import partial
from itertools import islice

import psutil
from huey import SqliteHuey

from benchmarks.filling import fill_inbox, payloads
from benchmarks.measure import Row, compare, interleave, per_second, sandbox
from eventbus import client
from eventbus.queue.sqlite import SqliteQueue
from eventbus.settings.model import DEFAULT_SINKS
from tests.sandbox import Sandbox

EVENTS = 50_000
SINKS = 4

_SINK = """
from eventbus import Sink

class Nothing(Sink):
    cooperative = {cooperative}

    async def send(self, event):
        pass
"""


def run() -> list[Row]:
    rates = interleave(
        {
            "ours": partial(_ours, cooperative=True),
            "isolated": partial(_ours, cooperative=False),
            "huey": partial(_huey, tasks_per_event=SINKS),
            "huey, one task": partial(_huey, tasks_per_event=1),
        },
        rounds=3,
        warmup=0,
    )
    what, huey = "Inbox to four sinks on SQLite", "huey, a task for each sink"
    row = partial(compare, show=per_second)
    return [
        row(what, rates["ours"], huey, rates["huey"], at_least=4),
        row("The same, each sink on its own thread", rates["isolated"], huey, rates["huey"]),
        row(what, rates["ours"], "huey, one task for all four", rates["huey, one task"]),
    ]


def drain(
    bus: Sandbox, events: int, *, cooperative: bool = True, old: bool = False
) -> tuple[float, int]:
    """The seconds that a warm daemon takes for this many events, and its peak memory."""
    (bus.root / "nothing.py").write_text(_SINK.format(cooperative=cooperative))
    bus.configure(
        "".join(f"[sinks.{name}]\nenabled = false\n" for name in DEFAULT_SINKS)
        + "".join(f'[sinks.s{n}]\ntype = "{bus.root}/nothing.py"\n' for n in range(SINKS))
    )
    bus.hook({"hook_event_name": "Setup"})
    bus.flush()
    (daemon,) = bus.daemons()
    daemon.suspend()  # so that no timer of its own gives it a head start
    fill_inbox(bus.home, events)
    if old:
        os.sync()  # files that have reached the disk are slower to delete
    start = time.perf_counter()
    daemon.resume()
    client.wake(bus.home)
    peak = asyncio.run(_until_sent(bus, daemon, events + 1))
    return time.perf_counter() - start, peak


async def _until_sent(bus: Sandbox, daemon: psutil.Process, events: int) -> int:
    peak = 0
    async with SqliteQueue.open(bus.home.database) as queue:
        while await queue.database.value("SELECT min(sent) FROM sinks") < events:
            peak = max(peak, daemon.memory_info().rss)
            await asyncio.sleep(0.02)
    return peak


def _ours(cooperative: bool) -> float:
    with sandbox() as bus:
        return EVENTS / drain(bus, EVENTS, cooperative=cooperative)[0]


def _huey(tasks_per_event: int) -> float:
    """Its fastest way: no fsync, no results, and one thread with no consumer's polling."""
    events = [json.loads(payload) for payload in islice(payloads(), EVENTS // 5)]
    with tempfile.TemporaryDirectory() as folder:
        huey = SqliteHuey(filename=f"{folder}/huey.db", fsync=False, results=False)
        send = huey.task(name="send")(lambda event: None)
        start = time.perf_counter()
        for event in events:
            for _ in range(tasks_per_event):
                send(event)
        while task := huey.dequeue():
            huey.execute(task)
        return len(events) / (time.perf_counter() - start)
