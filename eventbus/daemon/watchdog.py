"""Starting a daemon in place of one that dies, so that what it owed waits for no further hook."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import anyio

from eventbus.client import flush
from eventbus.home import Home

#: After this many deaths it takes a hook again, so a sink that always crashes cannot spin.
MAX_RESTARTS = 20
_RESTARTS = "EVENTBUS_RESTARTS"
# A shell that sleeps on a pipe. The pipe ends without a line only if the daemon has died.
_WATCH = 'read -r line || exec "$@"'


@contextmanager
def watched() -> Iterator[None]:
    restarts = int(os.environ.pop(_RESTARTS, 0))
    command = ["/bin/sh", "-c", _WATCH, "eventbus-watchdog", sys.executable, "-P", "-m", __name__]
    if restarts >= MAX_RESTARTS:
        yield
        return
    env = os.environ | {_RESTARTS: str(restarts + 1)}
    watchdog = subprocess.Popen(command, stdin=subprocess.PIPE, env=env)
    yield
    watchdog.communicate(b"\n")


if __name__ == "__main__":
    time.sleep(0.5)  # whoever killed the daemon may be removing its folder
    home = Home.from_env()
    if home.wake.is_fifo():
        anyio.run(flush, home, 0)  # it starts a daemon only if something is owed
