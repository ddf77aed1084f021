"""Running `eventbus ui` and the approvals hook in a sandbox, for tests and benchmarks."""

import json
import subprocess
import sys

from eventbus.approvals.channel import waiting_ids
from eventbus.registration.command import hook_command
from tests.sandbox import eventually, payload


class Ui:
    def __init__(self, bus, *options, env=None, open_browser=False):
        command = [sys.executable, "-m", "eventbus", "ui", "--port", "0", *options]
        command += [] if open_browser else ["--no-open"]
        self.process = bus.spawn(
            *command, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )
        self.banner = self.process.stdout.readline()
        assert self.banner, self.process.stderr.read()
        self.link = self.banner.split()[0]
        self.url, _, self.token = self.link.partition("#token=")


def permission_request(tool="Bash", session_id="s1", **tool_input):
    return payload("PermissionRequest", session_id, tool_name=tool, tool_input=tool_input)


class Asking:
    """An approvals hook that waits."""

    def __init__(self, bus, request, env=None):
        before = waiting_ids(bus.home)
        self.process = bus.spawn(
            *hook_command(bus.home, "approve"),
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        with self.process.stdin as stdin:
            stdin.write(json.dumps(request).encode() + b"\n")
        (self.id,) = eventually(lambda: waiting_ids(bus.home) - before)

    def decision(self):
        """What it tells the client once it has ended: None leaves it to the terminal."""
        assert self.process.wait(20) == 0
        if printed := self.process.stdout.read():
            output = json.loads(printed)["hookSpecificOutput"]
            assert output["hookEventName"] == "PermissionRequest"
            return output["decision"]
        return None
