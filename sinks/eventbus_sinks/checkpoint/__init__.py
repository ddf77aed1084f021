"""Saves where a session stands, and hands that back after a compaction or on resume."""

from typing import Literal

from anyio import to_thread
from msgspec.structs import replace
from pydantic import Field

from eventbus import Event, Session, Sink
from eventbus.options import Seconds, Table
from eventbus_sinks.checkpoint import render, store
from eventbus_sinks.checkpoint.git import read_git
from eventbus_sinks.checkpoint.store import Checkpoint
from eventbus_sinks.records import short_id
from eventbus_sinks.tasks.marking import open_tasks, without_closed
from eventbus_sinks.tasks.store import closed_ids


class CheckpointSink(Sink):
    """Saves a session's requests, tasks, files and git state, and gives them back to Claude."""

    class Options(Table):
        keep: Seconds = Field(30 * 86_400, description="How long a checkpoint stays.")
        git_timeout: Seconds = Field(
            1, description="How long git may take before its part is left out. 0 never runs git."
        )

    options: Options
    events = ("PreCompact", "SessionStart", "Stop", "SessionEnd", "SessionDied")
    tool_output = True  # what a failed command printed
    host_only = cooperative = takes_nested = prepares_session = True

    async def send(self, event: Event) -> None:
        session, source = event.session, event.text("source")
        if session is None:
            return
        if event.type == "PreCompact":
            await self._save(event, session, "compaction")
        elif event.type == "SessionStart" and source in ("compact", "resume"):
            await self._hand_back(event, session, resumed=source == "resume")
        elif event.type in ("Stop", "SessionEnd", "SessionDied"):
            self.bus.leave_note(session.id, "")  # if it is unread by now, it is out of date
            ended = event.type != "Stop" and session.ended_at
            if ended and open_tasks(session, await self._closed(session)):
                await self._save(event, session, "unfinished")

    async def maintain(self) -> None:
        await to_thread.run_sync(store.expire, self.bus.folder, self.options.keep)

    async def _save(
        self, event: Event, session: Session, reason: Literal["compaction", "unfinished"]
    ) -> Checkpoint:
        folder, git = session.cwd or session.project, None
        if folder and not session.remote and self.options.git_timeout:
            git = await read_git(folder, self.options.git_timeout, self.bus.redact)
        checkpoint = Checkpoint(
            id=short_id(event.id),
            time=event.time,
            reason=reason,
            session=without_closed(session, await self._closed(session)),
            git=git,
            instructions=event.text("custom_instructions"),
        )
        markdown = render.document(checkpoint)
        await to_thread.run_sync(store.save, self.bus.folder, checkpoint, markdown)
        return checkpoint

    async def _hand_back(self, event: Event, session: Session, *, resumed: bool) -> None:
        closed = await self._closed(session)
        if resumed and not open_tasks(session, closed):
            return
        now = await self.bus.session(session.id) or session
        if _finished_since(session, now):
            return

        saved = await to_thread.run_sync(store.list_checkpoints, self.bus.folder, session.id, 1)
        if saved and _progress(saved[0].session) == _progress(session):
            checkpoint = saved[0]
        else:  # the event that would have saved it never came, or work has followed it
            checkpoint = await self._save(event, session, "unfinished" if resumed else "compaction")

        session = without_closed(session, closed)
        if resumed:
            session = replace(session, tasks=[])  # the tasks sink gives those
        self.bus.leave_note(session.id, render.note(replace(checkpoint, session=session)))

    async def _closed(self, session: Session) -> set[str]:
        return await to_thread.run_sync(closed_ids, self.bus.folder.with_name("tasks"), session.id)


def _progress(session: Session) -> tuple[int, int]:
    return session.counts.prompts, session.counts.tool_calls


def _finished_since(then: Session, now: Session) -> bool:
    return not now.unfinished and (then.unfinished or _progress(then) != _progress(now))
