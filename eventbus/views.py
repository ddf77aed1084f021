"""Events and their fates in words, for commands and the web page alike."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING, NamedTuple

from eventbus.errors import UserError, did_you_mean
from eventbus.event import Event
from eventbus.home import Home
from eventbus.queue.interface import Fate, Route, Store
from eventbus.sink import Sink
from eventbus.words import clip, size

if TYPE_CHECKING:
    from eventbus.settings import SinkSettings

_TELLING_KEYS = (
    *("prompt", "message", "error", "last_assistant_message", "task_subject", "agent_type"),
    *("reason", "source", "trigger", "file_path", "new_cwd", "to_model"),
)


def headline(event: Event) -> str:
    """What an event is about, in one line."""
    return clip(" ".join(_gist(event)[:800].split()), 200)


def _gist(event: Event) -> str:
    call = f"{event.tool} {event.subject}" if event.tool else ""
    match event.type, event.data:
        case "FilesDeleted", {"paths": list(paths)}:
            return ", ".join(map(str, paths))
        case "TempCleared", {"bytes": int(freed)}:
            return f"{size(freed)} moved to the trash"
        case "JobFinished", {"job": job, "ok": ok}:
            return f"{job} {'passed' if ok else 'failed'}"
        case "TurnAbandoned", {"outcome": outcome}:
            return str(outcome)
        case "RuleDecided" | "ApprovalDecided", {"action": action}:
            return f"{action}: {call or event.text('event') or ''}"
    return call or next(filter(None, map(event.text, _TELLING_KEYS)), "")


async def explain(home: Home, store: Store, event: Event) -> list[Fate]:
    """A queue does not record why a sink passed an event over or holds it, so the sink is asked."""
    fates = await store.fates(event.id)
    for fate in fates:
        if fate.state == "passed" and not fate.detail:
            fate.state, fate.detail = "filtered", "by the filter that it had then"
            with suppress(UserError):
                fate.detail = configured_sink(home, store, fate.sink).route(event) or fate.detail
        elif fate.state == "held":
            with suppress(Exception):  # it is the sink's code, and the sink has not been started
                sink = configured_sink(home, store, fate.sink).sink
                until = sink.plan([event], datetime.now(UTC)).again_at
                fate.detail = f"until {until.astimezone():%b %d %H:%M:%S}" if until else ""
    return fates


class Configured(NamedTuple):
    settings: "SinkSettings"
    sink: Sink
    route: Route


def configured_sink(home: Home, store: Store, name: str) -> Configured:
    """This imports the settings and the sink."""
    from eventbus.daemon.surroundings import HostSurroundings
    from eventbus.dispatch.bus import build_sink, route_of
    from eventbus.plugins import load_sink
    from eventbus.settings import load_settings

    settings = load_settings(home)
    sinks = settings.sinks_on("workers") | settings.sinks_on("host")
    if name not in sinks:
        raise UserError(f"no sink '{name}' is configured{did_you_mean(name, sinks)}")
    sink = build_sink(load_sink(name, sinks[name]), store, HostSurroundings(home))
    return Configured(sinks[name], sink, route_of(sink))
