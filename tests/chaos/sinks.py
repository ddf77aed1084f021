"""Sinks that write down what they are given, and that misbehave when told to."""

import os
import signal
import zlib
from pathlib import Path

import anyio
import msgspec

from eventbus import Reject, Retry, Sink
from eventbus.options import Table

#: What the `wild` sink does with an event of each mark, and the reason of its dead letter.
FATAL_MARKS = {
    "reject": "refused on purpose",
    "raise": "failed on purpose",
    "hang": "no result within",
    "crash": "died",
}
PASSING_MARKS = ("raise once", "hang once")


def checksum(type, session_id, data):
    return zlib.crc32(msgspec.json.encode([type, session_id, data], order="sorted"))


class Recorder(Sink):
    class Options(Table):
        folder: Path

    async def start(self):
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
        self._log = os.open(self.options.folder / self.name, flags)

    async def stop(self):
        os.close(self._log)

    def record(self, events):
        if os.access(f"{self.options.folder}/{self.name}.down", os.F_OK):
            raise Retry("the destination is down")
        for one in events:
            line = f"{one.data.get('n')} {one.id} {checksum(one.type, one.session_id, one.data)}"
            os.write(self._log, f"{line}\n".encode())


class Ordered(Recorder):
    """One event at a time, on the dispatcher's own loop."""

    cooperative = True

    async def send(self, event):
        self.record([event])


class Batched(Recorder):
    """Batches that take a moment, on a thread of its own."""

    batch_size = 50

    async def send_batch(self, events):
        await anyio.sleep(0.005)
        if any(event.data.get("mark") == "reject" for event in events):
            raise Reject(FATAL_MARKS["reject"])
        self.record(events)


class Wild(Recorder):
    """Several events at once, and each fails in the way that its mark names."""

    cooperative = True
    concurrency = 4
    timeout = 0.7

    async def send(self, event):
        mark = event.data.get("mark", "")
        if mark in PASSING_MARKS and not (tried := self.options.folder / event.id).exists():
            tried.touch()
            mark = mark.removesuffix(" once")
        if mark == "reject":
            raise Reject(FATAL_MARKS[mark])
        if mark == "raise":
            raise ValueError(FATAL_MARKS[mark])
        if mark == "hang":
            await anyio.sleep_forever()
        if mark == "crash":
            with (self.options.folder / "crashes").open("ab") as crashes:
                crashes.write(b".")
            os.kill(os.getpid(), signal.SIGKILL)
        await anyio.sleep(0)
        self.record([event])
