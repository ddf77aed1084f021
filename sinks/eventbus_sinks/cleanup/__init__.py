"""Moves an ended session's temporary files to a trash, and brings them back on resume."""

from collections.abc import Callable
from typing import Annotated, TypeVar

import psutil
from anyio import to_thread
from pydantic import AfterValidator, Field

from eventbus import Event, Session, Sink
from eventbus.errors import UserError, describe
from eventbus.options import Seconds, Table
from eventbus.words import count, size
from eventbus_sinks import notes
from eventbus_sinks.cleanup import finding, store

T = TypeVar("T")

#: After these ends the client runs on in another session, and still writes the output of
#: background work into the old session's folder. That folder is cleared when the client exits.
_CLIENT_STAYS = ("clear", "resume")


class CleanupSink(Sink):
    """Clears a session's temporary files when it ends. They stay in a trash for a week."""

    class Options(Table):
        patterns: list[Annotated[str, AfterValidator(finding.check_pattern)]] = Field(
            [],
            description="More paths to clear, each with {session_id} in it. They start with /, "
            "~/ or {project}/, or else in the temp folder.",
        )
        keep: Seconds = Field(7 * 86_400, description="How long things stay in the trash.")
        megabytes: float = Field(
            10_000,
            ge=0,
            le=1e9,
            description="The most that stays beyond its first day. The largest files go first.",
        )

    options: Options
    events = ("SessionStart", "UserPromptSubmit", "SessionEnd", "SessionDied")
    timeout = 600
    host_only = cooperative = takes_nested = prepares_session = True

    async def send(self, event: Event) -> None:
        session = event.session
        if session is None:
            return
        if event.type == "UserPromptSubmit":
            # It can follow an end with no start between, if two terminals had the session open.
            await _in_thread(lambda: self._restore(session.id))
        elif event.type == "SessionStart":
            if trouble := await _in_thread(lambda: self._restore(session.id)):
                self.bus.leave_note(session.id, notes.fit(trouble, 1000))
        elif event.type == "SessionEnd" and session.pid and session.end_reason in _CLIENT_STAYS:
            await self.state.set(f"{session.pid}/{session.id}", event.to_json().decode())
            await self._clear(event, clients_folder=False)
        elif event.type == "SessionEnd" or (event.type == "SessionDied" and session.start_seen):
            await self._clear(event)
            await self._clear_earlier_sessions(session.pid)

    async def maintain(self) -> None:
        for pid in {int(key.partition("/")[0]) for key in await self.state.items()}:
            if not psutil.pid_exists(pid):
                await self._clear_earlier_sessions(pid)
        await _in_thread(lambda: store.expire(self.bus.folder, self.options.keep))
        await _in_thread(lambda: store.shrink(self.bus.folder, self.options.megabytes * 1e6))

    async def _clear_earlier_sessions(self, pid: int | None) -> None:
        for key, end in (await self.state.items(f"{pid}/")).items():
            await self._clear(Event.from_json(end))
            await self.state.delete(key)

    async def _clear(self, end: Event, *, clients_folder: bool = True) -> None:
        session = end.session and (await self.bus.session(end.session.id) or end.session)
        if session is None or session.state != "ended":
            return  # it was resumed before this sink got to its end
        found = await self._find(session, clients_folder)
        if entries := await _in_thread(lambda: self._put_away(session.id, found)):
            freed = sum(entry.bytes for entry in entries)
            self.log.info("Cleared %s, %s", count(len(entries), "path"), size(freed))
            data = {"bytes": freed, "paths": [entry.path for entry in entries[:100]]}
            await self.bus.raise_event("TempCleared", data, end)

    async def _find(self, session: Session, clients_folder: bool) -> list[finding.Found]:
        if not session.temp_dirs:
            return []  # it runs on another machine
        if not finding.is_safe_id(session.id):
            self.log.warning("Clearing nothing: the id %r is not safe in a file name", session.id)
            return []
        patterns = [finding.SESSION_FILES, *self.options.patterns]
        if clients_folder:
            patterns.append(finding.CLIENTS_FOLDER)
        return [
            found
            for found in await _in_thread(lambda: finding.find(session, patterns))
            if not any([await self.bus.session(id) for id in finding.rival_ids(found, session.id)])
        ]

    def _put_away(self, session_id: str, found: list[finding.Found]) -> list[store.Entry]:
        entries = []
        for base, path in found:
            try:
                entries.append(store.put(self.bus.folder, session_id, base, path))
            except (OSError, UnicodeError) as error:
                self.log.warning("Leaving %r in place: %s", str(path), describe(error))
        return entries

    def _restore(self, session_id: str) -> list[str]:
        """Returns what Claude should know: the files that are not back under their own names."""
        trouble = []
        for entry in store.list_entries(self.bus.folder, session_id):
            try:
                renamed = store.restore(self.bus.folder, entry)
            except (OSError, UserError) as error:
                self.log.warning("%s", describe(error))
                kept = store.location(self.bus.folder, entry)
                trouble.append(f"eventbus could not put {entry.path} back. It is in {kept}.")
            else:
                trouble += [f"eventbus put an earlier file back as {path}." for path in renamed]
                trouble += [f"eventbus deleted {path}: its trash was full." for path in entry.lost]
        return [self.bus.redact(line) for line in trouble]


async def _in_thread(work: Callable[[], T]) -> T:
    """The daemon need not wait for it to stop: the trash is locked, and safe against a crash."""
    return await to_thread.run_sync(work, abandon_on_cancel=True)
