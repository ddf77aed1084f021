"""Set-up for a long-running process."""

import gc
import os
import sys
from contextlib import suppress


def tune_interpreter() -> None:
    """Call it after the imports."""
    # Events hold no cycles, so frequent collections find nothing.
    gc.freeze()
    gc.set_threshold(50_000, 5, 5)
    # SQLite's thread needs the interpreter for a moment between statements. The default is 5 ms.
    sys.setswitchinterval(0.0002)


def give_way() -> None:
    """On Linux, waking this process must not take the core from the hook or client that woke it.

    Its share of a busy machine stays the same. Threads started later inherit this.
    """
    if sys.platform == "linux":
        with suppress(OSError):  # a sandbox may forbid it
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
