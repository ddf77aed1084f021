"""Moving the inbox into the queue, one transaction at a time."""

import asyncio
import time
from collections.abc import Iterable
from functools import partial

import anyio
import msgspec

from eventbus.home import Home
from eventbus.intake import inbox, rejected
from eventbus.intake.batch import Batch
from eventbus.intake.pipeline import Pipeline
from eventbus.privacy.scrub import Scrubber
from eventbus.queue.sqlite import SqliteQueue, Tracked

BATCH_FILES = 500


class Intake:
    """Keeps nothing of a session between calls, so a failed call can simply be repeated."""

    def __init__(self, home: Home, queue: SqliteQueue, scrubber: Scrubber) -> None:
        self.scrubber = scrubber
        self._home, self._queue = home, queue
        self._inbox = inbox.Inbox(home.inbox)
        self._read_ahead: Batch | None = None
        self._may_hold_stored = True  # until the inbox has been seen empty

    async def take_batch(self) -> list[str]:
        """Queue the oldest files, then delete them. Returns their names: none if it is empty."""
        batch, self._read_ahead = self._read_ahead, None
        if batch is None or batch.pipeline.scrubber is not self.scrubber:
            names = await self._inbox.peek(BATCH_FILES)
            if not names:
                self._may_hold_stored = False
                return []
            batch = await self._read(names, await self._stored(names))
        self._may_hold_stored = True
        for known in (await self._queue.tracked(batch.session_ids())).values():
            batch.pipeline.load(known.session, known.memo)
        await batch.run(batch.fold)
        self._inbox.remove(batch.repeats)  # past the commit, nothing would show them to be copies
        if batch.rejections:
            rejected.keep(self._home.rejected, batch.rejections, self.scrubber)
        following = await self._commit_and_read_on(batch)
        for token in batch.probes:
            await self._queue.remember("probe", token)
        # A file that was only counted is known by no id, so after a crash it would count again.
        await self._inbox.advance(len(batch.names), at_once=bool(batch.counts))
        self._read_ahead = following
        return batch.names

    async def _commit_and_read_on(self, batch: Batch) -> Batch | None:
        """In a backlog, the next files are read while SQLite writes these."""
        commit = partial(self._queue.commit, batch.events, _tracked(batch.pipeline), batch.counts)
        names = self._inbox.listed(len(batch.names) + BATCH_FILES)[len(batch.names) :]
        if not names:
            await commit()
            return None
        stored = await self._stored(names)
        committing = asyncio.create_task(commit())
        try:
            await anyio.lowlevel.checkpoint()  # lets it reach its thread
            return await self._read(names, stored)
        finally:
            with anyio.CancelScope(shield=True):
                await committing

    async def _stored(self, names: list[str]) -> set[str]:
        """The files that outlived their commit, as after a crash."""
        if not self._may_hold_stored:
            return set()
        return await self._queue.known(filter(inbox.is_event_id, names))

    async def _read(self, names: list[str], stored: set[str]) -> Batch:
        batch = Batch(Pipeline(self.scrubber))
        with self._inbox.opened() as folder:
            batch.read(folder, names, stored)
        await batch.run(batch.parse)
        return batch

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
