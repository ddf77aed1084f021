"""Commands must start quickly, and must not slow down as the store fills."""

import asyncio
import subprocess
import sys
from functools import partial

from benchmarks.filling import fill
from benchmarks.measure import Row, compare, interleave, sandbox, timed
from eventbus.queue.query import Query
from eventbus.queue.sqlite import SqliteQueue
from eventbus_sinks.history import recording
from tests.sandbox import Sandbox

EVENTS = 1_000_000
ROUNDS = 15


def run() -> list[Row]:
    with sandbox() as empty, sandbox() as full:
        fill(full.home, EVENTS)
        asyncio.run(_record_history(full))
        for bus in (empty, full):
            bus.configure("[retention]\nmegabytes = 10_000")
            bus.hook({"hook_event_name": "Setup"})
            bus.flush()
        session = full.json("events", "-n", "2")[0]["session_id"]
        commands = ("status", "sessions", "report", f"events --session {session}", "jobs")
        python = [sys.executable, "-c", "import pydantic_settings"]
        contenders = {"import": timed(partial(subprocess.run, python, env=empty.env, check=True))}
        for command in commands:
            contenders[command] = timed(partial(empty.run, *command.split()))
            contenders[f"full {command}"] = timed(partial(full.run, *command.split()))
        took = interleave(contenders, ROUNDS)
    beside = '`python -c "import pydantic_settings"`'
    return [compare("`eventbus status`", took["status"], beside, took["import"], at_most=1.5)] + [
        compare(
            f"`{command.removesuffix(' ' + session)}` with {EVENTS:,} events",
            took[f"full {command}"],
            "an empty store",
            took[command],
            at_most=2,
        )
        for command in commands
    ]


async def _record_history(bus: Sandbox) -> None:
    """What the `history` sink would have kept of these events."""
    folder = bus.home.sink_folder("history")
    folder.mkdir(parents=True)
    async with SqliteQueue.open(bus.home.database) as queue:
        page = []
        async for event in queue.scan(Query(types=["Stop", "SessionEnd"])):
            page.append(event)
            if len(page) == 1000:
                recording.record(folder, page, page[0].time, False)
                page.clear()
