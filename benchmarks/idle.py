"""What the daemon costs while nothing happens, with a session open and Slack configured."""

import os
import time

from benchmarks.measure import Row, sandbox
from eventbus.words import size
from tests.receiver import Receiver
from tests.sandbox import captured_session

SECONDS = 60


def run() -> list[Row]:
    with sandbox() as bus, Receiver() as slack:
        bus.configure(f'[sinks.slack]\nurl = "{slack.url}"\nhold = 0\nmin_turn = 0')
        still_open = captured_session("tasks")[:-1]
        bus.play(still_open, env={"CLAUDE_PID": str(os.getpid())})
        bus.flush()
        (daemon,) = bus.daemons()
        before = sum(daemon.cpu_times()[:2])
        time.sleep(SECONDS)
        share = (sum(daemon.cpu_times()[:2]) - before) / SECONDS
        memory = daemon.memory_info().rss
    return [
        Row("Idle daemon: memory", size(memory), target="< 60 MB", met=memory < 60e6),
        Row("Idle daemon: CPU", f"{share:.3%} of a core", target="< 0.1%", met=share < 0.001),
    ]
