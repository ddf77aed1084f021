"""Publishes each line of stdin as a hook would, without a process for each, and prints its id."""

import os
import sys

from eventbus.hook import shim

home, config = os.environ["EVENTBUS_HOME"], os.environ["EVENTBUS_CONFIG"]
for line in sys.stdin.buffer:
    event_id = shim.new_id()
    try:  # noqa: SIM105
        shim.publish(home, config, event_id, b"hook", line)
    except OSError:
        pass  # the hook, too, ends quietly whatever happens
    print(event_id, flush=True)
