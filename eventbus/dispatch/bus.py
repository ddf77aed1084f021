"""Building a sink, with its state and its way back to the bus."""

import asyncio
from collections.abc import Coroutine, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, TypeVar

import msgspec

from eventbus.dispatch.isolation import run_on
from eventbus.errors import UserError
from eventbus.event import LIFECYCLE, Event
from eventbus.files import make_private_folder
from eventbus.plugins import LoadedSink
from eventbus.queue.interface import Queue, Route
from eventbus.session import Session
from eventbus.sink import Sink

T = TypeVar("T")


class Surroundings(Protocol):
    """What differs between the host and a worker."""

    def folder(self, sink: str) -> Path: ...

    async def publish(self, payload: bytes, about: Event) -> None:
        """Put a hook-shaped payload on the bus, in the project of `about`."""

    def leave_note(self, sink: str, session_id: str, key: str, text: str) -> None: ...

    def redact(self, text: str) -> str: ...


def build_sink(
    loaded: LoadedSink,
    queue: Queue,
    surroundings: Surroundings,
    loop: asyncio.AbstractEventLoop | None = None,
) -> Sink:
    """`loop` is the queue's, by default the running one. The sink may run on any."""
    services = _Services(loaded, queue, surroundings, loop or asyncio.get_running_loop())
    sink = loaded.cls(loaded.name, loaded.options, services, services)
    settings = loaded.settings
    own_events = [sink.events] if isinstance(sink.events, str) else sink.events  # as in ("Stop")
    sink.events = settings.events or own_events
    sink.timeout = settings.timeout or sink.timeout
    sink.concurrency = settings.concurrency or sink.concurrency
    if settings.tool_output is not None:
        sink.tool_output = settings.tool_output
    if (settings.tools or settings.paths) and not any(map(_may_name_a_file_or_tool, sink.events)):
        raise UserError(
            f"sinks.{loaded.name}: `tools` and `paths` never match {', '.join(sink.events)}."
            ' Add events = ["PostToolUse"].'
        )
    services.filtered = settings.compile(sink.events)
    return sink


def _may_name_a_file_or_tool(event_type: str) -> bool:
    return event_type not in LIFECYCLE or event_type == "PermissionRequest"


def route_of(sink: Sink) -> Route:
    refusal, filtered, takes_nested = sink.refusal, sink.bus.filtered, sink.takes_nested

    def route(event: Event) -> str | None:
        if event.nested and not takes_nested:
            return "it came from a program that a sink started"
        try:
            return refusal(event)
        except Exception:  # a sink's bug must not stop intake
            return filtered(event)

    return route


class _Services:
    """A sink's `Bus` and its `State`."""

    filtered: Route

    def __init__(
        self,
        loaded: LoadedSink,
        queue: Queue,
        surroundings: Surroundings,
        loop: asyncio.AbstractEventLoop,
    ) -> None:
        self._name, self._queue, self._surroundings = loaded.name, queue, surroundings
        self._state = queue.state(loaded.name)
        self._loop = loop
        self.chosen_events: Sequence[str] | None = loaded.settings.events

    @cached_property
    def folder(self) -> Path:
        folder = self._surroundings.folder(self._name)
        make_private_folder(folder)
        return folder

    async def session(self, session_id: str) -> Session | None:
        return await self._call(self._queue.session(session_id))

    async def raise_event(self, type: str, data: Mapping[str, Any], about: Event) -> None:
        fields = {**data, "hook_event_name": type, "session_id": about.session_id}
        await self._call(self._surroundings.publish(msgspec.json.encode(fields), about))

    def leave_note(self, session_id: str, text: str, *, key: str = "") -> None:
        self._surroundings.leave_note(self._name, session_id, key, text)

    def redact(self, text: str) -> str:
        return self._surroundings.redact(text)

    async def get(self, key: str) -> Any:
        return await self._call(self._state.get(key))

    async def set(self, key: str, value: Any) -> None:
        await self._call(self._state.set(key, value))

    async def delete(self, key: str) -> None:
        await self._call(self._state.delete(key))

    async def items(self, prefix: str = "") -> dict[str, Any]:
        return await self._call(self._state.items(prefix))

    async def _call(self, work: Coroutine[Any, Any, T]) -> T:
        return await run_on(self._loop, work)
