"""Events and their fates in words, for commands and the web page alike."""

from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec.structs import replace

from eventbus.errors import UserError, did_you_mean
from eventbus.event import Event
from eventbus.home import Home
from eventbus.queue.interface import Fate, Route, Store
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
    """A queue keeps no record of an event that a filter passed over, so the filter is asked."""
    return [
        replace(fate, state="filtered", detail=_refusal(home, store, fate.sink, event))
        if fate.state == "passed" and not fate.detail
        else fate
        for fate in await store.fates(event.id)
    ]


def configured_sink(home: Home, store: Store, name: str) -> tuple["SinkSettings", Route]:
    """A sink's config and route. This imports the settings and the sink."""
    from eventbus.daemon.surroundings import HostSurroundings
    from eventbus.dispatch.bus import build_sink, route_of
    from eventbus.plugins import load_sink
    from eventbus.settings import load_settings

    settings = load_settings(home)
    sinks = settings.sinks_on("workers") | settings.sinks_on("host")
    if name not in sinks:
        raise UserError(f"no sink '{name}' is configured{did_you_mean(name, sinks)}")
    sink = build_sink(load_sink(name, sinks[name]), store, HostSurroundings(home))
    return sinks[name], route_of(sink)


def _refusal(home: Home, store: Store, sink: str, event: Event) -> str:
    with suppress(UserError):
        _, route = configured_sink(home, store, sink)
        if reason := route(event):
            return reason
    return "by the filter that it had then"
