"""Set-up for a long-running process."""

import gc


def spare_the_collector() -> None:
    """Call it after the imports. Events hold no cycles, so frequent collections find nothing."""
    gc.freeze()
    gc.set_threshold(50_000, 5, 5)
