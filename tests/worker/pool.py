"""Real workers for a test. They end with their sandbox."""

import re
import sys
from itertools import count

import httpx

from tests.sandbox import eventually

_numbers = count()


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
        return httpx.get(f"http://127.0.0.1:{port}{path}", trust_env=False)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log
