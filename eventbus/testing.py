"""Testing a sink without a daemon. Part of the public API."""

import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Self, TypeVar

import msgspec
from anyio.from_thread import start_blocking_portal

from eventbus.dispatch.bus import build_sink, route_of
from eventbus.dispatch.runner import Runner
from eventbus.event import Event
from eventbus.hook.shim import new_id
from eventbus.intake.envelope import Envelope, Stamp
from eventbus.intake.normalize import normalize
from eventbus.intake.pipeline import Pipeline
from eventbus.plugins import LoadedSink, secrets_of, validate_options
from eventbus.privacy.outbound import without_output
from eventbus.privacy.redact import Redactor
from eventbus.privacy.scrub import Scrubber
from eventbus.queue.sqlite import SqliteQueue
from eventbus.settings.model import SinkSettings
from eventbus.sink import Sink, Skip

__all__ = ["Conversation", "SinkRunner", "make_event"]

T = TypeVar("T")

_SESSION_ID = "test-session"
#: A sink that always puts its events off is asked this often, and then they stay waiting.
_MOST_HOLDS = 1000


class Conversation:
    """Makes one session's events as intake does, so its summary grows from each to the next."""

    def __init__(
        self,
        session_id: str = _SESSION_ID,
        *,
        project: str | Path = "/home/dev/shop",
        attended: bool = True,
    ) -> None:
        self._fields = {"session_id": session_id, "cwd": str(project)}
        self._stamp = Stamp("emit", str(project), attended=attended)
        self._pipeline = Pipeline(Scrubber(Redactor()))
        self._microseconds = 0

    def event(self, type: str, /, **fields: Any) -> Event:
        """`fields` are those of a hook's payload, such as `prompt` or `tool_input`."""
        fields = {**self._fields, **fields, "hook_event_name": type}
        payload = msgspec.json.encode(fields, enc_hook=str)
        self._microseconds = max(self._microseconds + 1, time.time_ns() // 1000)
        return _through_intake(self._pipeline, self._stamp, payload, new_id(self._microseconds))


def make_event(type: str, /, **fields: Any) -> Event:
    """An event of a session in which nothing else has happened."""
    return Conversation().event(type, **fields)


class SinkRunner:
    """Runs a sink as the daemon does, with real state, but retries nothing and never waits.

    `config` is the sink's config table: its own options, and common keys such as `events`.
    Entering the `with` block starts the sink, and leaving it stops it.
    """

    def __init__(self, cls: type[Sink], /, **config: Any) -> None:
        settings = SinkSettings.model_validate({"type": cls.__name__, **config})
        options = validate_options("test", settings, cls)
        self._loaded = LoadedSink("test", settings, cls, options)
        #: The events that the sink has raised.
        self.raised: list[Event] = []
        #: The events that it holds back, or whose send raised. The next `send` offers them again.
        self.waiting: list[Event] = []
        #: Event id -> why its filter, `refusal`, `plan` or a `Skip` kept it from being sent.
        self.skipped: dict[str, str] = {}

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="eventbus-test-")))
            redactor = Redactor(literals=secrets_of(self._loaded.options))
            self._recorder = _Recorder(root, redactor, self.raised)
            self._portal = stack.enter_context(start_blocking_portal())
            stack.enter_context(self._portal.wrap_async_context_manager(self._running(root)))
            self._close = stack.pop_all().close
        return self

    def __exit__(self, *_: object) -> None:
        self._close()

    @property
    def sink(self) -> Sink:
        return self._runner.sink

    @property
    def state(self) -> dict[str, Any]:
        """A copy of all that the sink has stored."""
        return self.call(self.sink.state.items)

    def notes(self, session_id: str = _SESSION_ID) -> list[str]:
        """What Claude would be given at this session's next prompt."""
        return [text for (to, _), text in self._recorder.notes.items() if to == session_id]

    def send(self, *events: Event) -> None:
        """Deliver events that arrive together. This raises what the sink does, but for `Skip`.

        If its `plan` holds some until a later time, the `now` that it is given skips ahead.
        """
        self.call(self._send, events)

    def restart(self) -> None:
        """Stop the sink, and start a new instance on the same state and folder."""
        self.call(self._runner.stop)
        self.call(self._start)

    def call(self, method: Callable[..., Awaitable[T]], *arguments: Any) -> T:
        """Await anything else, as in `runner.call(runner.sink.maintain)`."""
        return self._portal.call(method, *arguments)

    @asynccontextmanager
    async def _running(self, root: Path) -> AsyncIterator[None]:
        async with SqliteQueue.open(root / "events.db") as self._queue:
            await self._start()
            try:
                yield
            finally:
                await self._runner.stop()

    async def _start(self) -> None:
        self._runner: Runner = Runner(lambda: build_sink(self._loaded, self._queue, self._recorder))
        try:
            await self._runner.start()
        except BaseException:
            await self._runner.stop()  # ends its thread
            raise

    async def _send(self, events: tuple[Event, ...]) -> None:
        await self._queue.append(events)
        route = route_of(self.sink)
        for event in events:
            if reason := route(event):
                self.skipped[event.id] = reason
            else:
                self.waiting.append(event if self.sink.tool_output else without_output(event))

        ahead, holds = timedelta(), 0
        while self.waiting and holds < _MOST_HOLDS:
            now = datetime.now(UTC) + ahead
            plan = self.sink.plan(self.waiting.copy(), now)
            self.skipped |= {event_id: why for event_id, (_, why) in plan.drop.items()}
            self.waiting = [event for event in self.waiting if event.id not in plan.drop]
            if batches := [batch for batch in plan.send if batch]:
                try:
                    await self._runner.send(batches[0])
                except Skip as why:
                    self.skipped |= {event.id: str(why) for event in batches[0]}
                for event in batches[0]:
                    self.waiting.remove(event)
            elif plan.again_at:
                ahead, holds = ahead + (plan.again_at.astimezone(UTC) - now), holds + 1
            else:
                return


class _Recorder:
    """The surroundings of a sink under test."""

    def __init__(self, root: Path, redactor: Redactor, raised: list[Event]) -> None:
        self._root, self._redactor, self._raised = root, redactor, raised
        self.notes: dict[tuple[str, str], str] = {}

    def folder(self, sink: str) -> Path:
        return self._root / sink

    async def publish(self, payload: bytes, about: Event) -> None:
        stamp = Stamp("bus", about.project, nested=about.nested)
        pipeline = Pipeline(Scrubber(self._redactor))
        self._raised.append(_through_intake(pipeline, stamp, payload, new_id()))

    def leave_note(self, sink: str, session_id: str, key: str, text: str) -> None:
        if text:
            self.notes[session_id, key] = text
        else:
            self.notes.pop((session_id, key), None)

    def redact(self, text: str) -> str:
        return self._redactor.redact(text)


def _through_intake(pipeline: Pipeline, stamp: Stamp, payload: bytes, event_id: str) -> Event:
    events = pipeline.take(Envelope(event_id, stamp, payload), normalize(payload))
    return next(event for event in events if event.id == event_id)
