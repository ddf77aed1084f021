"""How much longer the real client takes per tool call, with our hooks and with others."""

import json
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

from benchmarks.measure import Row, compare, interleave, sandbox
from tests.harness.api import call
from tests.harness.client import Client
from tests.harness.network import enter_private_network
from tests.receiver import Answer, Receiver
from tests.sandbox import read_json_lines

CALLS, ROUNDS = 100, 9
#: A real model takes seconds, in which an async hook runs. With instant replies, the hook and the
#: daemon compete with the client's next call for the cores.
MODELS = {"instant replies": 0.0, "replies in 30 ms": 0.03}


def run() -> list[Row]:
    enter_private_network()
    with sandbox() as bus, closing(Client(bus)) as claude, Receiver(Answer(body={})) as receiver:
        record = bus.root / "calls.jsonl"
        bus.configure(f"[sinks.file]\npath = '{record}'\nevents = ['PostToolUse']")
        bus.run("install", "--settings", bus.root / "ours.json")
        python = {"type": "command", "command": sys.executable, "args": ["-I", "-S", "-c", "pass"]}
        true = {"type": "command", "command": "true", "args": [], "async": True}
        http = {"type": "http", "url": receiver.url}
        others = {"none": [], "python": [python], "http": [http], "true": [true]}
        for name, handlers in others.items():
            hooks = {"PostToolUse": [{"hooks": handlers}]} if handlers else {}
            (bus.root / f"{name}.json").write_text(json.dumps({"hooks": hooks}))
        for number in range(CALLS):
            (bus.project / f"{number}.txt").write_text(f"File {number}\n")

        contenders = {
            name: partial(_seconds_per_call, claude, bus.root / f"{name}.json")
            for name in ("ours", *others)
        }
        rows = []
        for model, thinking in MODELS.items():
            claude.api.thinking = thinking
            rows += _rows(model, interleave(contenders, ROUNDS, warmup=1))
        made = CALLS * (ROUNDS + 1) * len(MODELS)
        assert len(receiver.requests) == made, "the http hook was timed while it did not run"
        lost = made - len({event["data"]["tool_use_id"] for event in read_json_lines(record)})
    return [*rows, Row(f"Events lost of {made:,} tool calls", str(lost), target="0", met=not lost)]


def _rows(model: str, seconds: dict[str, float]) -> list[Row]:
    added = {name: value - seconds["none"] for name, value in seconds.items()}
    ours, python, http = added["ours"], added["python"], added["http"]
    what = f"Client's added wait per tool call, {model}"
    return [
        compare(what, ours, "synchronous `python -I -S -c pass` hook", python, at_most=0.25),
        compare(what, ours, "`http` hook to a loopback server", http, at_most=1),
        compare(what, ours, "async `true`, the least that a command hook costs", added["true"]),
    ]


def _seconds_per_call(claude: Client, settings: Path) -> float:
    """Timed at the scripted API, which leaves out the client's start and end."""
    files = (claude.sandbox.project / f"{number}.txt" for number in range(CALLS))
    claude.api.script("Read them all", *(call("Read", file_path=str(file)) for file in files))
    claude.api.requests.clear()
    claude.print("Read them all", "--settings", settings)
    first, *_, last = claude.api.requests_for("Read them all")
    claude.sandbox.flush()  # the daemon's work must not slow the next contender
    return (last.time - first.time) / CALLS
