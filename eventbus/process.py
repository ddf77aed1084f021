"""Set-up for a long-running process."""

import gc
import sys


def tune_interpreter() -> None:
    """Call it after the imports."""
    # Events hold no cycles, so frequent collections find nothing.
    gc.freeze()
    gc.set_threshold(50_000, 5, 5)
    # SQLite's thread needs the interpreter for a moment between statements. The default is 5 ms.
    sys.setswitchinterval(0.0002)
