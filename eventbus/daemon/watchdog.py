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
#: The death of a daemon that has run this long starts the count anew.
HEALTHY_SECONDS = 3600
_RESTARTS = "EVENTBUS_RESTARTS"
# A shell that sleeps on a pipe. The pipe ends without a line only if the daemon has died.
_WATCH = 'read -r line || exec "$@"'


@contextmanager
def watched() -> Iterator[None]:
    restarts = int(os.environ.pop(_RESTARTS, 0))
    if restarts >= MAX_RESTARTS:
        yield
        return
    restarter = [sys.executable, "-P", "-m", __name__, str(time.time())]
    command = ["/bin/sh", "-c", _WATCH, "eventbus-watchdog", *restarter]
    env = os.environ | {_RESTARTS: str(restarts + 1)}
    watchdog = subprocess.Popen(command, stdin=subprocess.PIPE, env=env)
    yield
    watchdog.communicate(b"\n")


if __name__ == "__main__":
    time.sleep(0.5)  # whoever killed the daemon may be removing its folder
    if time.time() - float(sys.argv[1]) > HEALTHY_SECONDS:
        del os.environ[_RESTARTS]
    home = Home.from_env()
    if home.wake.is_fifo():
        anyio.run(flush, home, 0)  # it starts a daemon only if something is owed
