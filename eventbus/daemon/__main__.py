"""The life of the daemon's process. Whoever starts it has taken its lock for it."""

import os
import sys
from contextlib import nullcontext, suppress

from eventbus.daemon.doorbell import Doorbell
from eventbus.home import Home
from eventbus.hook.launch import LOCK_DESCRIPTOR, start_daemon


def main() -> None:
    home = Home.from_env()
    home.create()
    os.set_inheritable(LOCK_DESCRIPTOR, False)
    os.environ["EVENTBUS_NESTED"] = "1"  # marks the hooks of any `claude` that a sink starts
    doorbell = Doorbell(home)  # before the slow imports: from here on, hooks see a daemon

    import anyio

    from eventbus.client import inbox_size
    from eventbus.daemon.serve import serve
    from eventbus.daemon.watchdog import watched
    from eventbus.process import give_way, tune_interpreter

    tune_interpreter()
    give_way()
    foreground = "--foreground" in sys.argv  # then a service manager restarts it
    with nullcontext() if foreground else watched():
        reason = anyio.run(serve, home, doorbell, foreground)
    doorbell.close()
    if reason == "upgraded":
        os.set_inheritable(LOCK_DESCRIPTOR, True)
        with suppress(OSError):  # the interpreter is gone too
            os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
    os.close(LOCK_DESCRIPTOR)
    if reason != "stopped" and inbox_size(home, 1):  # a hook came while the lock was still held
        start_daemon(str(home.root), str(home.config))
    sys.stdout.flush()
    os._exit(0)  # a sink's hung thread must not keep the process


main()
