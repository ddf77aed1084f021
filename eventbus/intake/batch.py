"""Some inbox files on their way to being events. Whatever one does, the others go on."""

import logging
from collections import Counter
from collections.abc import Callable

import anyio.to_thread

from eventbus.errors import describe
from eventbus.event import Event
from eventbus.hook.shim import MAX_PAYLOAD
from eventbus.intake import inbox, rejected
from eventbus.intake.envelope import Envelope, Unreadable, open_envelope
from eventbus.intake.normalize import PROBE, normalize
from eventbus.intake.pipeline import Pipeline

BATCH_BYTES = 8 << 20

log = logging.getLogger(__name__)


class Batch:
    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        self.names: list[str] = []
        self.repeats: list[str] = []
        self.events: list[Event] = []
        self.counts: Counter[str] = Counter()
        self.rejections: list[rejected.Rejection] = []
        self.probes: list[object] = []
        self._files: list[tuple[str, bytes]] = []
        self._scrubbed: list[tuple[Envelope, Event]] = []
        self._bytes = 0

    async def run(self, stage: Callable[[], None]) -> None:
        """Huge payloads get a thread, so that sinks go on. For usual ones it would only cost."""
        if self._bytes > BATCH_BYTES // 2:
            await anyio.to_thread.run_sync(stage)
        else:
            stage()

    def read(self, folder: int, names: list[str], stored: set[str]) -> None:
        """Takes as many of the names as fit."""
        for name in names:
            if self._bytes >= BATCH_BYTES:
                return
            self.names.append(name)
            if name in stored:
                continue  # the daemon died between its commit and the deletion
            try:
                content = b"" if name[0] == "." else inbox.read(folder, name)
            except FileNotFoundError:
                continue
            except PermissionError as error:
                self._reject(name, b"", Unreadable(f"cannot be read: {error.strerror}"))
                continue
            if content:
                self._files.append((name, content))
                self._bytes += len(content)
            else:
                self.counts["lost"] += 1  # a hook was killed, or found the disk full

    def parse(self) -> None:
        for name, content in self._files:
            try:
                if not inbox.is_event_id(name):
                    raise Unreadable(f"{name!a} was not put in the inbox by eventbus")
                envelope = open_envelope(name, content)
                content = envelope.payload
                if envelope.stamp.origin == "oversize" or len(content) > MAX_PAYLOAD:
                    self.counts["oversize"] += 1
                elif (payload := normalize(content)).type == PROBE:
                    self.probes.append(payload.data.get("token"))
                else:
                    self._scrubbed.append((envelope, self.pipeline.scrub(envelope, payload)))
            except Exception as error:
                self._reject(name, content, error)
        self._files.clear()

    def session_ids(self) -> list[str]:
        return list({event.session_id for _, event in self._scrubbed if event.session_id})

    def fold(self) -> None:
        for envelope, event in self._scrubbed:
            try:
                events = self.pipeline.follow(envelope, event)
            except Exception as error:
                self._reject(envelope.id, envelope.payload, error)
                continue
            self.events += events
            if not events:
                self.repeats.append(envelope.id)
                self.counts["duplicate"] += 1

    def _reject(self, name: str, content: bytes, error: Exception) -> None:
        reason = str(error)
        if not isinstance(error, Unreadable):
            log.error("Intake failed on %s with %s", name, type(error).__name__)
            reason = f"a fault in eventbus: {describe(error)}"
        self.counts["unreadable"] += 1
        self.rejections.append(rejected.Rejection(name, reason, content))
