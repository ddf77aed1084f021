"""The registered hook as a whole process, beside a Python that does nothing."""

import json
import os
import socket
import sys
import time
import uuid
from contextlib import suppress
from functools import partial

from benchmarks.measure import Row, compare, interleave, sandbox
from eventbus.client import inbox_size
from eventbus.registration.command import hook_command
from tests.receiver import Receiver
from tests.sandbox import Sandbox, captured_payload, eventually

NOTHING = [sys.executable, "-I", "-S", "-c", "pass"]


def run() -> list[Row]:
    with sandbox() as bus, Receiver() as receiver:
        bus.configure(f"[sinks.webhook]\nurl = '{receiver.url}'\nevents = ['*']")
        bus.run("install")
        rows = [
            _row(bus, "1 KB tool call, sink reachable", "PostToolUse-Bash", rounds=200, at_most=1),
            _row(bus, "prompt, which looks for notes", "UserPromptSubmit", rounds=200, at_most=1),
        ]
        bus.flush()
        assert len(receiver.accepted) > 400, "the hook was timed while it stored nothing"
        # No target: the other side never reads its input.
        rows.append(_row(bus, "10 MB tool call", "PostToolUse-Write", rounds=15, extra=10_000_000))
        receiver.stop()
        rows.append(_row(bus, "1 KB tool call, sink down", "PostToolUse-Bash", 200, at_most=1))
    return rows


def _row(
    bus: Sandbox, what: str, capture: str, rounds: int, at_most: float | None = None, extra: int = 0
) -> Row:
    payload = captured_payload(capture)
    if extra:
        payload["tool_input"]["content"] = "line of code\n" * (extra // 14)
    contenders = {
        "ours": partial(time_process, bus, hook_command(bus.home), payload),
        "theirs": partial(time_process, bus, NOTHING, payload),
    }
    ours, theirs = interleave(contenders, rounds, warmup=3).values()
    return compare(f"Hook process: {what}", ours, "`python -I -S -c pass`", theirs, at_most=at_most)


def time_process(bus: Sandbox, command: list[str], payload: dict[str, object]) -> float:
    """From spawn to exit, with a socket for stdin as the client gives it."""
    content = json.dumps(payload | {"prompt_id": str(uuid.uuid4())}).encode() + b"\n"
    ours, theirs = socket.socketpair()
    start = time.perf_counter()
    with ours, suppress(ConnectionError):
        with theirs:
            stdin = [(os.POSIX_SPAWN_DUP2, theirs.fileno(), 0)]
            pid = os.posix_spawn(command[0], command, bus.env, file_actions=stdin)
        ours.sendall(content)
    assert os.waitpid(pid, 0)[1] == 0
    seconds = time.perf_counter() - start
    # The daemon's work on this event must not slow the next contender.
    eventually(lambda: not inbox_size(bus.home))
    time.sleep(0.01)
    return seconds
