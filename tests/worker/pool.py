"""Real workers for a test, which end with their sandbox, and a quick way to run commands."""

import json
import re
import sys
from itertools import count

import httpx
from click.testing import CliRunner

from eventbus.cli import main
from tests.redis_server import PASSWORD
from tests.sandbox import eventually

_numbers = count()


def command(sandbox, *args, input=None, env=None, status=0):
    """Run `eventbus` in this process, which spares its imports. Returns all that it printed."""
    env = sandbox.env | (env or {})
    result = CliRunner().invoke(main, args, input, env, catch_exceptions=False)
    assert status in (None, result.exit_code), result.output
    assert PASSWORD not in result.output
    return result.output


def listed(sandbox, *args):
    return json.loads(command(sandbox, *args, "--json"))


def emit(sandbox, payloads, *options, status=0):
    text = "\n".join(map(json.dumps, payloads))
    return sandbox.run("emit", *options, input=text, status=status).stderr


class WorkerProcess:
    """`eventbus worker` with the sandbox's config, and a state folder of its own."""

    def __init__(self, sandbox, *options, env=None):
        folder = sandbox.root / f"worker-{next(_numbers)}"
        folder.mkdir()
        self._log = folder / "log"
        with self._log.open("wb") as log:
            self.process = sandbox.spawn(
                *(sys.executable, "-m", "eventbus", "worker", "--port", "0", *options),
                env={"EVENTBUS_HOME": str(folder / "state")} | (env or {}),
                stderr=log,
            )

    @property
    def log(self):
        return self._log.read_text()

    def said(self, pattern):
        """Wait for a line of the log."""

        def found():
            ended = self.process.poll() is not None
            match = re.search(pattern, self.log)
            assert match or not ended, self.log
            return match

        return eventually(found, timeout=60)

    def ready(self):
        """Wait until its sinks are enrolled and started."""
        self.said(r'worker(: |", "message": ")runs ')
        return self

    def get(self, path):
        port = self.said(r"on port (\d+)")[1]
        return httpx.get(
            f"http://127.0.0.1:{port}{path}", trust_env=False, verify=False
        )  # no TLS to set up

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log
