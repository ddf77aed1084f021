"""What happens on a disk that is really full. `test_faults` runs each in its own mounts."""

import json
import sys
from contextlib import closing
from pathlib import Path

from tests.chaos.machine import Machine
from tests.sandbox import eventually, payload, read_json_lines


def emit_fails_and_status_says_why(machine):
    machine.hook(payload("Notification"))
    machine.flush()
    machine.disk.fill()
    refused = machine.run("emit", input=json.dumps(payload("Notification")), status=1)
    assert "No space left" in refused.stderr
    assert "is full" in machine.run("status").stdout

    machine.run("stop")
    machine.disk.fill()
    asleep = machine.run("status", status=None)
    assert "is full" in asleep.stdout + asleep.stderr


def a_daemon_that_starts_there_waits_for_room(machine):
    audit = machine.root / "audit.jsonl"
    machine.configure(f'[sinks.file]\npath = "{audit}"')
    machine.disk.fill(spare=16 << 10)
    machine.hook(payload("Stop"))
    eventually(lambda: "events.db" in machine.log())
    machine.disk.free()
    eventually(lambda: read_json_lines(audit))


SCENARIOS = (emit_fails_and_status_says_why, a_daemon_that_starts_there_waits_for_room)

if __name__ == "__main__":
    with closing(Machine(Path(sys.argv[2]), 32 << 20)) as small:
        globals()[sys.argv[1]](small)
