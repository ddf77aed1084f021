"""`eventbus test`: one made-up event through one sink, without the daemon or the queue."""

import tempfile
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import msgspec

from eventbus.cli.output import print_json, printable, progress
from eventbus.errors import UserError, describe, did_you_mean
from eventbus.event import BUS_EVENTS, CLIENT_EVENTS, Event
from eventbus.home import Home
from eventbus.sink import Reject, Retry, Sink, Skip

if TYPE_CHECKING:
    from eventbus.plugins import LoadedSink

_CALL = {"tool_name": "Bash", "tool_input": {"command": "echo 'A test from eventbus'"}}
#: In the order in which they are tried. Other types get no data.
_SAMPLES: dict[str, dict[str, Any]] = {
    "Stop": {"last_assistant_message": "This is a test from eventbus. No session was involved."},
    "PermissionRequest": _CALL,
    "StopFailure": {"error": "test", "last_assistant_message": "This is a test from eventbus."},
    "Notification": {"notification_type": "test", "message": "This is a test from eventbus."},
    "PostToolUse": _CALL,
    "PreToolUse": _CALL,
    "FilesDeleted": {"tool_name": "Bash", "paths": ["a-test-from-eventbus.txt"]},
    "JobFinished": {"job": "test", "ok": False, "exit_code": 1, "seconds": 1, "command": ["false"]},
    "RuleDecided": _CALL | {"event": "PreToolUse", "action": "deny", "reason": "A test."},
    "SessionDied": {"mid_turn": True},
}
_ALL_TYPES = [*_SAMPLES, *sorted((CLIENT_EVENTS | BUS_EVENTS) - _SAMPLES.keys())]
_NO_CONDITIONS: dict[str, Any] = dict.fromkeys(("tools", "paths", "projects", "unless"))


@click.command()
@click.argument("name", metavar="SINK")
@click.option("--dry-run", is_flag=True, help="Print what would be sent, and send nothing.")
@click.option("--event", "event_type", metavar="TYPE", help="The type of the sample event.")
@click.pass_obj
def test(home: Home, name: str, dry_run: bool, event_type: str | None) -> None:
    """Send a sample through a sink, and explain a refusal.

    SINK is its name in the config. The sample belongs to the current folder's project.
    """
    import anyio

    from eventbus.plugins import load_sink
    from eventbus.settings import load_settings
    from eventbus.settings.model import DEFAULT_SINKS
    from eventbus_sinks.notify.silence import muted_until

    if event_type is not None and event_type not in _ALL_TYPES:
        raise UserError(f"No event type '{event_type}'{did_you_mean(event_type, _ALL_TYPES)}")
    sinks = load_settings(home).sinks
    if name not in sinks:
        hint = did_you_mean(name, sinks) or f". It has: {', '.join(sinks)}"
        raise UserError(f"{home.config} has no enabled sink '{name}'{hint}")
    if sinks[name].type in DEFAULT_SINKS:
        raise UserError(f"{name} acts on real sessions only. `eventbus demo` shows it at work.")
    loaded = load_sink(name, sinks[name])
    if muted_until(home.sink_folder(name), datetime.now(UTC)):
        _note(f"{name} is muted for real messages; `eventbus mute off` ends that")
    with tempfile.TemporaryDirectory(prefix="eventbus-test-") as folder:
        types = [event_type] if event_type else _ALL_TYPES
        if failure := anyio.run(_try, loaded, Path(folder), types, dry_run):
            raise UserError(printable(failure))


class _Bench:
    """Surroundings that keep nothing, and show the events that the sink raises."""

    def __init__(self, folder: Path, loaded: "LoadedSink") -> None:
        from eventbus.plugins import secrets_of
        from eventbus.privacy.redact import Redactor

        self._folder = folder
        self._redactor = Redactor(literals=secrets_of(loaded.options))

    def folder(self, sink: str) -> Path:
        return self._folder / sink

    async def publish(self, payload: bytes, about: Event) -> None:
        click.echo(f"It raised: {printable(self.redact(msgspec.json.format(payload).decode()))}")

    def leave_note(self, sink: str, session_id: str, key: str, text: str) -> None:
        pass

    def redact(self, text: str) -> str:
        return self._redactor.redact(text)


async def _try(loaded: "LoadedSink", folder: Path, types: list[str], dry_run: bool) -> str | None:
    """Returns what went wrong."""
    from eventbus.dispatch.bus import build_sink
    from eventbus.dispatch.runner import Runner
    from eventbus.queue.sqlite import SqliteQueue
    from eventbus_sinks.notify import Notifier
    from eventbus_sinks.webhook import WebhookSink

    name, bench = loaded.name, _Bench(folder, loaded)
    async with SqliteQueue.open(folder / "state.db") as queue:
        runner = Runner(lambda: build_sink(loaded, queue, bench))
        event, reason = _choose(runner.sink, types)
        # A sink that only posts is safe to try outside its filter. A job is not.
        if reason and isinstance(runner.sink, Notifier | WebhookSink):
            settings = loaded.settings.model_copy(update=_NO_CONDITIONS | {"fields": {}})
            runner = Runner(lambda: build_sink(replace(loaded, settings=settings), queue, bench))
            event, still = _choose(runner.sink, types)
            if not still:
                _note(f"the sink's filter would stop a real event like this ({reason})")
            reason = still
        if reason:
            return f"{name} does not take the sample {event.type}: {reason}"
        if dry_run:
            print_json(runner.sink.preview(event))
            return None
        try:
            with progress(f"Sending to {name}"):
                await runner.start()
                await runner.send([event])
        except Exception as error:
            return bench.redact(_explain(name, error))
        finally:
            await runner.stop()
    click.echo(f"{name} accepted a sample {event.type}.")
    if loaded.settings.type == "teams":
        _note("Teams posts it afterwards; if no card appears, see the flow's run history")
    return None


def _choose(sink: Sink, types: list[str]) -> tuple[Event, str | None]:
    """The first sample that the sink would send, or else the nearest miss and its reason."""
    misses = []
    for event in map(_sample, types):
        dropped = sink.plan([event], event.time).drop.get(event.id)
        if not (reason := sink.refusal(event) or (dropped and dropped[1])):
            return event, None
        misses.append((event, reason))
    return min(misses, key=lambda miss: "for events" in miss[1])


def _sample(type: str) -> Event:
    from eventbus.testing import Conversation

    # A question needs someone to ask, and only an unattended run is reported however short.
    asks = type in ("PermissionRequest", "Elicitation")
    session = Conversation("eventbus-test", project=Path.cwd(), attended=asks)
    session.event("UserPromptSubmit", prompt="Check that this sink works")
    return session.event(type, **_SAMPLES.get(type, {}))


def _explain(name: str, error: Exception) -> str:
    if isinstance(error, Retry):
        return f"{name} did not take it: {error}\nReal events would wait, and be tried again."
    if isinstance(error, Reject):
        return f"{name} refused it: {error}\nA real event would become a dead letter."
    if isinstance(error, Skip):
        return f"{name} had nothing to do: {error}"
    return f"{name} failed: {describe(error)}"


def _note(text: str) -> None:
    click.echo(f"Note: {printable(text)}.", err=True)
