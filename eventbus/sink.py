"""What a sink is, and what the bus offers it."""

from __future__ import annotations

import logging
from collections.abc import Awaitable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, ClassVar, Literal, Protocol

import msgspec

from eventbus.event import Event
from eventbus.session import Session


class Retry(Exception):
    """The destination is down, throttling or refuses our credentials.

    The sink is paused and keeps its events. `after` is the wait that the destination asked for.
    """

    def __init__(self, reason: str = "try again later", *, after: float | None = None) -> None:
        super().__init__(reason)
        self.after = after


class Reject(Exception):
    """This event can never be delivered. It becomes a dead letter."""


class Skip(Exception):
    """There turned out to be nothing to send. The event is settled as cancelled, and why."""


class State(Protocol):
    """A sink's own durable map of JSON values."""

    async def get(self, key: str) -> Any:
        """The stored value, or None."""

    async def set(self, key: str, value: Any) -> None: ...

    async def delete(self, key: str) -> None: ...

    async def items(self, prefix: str = "") -> dict[str, Any]: ...


class Bus(Protocol):
    """A sink's way back to the bus and to the sessions."""

    @property
    def folder(self) -> Path:
        """A private folder for this sink's files."""

    @property
    def chosen_events(self) -> Sequence[str] | None:
        """The `events` key of this sink's config, if the user set it."""

    def filtered(self, event: Event) -> str | None:
        """The condition of this sink's filter that `event` fails, or None if it passes."""

    async def session(self, session_id: str) -> Session | None:
        """The session as it is now, which can be later than the event in hand."""

    async def raise_event(self, type: str, data: Mapping[str, Any], about: Event) -> None:
        """Put a new event on the bus, in the session and project of `about`."""

    def leave_note(self, session_id: str, text: str, *, key: str = "") -> None:
        """Give Claude `text` at the session's next start or prompt.

        It replaces this sink's unread note of the same key. Empty text withdraws that note.
        """

    def redact(self, text: str) -> str:
        """Remove secrets from text that did not come through intake."""


class Plan(msgspec.Struct):
    """What to do with a sink's waiting events. Those that it does not name keep waiting."""

    #: Each batch is one call of `send_batch`. Its earlier events count as merged into its last.
    send: list[list[Event]] = []
    #: Event id -> what became of it, and why. These are settled without being sent.
    drop: dict[str, tuple[Literal["filtered", "merged", "cancelled"], str]] = {}
    #: When to plan again, unless a new event comes first.
    again_at: datetime | None = None


class Sink:
    """Subclass this and write `send`. Everything else is optional.

    A nested pydantic model named `Options` declares the keys of the sink's config table.
    """

    # Defaults for the config keys of the same names. `__init__` may change these.
    events: Sequence[str] = ("*",)
    timeout: float = 30
    concurrency: int = 1
    #: Whether its events keep what tools read, wrote and printed.
    tool_output: bool = False

    #: How long the dispatcher waits past `timeout`, for a sink that enforces it itself.
    timeout_grace: ClassVar[float] = 0
    #: The most events that one `send_batch` gets.
    batch_size: int = 1
    #: The least time between two sends, in seconds.
    interval: float = 0
    #: It needs the session's files or notes, so it cannot run on workers.
    host_only: ClassVar[bool] = False
    #: On workers, only one of them runs it at a time, so it sees every event, in order.
    exclusive: bool = False
    #: A session that resumes or has compacted waits for this sink, two seconds at most.
    prepares_session: ClassVar[bool] = False
    #: It also gets the events of a `claude` that a sink started. Only for sinks that start none.
    takes_nested: ClassVar[bool] = False
    #: A promise never to block the event loop or change an event. It saves a thread and copies.
    cooperative: ClassVar[bool] = False

    options: Any

    def __init__(self, name: str, options: Any, state: State, bus: Bus) -> None:
        """Commands also build a sink just to ask it questions, so open things in `start`."""
        self.name, self.options, self.state, self.bus = name, options, state, bus
        self.log = logging.getLogger(f"eventbus.sinks.{name}")

    def send(self, event: Event) -> Awaitable[None] | None:
        """Deliver one event: return, or raise `Retry` or `Reject`. A plain `def` gets a thread."""
        raise NotImplementedError(f"{type(self).__name__} needs a send method")

    async def send_batch(self, events: Sequence[Event]) -> None:
        """Deliver several events at once, in place of `send`. They succeed or fail together."""
        raise NotImplementedError(f"{type(self).__name__} needs a send_batch method")

    def refusal(self, event: Event) -> str | None:
        """Why `event` is not for this sink, or None if it is. It must be quick and pure."""
        return self.bus.filtered(event)

    def plan(self, waiting: Sequence[Event], now: datetime) -> Plan:
        """Hold, merge or cancel waiting events, given oldest first. It must be quick and pure."""
        size = self.batch_size
        return Plan(send=[list(waiting[at : at + size]) for at in range(0, len(waiting), size)])

    def preview(self, event: Event) -> Any:
        """What `eventbus test --dry-run` prints for `event`: JSON values, without secrets."""
        return event

    async def start(self) -> None:
        """Called before the first event. If it raises, the sink is paused and started again."""

    async def stop(self) -> None:
        """Called after the last event."""

    async def maintain(self) -> None:
        """Called after `start` and then hourly, never during a send: expire what is old."""
