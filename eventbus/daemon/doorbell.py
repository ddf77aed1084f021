"""The FIFO on which other processes wake the daemon. Having a reader shows that it lives."""

import os
from contextlib import suppress

from eventbus.home import Home


class Doorbell:
    def __init__(self, home: Home) -> None:
        if not home.wake.is_fifo():
            home.wake.unlink(missing_ok=True)
            os.mkfifo(home.wake, 0o600)
        # Open for writing too, or each hook's close would read as the end of the file.
        self.descriptor = os.open(home.wake, os.O_RDWR | os.O_NONBLOCK)

    def signals(self) -> bytes:
        """What has been written since the last call."""
        with suppress(BlockingIOError):
            return os.read(self.descriptor, 1 << 16)
        return b""

    def close(self) -> None:
        os.close(self.descriptor)
