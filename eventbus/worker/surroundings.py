"""What a worker gives its sinks."""

import logging
from pathlib import Path

from eventbus.event import Event
from eventbus.home import Home
from eventbus.hook.shim import new_id
from eventbus.intake.envelope import time_of
from eventbus.intake.normalize import normalize
from eventbus.privacy.scrub import Scrubber
from eventbus.queue.redis import RedisQueue

log = logging.getLogger("eventbus.worker")


class WorkerSurroundings:
    def __init__(self, home: Home, queue: RedisQueue, scrubber: Scrubber) -> None:
        self._home, self._queue, self._scrubber = home, queue, scrubber
        self._told_of_notes: set[str] = set()

    def folder(self, sink: str) -> Path:
        return self._home.sink_folder(sink)

    async def publish(self, payload: bytes, about: Event) -> None:
        """Straight to Redis, with no summary: only a session's own host keeps that."""
        raised, event_id = normalize(payload), new_id()
        event = Event(
            id=event_id,
            type=raised.type,
            time=time_of(event_id),
            host=about.host,
            session_id=about.session_id,
            project=about.project,
            data=self._scrubber.scrub(raised.type, raised.data),
            nested=about.nested,
        )
        await self._queue.append([event], even_if_full=True)  # or its sink could never drain

    def leave_note(self, sink: str, session_id: str, key: str, text: str) -> None:
        if text and sink not in self._told_of_notes:
            self._told_of_notes.add(sink)
            log.warning("the notes of %s are dropped: a worker cannot reach a session", sink)

    def redact(self, text: str) -> str:
        return self._scrubber.redactor.redact(text)
