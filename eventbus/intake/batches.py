"""Moving the inbox into the queue, one transaction at a time."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterable

import anyio.to_thread
import msgspec

from eventbus.errors import describe
from eventbus.event import Event
from eventbus.home import Home
from eventbus.hook.shim import MAX_PAYLOAD
from eventbus.intake import inbox, rejected
from eventbus.intake.envelope import Envelope, Unreadable, open_envelope
from eventbus.intake.normalize import PROBE, Payload, normalize
from eventbus.intake.pipeline import Pipeline
from eventbus.privacy.scrub import Scrubber
from eventbus.queue.sqlite import SqliteQueue, Tracked

BATCH_FILES = 500
BATCH_BYTES = 8 << 20

log = logging.getLogger(__name__)


class Intake:
    """Keeps nothing of a session between calls, so a failed call can simply be repeated."""

    def __init__(self, home: Home, queue: SqliteQueue, scrubber: Scrubber) -> None:
        self.scrubber = scrubber
        self._home, self._queue = home, queue
        self._inbox = inbox.Inbox(home.inbox)

    async def take_batch(self) -> list[str]:
        """Queue the oldest files, then delete them. Returns their names: none if it is empty."""
        names = await self._inbox.peek(BATCH_FILES)
        if not names:
            return []
        stored = await self._queue.known([name for name in names if inbox.is_event_id(name)])
        with self._inbox.opened() as folder:
            batch = _Batch(folder, Pipeline(self.scrubber))
            names = batch.read(names, stored)
            await batch.run(batch.parse)
            for known in (await self._queue.tracked(batch.session_ids())).values():
                batch.pipeline.load(known.session, known.memo)
            await batch.run(batch.fold)
            if batch.rejections:
                rejected.keep(self._home.rejected, batch.rejections, self.scrubber.redactor)
            await self._queue.commit(batch.events, _tracked(batch.pipeline), batch.counts)
            for token in batch.probes:
                await self._queue.remember("probe", token)
            for name in names:
                inbox.remove(folder, name)
        self._inbox.advance(len(names))
        return names

    async def close_dead_sessions(self) -> bool:
        """End what silent sessions left open. True while any is worth another look."""
        pipeline = Pipeline(self.scrubber)
        for known in await self._queue.open_sessions():
            pipeline.load(known.session, known.memo)
        watched = [one for one in pipeline.sessions if pipeline.can_watch(one)]
        now = time.time_ns() // 1000
        events = [event for one in watched for event in pipeline.look_after(one, now)]
        if events:
            if self._inbox.has_events():
                return True  # a client that has just left may have said goodbye
            changed = {event.session_id for event in events if event.session_id}
            await self._queue.commit(events, _tracked(pipeline, changed), {})
        return any(pipeline.sessions[one][0].ended_at is None for one in watched)


def _tracked(pipeline: Pipeline, only: Iterable[str] = ()) -> list[Tracked]:
    pairs = (pipeline.sessions[one] for one in only or pipeline.sessions)
    return [Tracked(session, msgspec.json.encode(memo)) for session, memo in pairs]


class _Batch:
    def __init__(self, folder: int, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        self.events: list[Event] = []
        self.counts: Counter[str] = Counter()
        self.rejections: list[rejected.Rejection] = []
        self.probes: list[object] = []
        self._folder = folder
        self._files: list[tuple[str, bytes]] = []
        self._payloads: list[tuple[Envelope, Payload]] = []
        self._bytes = 0

    async def run(self, stage: Callable[[], None]) -> None:
        """Huge payloads get a thread, so that sinks go on. For usual ones it would only cost."""
        if self._bytes > BATCH_BYTES // 2:
            await anyio.to_thread.run_sync(stage)
        else:
            stage()

    def read(self, names: list[str], stored: set[str]) -> list[str]:
        """Returns the names that fit in the batch."""
        for taken, name in enumerate(names):
            if self._bytes >= BATCH_BYTES:
                return names[:taken]
            if name in stored:
                continue  # the daemon died between its commit and the deletion
            try:
                content = b"" if name[0] == "." else inbox.read(self._folder, name)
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
        return names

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
                    self._payloads.append((envelope, payload))
            except Exception as error:
                self._reject(name, content, error)
        self._files.clear()

    def session_ids(self) -> list[str]:
        return list({payload.session_id for _, payload in self._payloads if payload.session_id})

    def fold(self) -> None:
        for envelope, payload in self._payloads:
            try:
                events = self.pipeline.take(envelope, payload)
            except Exception as error:
                self._reject(envelope.id, envelope.payload, error)
                continue
            self.events += events
            if not events:
                # It goes now: after a crash past the commit, nothing would show it to be a copy.
                inbox.remove(self._folder, envelope.id)
                self.counts["duplicate"] += 1

    def _reject(self, name: str, content: bytes, error: Exception) -> None:
        """Whatever one payload does, the others go on."""
        reason = str(error)
        if not isinstance(error, Unreadable):
            log.error("Intake failed on %s with %s", name, type(error).__name__)
            reason = f"a fault in eventbus: {describe(error)}"
        self.counts["unreadable"] += 1
        self.rejections.append(rejected.Rejection(name, reason, content))
