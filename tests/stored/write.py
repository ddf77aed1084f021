"""Writes this version's state folder for later versions to open: `python -m tests.stored.write`.

It needs Linux: in namespaces of its own, the machine is called laptop and the files are under
/srv/dev, so that nothing of the real one gets into them.
"""

import json
import os
import shutil
import subprocess
import sys
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from eventbus import client
from eventbus.registration.command import hook_command
from tests.receiver import Answer, Receiver
from tests.sandbox import Sandbox, captured_session, eventually, payload

CONFIG = """
[retention]
days = 36500

[sinks.tasks]
keep = "36500d"

[sinks.checkpoint]
keep = "36500d"

[sinks.cleanup]
keep = "36500d"

[sinks.history]
keep_text = "36500d"

[sinks.webhook]
url = "{url}"
events = ["Notification"]

[[rules]]
action = "backup"
"""
LISTINGS = (
    "events",
    "dead list",
    "tasks",
    "checkpoints",
    "trash",
    "backups",
    "sessions --since 2020-01-01",
)


def listings(bus):
    """What each command prints, with the state folder's place left out."""
    printed = {line: bus.run(*line.split(), "--json", env={"TZ": "UTC"}) for line in LISTINGS}
    return {
        line: json.loads(done.stdout.replace(str(bus.home.root), "STATE"))
        for line, done in printed.items()
    }


def write(bus, target):
    bus.env["TZ"] = "UTC"
    session = captured_session("tasks")
    (bus.tmp / f"claude_notes_{session[0]['session_id']}.txt").write_text("scratch\n")
    (bus.project / "cart.py").write_text("total = 0\n")
    with Receiver(Answer(status=400)) as refusing:
        bus.configure(CONFIG.format(url=refusing.url))
        edit = {"file_path": str(bus.project / "cart.py")}
        call = json.dumps(payload("PreToolUse", tool_name="Edit", tool_input=edit))
        subprocess.run(
            hook_command(bus.home, "gate"), input=call, text=True, env=bus.env, check=True
        )
        bus.play([*session, payload("Notification", message="dead")])
        bus.flush()
    bus.hook(payload("Notification", message="owed"))
    eventually(lambda: any(sink["problem"] for sink in bus.json("status")["sinks"]))
    bus.run("stop")
    client.submit(bus.home, json.dumps(payload("Notification", message="in the inbox")).encode())

    shutil.rmtree(target, ignore_errors=True)
    expected = listings(bus)
    passing = shutil.ignore_patterns("wake", "daemon.*", "*.cache", "*-wal", "*-shm")
    shutil.copytree(bus.home.root, target / "state", ignore=passing)
    (target / "listings.json").write_text(json.dumps(expected, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    if sys.argv[1:] != ["inside"]:
        enter = 'mount -t tmpfs tmpfs /srv && hostname laptop && exec "$@"'
        command = [sys.executable, "-m", "tests.stored.write", "inside"]
        os.execvp("unshare", ["unshare", "-rmu", "sh", "-c", enter, "sh", *command])
    with closing(Sandbox(Path("/srv/dev"))) as sandbox:
        write(sandbox, Path(__file__).parent / version("eventbus"))
