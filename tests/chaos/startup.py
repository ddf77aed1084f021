"""What the chaos run's interpreter does as it starts. The product knows nothing of it."""

import datetime
import gc
import mmap
import time


def follow_clock(path):
    """Shift this process's wall clock by the seconds that the file holds at each moment."""
    with open(path, "rb") as file:
        shift = memoryview(mmap.mmap(file.fileno(), 8, prot=mmap.PROT_READ)).cast("q")
    real = time.time_ns
    time.time_ns = lambda: real() + shift[0] * 10**9
    time.time = lambda: time.time_ns() / 1e9
    # msgspec would refuse a subclass, so `now` is replaced in the built-in type's own dict.
    (methods,) = gc.get_referents(datetime.datetime.__dict__)
    methods["now"] = classmethod(lambda cls, tz=None: cls.fromtimestamp(time.time(), tz))


def acknowledge_before_sending():
    """The bug that the run has to notice."""
    from eventbus.dispatch.attempt import Sender
    from eventbus.queue.interface import Verdict

    deliver = Sender.deliver

    async def acknowledge_and_deliver(self, batch):
        deliveries = [self._window.deliveries[event.id] for event in batch]
        await self._subscription.settle([Verdict(one, "sent") for one in deliveries])
        await deliver(self, batch)

    Sender.deliver = acknowledge_and_deliver
