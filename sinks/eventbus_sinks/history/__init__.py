"""Keeps totals of every session, by day and project, for longer than the events are kept."""

import sqlite3
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from anyio import to_thread
from pydantic import Field

from eventbus import Event, Retry, Sink
from eventbus.options import Seconds, Table
from eventbus_sinks.history import database, expiry, recording


class HistorySink(Sink):
    """Keeps the totals that `eventbus sessions` and `eventbus report` show."""

    class Options(Table):
        keep_text: Seconds = Field(
            30 * 86_400,
            le=36_500 * 86_400,
            description="How long requests and subagents' results stay. Totals stay longer.",
        )
        megabytes: float = Field(
            200, ge=1, le=1e9, description="Past this size the oldest sessions are forgotten."
        )
        tokens: bool = Field(True, description="Whether to read token counts from transcripts.")

    options: Options
    batch_size = 2000
    interval = 0.25  # a write costs much the same for one event as for many
    timeout = 120  # the first read of a long transcript
    host_only = cooperative = takes_nested = True

    def refusal(self, event: Event) -> str | None:
        if event.session or recording.changed_file(event):
            return super().refusal(event)
        return "it carries no session summary and changed no file"

    async def send_batch(self, events: Sequence[Event]) -> None:
        await self._write(recording.record, events, self._text_cutoff(), self.options.tokens)

    async def maintain(self) -> None:
        await self._write(expiry.expire, self._text_cutoff(), self.options.megabytes * 1e6)

    def _text_cutoff(self) -> datetime:
        return datetime.now(UTC) - timedelta(seconds=self.options.keep_text)

    async def _write(self, work: Callable[..., None], *arguments: Any) -> None:
        try:
            await to_thread.run_sync(self._write_despite_damage, work, *arguments)
        except (sqlite3.DatabaseError, OSError) as error:
            raise Retry(f"cannot write the history in {self.bus.folder}: {error}") from None

    def _write_despite_damage(self, work: Callable[..., None], *arguments: Any) -> None:
        try:
            work(self.bus.folder, *arguments)
        except sqlite3.DatabaseError as error:
            if not database.is_damage(error):
                raise
            self.log.error("The history is damaged (%s). A new one takes its place.", error)
            database.set_aside(self.bus.folder)
            work(self.bus.folder, *arguments)
