import fcntl
import json
import subprocess
import tomllib

import pytest

from eventbus.gate.trial import Trial
from eventbus.hook.matcher import Call
from eventbus.registration.command import hook_command
from eventbus.settings.rules import Rule
from tests.sandbox import payload


@pytest.fixture
def project(tmp_path):
    """It is ~/shop."""
    folder = tmp_path / "in-process/shop"
    folder.mkdir()
    return folder


@pytest.fixture
def outcomes(project):
    """What rules in TOML make of one hook call, decided in this process."""

    def decide(toml, event="PreToolUse", tool=None, **fields):
        rules = [Rule(**table) for table in tomllib.loads(toml)["rules"]]
        if tool:
            fields = {"tool_name": tool, "tool_input": fields}
        data = payload(event, cwd=str(project), **fields)
        return Trial(rules).sample([Call(event, data, str(project), follow_links=True)])

    return decide


@pytest.fixture
def gate(bus):
    """Run the gate as the client does, and return its answer. No daemon can start."""
    bus.home.create()
    lock = bus.home.lock.open("w")
    fcntl.flock(lock, fcntl.LOCK_EX)

    def call(event="PreToolUse", tool=None, *, raw=None, env=None, top=None, **fields):
        if tool:
            fields = {"tool_name": tool, "tool_input": fields}
        data = payload(event, cwd=str(bus.project)) | fields | (top or {})
        done = subprocess.run(
            hook_command(bus.home, "gate"),
            input=json.dumps(data).encode() if raw is None else raw,
            env=bus.env | {"CLAUDE_PROJECT_DIR": str(bus.project)} | (env or {}),
            capture_output=True,
            timeout=60,
        )
        assert (done.returncode, done.stderr) == (0, b"")
        answer = json.loads(done.stdout or "{}")
        return answer | answer.pop("hookSpecificOutput", {})

    call.release_daemon = lock.close
    with lock:
        yield call
