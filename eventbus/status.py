"""How the bus is doing, for `eventbus status` and the web page alike."""

from datetime import UTC, datetime

from msgspec import Struct
from msgspec.structs import asdict

from eventbus import client
from eventbus.errors import UserError, describe
from eventbus.files import disk_is_full
from eventbus.home import Home
from eventbus.queue.config_record import recall_record
from eventbus.queue.interface import Problem, SinkStatus, Store, Totals
from eventbus.registration.registered import registered_hooks
from eventbus.words import count

#: Counter -> what happened to those events, and what to do about it.
LOSSES = {
    "lost": ("could not be stored by the hook", "Keep space free for {home.root}."),
    "oversize": ("refused for being over 64 MiB", "There is nothing to mend."),
    "unreadable": ("could not be parsed", "Each is kept, with the reason, in {home.rejected}."),
    "damaged": ("lost undelivered to damage in the database", "Check the disk of {home.root}."),
    "overflowed": (
        "dropped undelivered to stay under the size cap",
        "Mend the sink that fell behind, or raise retention.megabytes.",
    ),
}
_DISMISSED = "dismissed losses"


class QueueStatus(Struct, kw_only=True):
    events: int
    bytes: int
    counters: dict[str, int]
    sinks: list[SinkStatus]
    warnings: list[str]


class Status(QueueStatus, kw_only=True):
    running: bool
    pid: int | None
    inbox: int
    home: str
    config: str
    forwards: bool  # to Redis
    redis: QueueStatus | None = None


async def queue_status(store: Store) -> QueueStatus:
    sinks, totals = await store.sinks(), await store.totals()
    return QueueStatus(
        events=totals.events,
        bytes=totals.bytes,
        counters=totals.counters,
        sinks=sinks,
        warnings=_warnings(totals, sinks, await new_losses(store, totals)),
    )


async def new_losses(store: Store, totals: Totals) -> dict[str, int]:
    """The counters never go down, so only what came after the last dismissal is told."""
    losses = {name: totals.counters[name] for name in LOSSES if name in totals.counters}
    seen = (await store.state("").get(_DISMISSED) if losses else None) or {}
    return {name: n - seen.get(name, 0) for name, n in losses.items() if n > seen.get(name, 0)}


async def dismiss_losses(store: Store) -> None:
    await store.state("").set(_DISMISSED, (await store.totals()).counters)


async def host_status(home: Home, store: Store) -> Status:
    """All but `redis`, which needs a connection."""
    queue, record = await queue_status(store), await recall_record(store)
    if record.stamp == home.config_stamp():  # this spares the slow import of the settings
        faults, forwards = record.faults, record.redis
    else:
        faults, forwards = _check_config(home, store, queue.sinks)
    if not registered_hooks(home):
        faults.append("no hooks are registered. Run `eventbus install`.")
    if disk_is_full(home.root):
        faults.append("the disk is full. New events are lost, and counted once there is room.")
    if home.damaged.exists():
        faults.append(f"a damaged database was set aside. Delete it once seen: {home.damaged}")
    queue.warnings[:0] = faults
    return Status(
        **asdict(queue),
        running=client.is_running(home),
        pid=client.daemon_pid(home),
        inbox=client.inbox_size(home),
        home=str(home.root),
        config=str(home.config),
        forwards=forwards,
    )


def _check_config(home: Home, store: Store, sinks: list[SinkStatus]) -> tuple[list[str], bool]:
    """The faults of a config that no daemon has seen yet. Its new sinks join `sinks`."""
    from eventbus.daemon.surroundings import HostSurroundings
    from eventbus.dispatch.bus import build_sink
    from eventbus.gate.hooks import unregistered
    from eventbus.plugins import load_sink
    from eventbus.settings import load_settings

    try:
        settings = load_settings(home)
    except UserError as error:
        return [str(error)], False
    faults = unregistered(home, settings.rules)
    known = {sink.name for sink in sinks}
    for name, sink in settings.sinks_on("host").items():
        problem = None
        try:
            build_sink(load_sink(name, sink), store, HostSurroundings(home))
        except Exception as error:  # it runs the sink's `__init__`
            faults.append(f"{home.config}: {describe(error)}")
            problem = Problem("its config is at fault", datetime.now(UTC))
        if name not in known:
            sinks.append(SinkStatus(name=name, type=sink.kind, problem=problem))
    return faults, settings.redis.url is not None


def _warnings(totals: Totals, sinks: list[SinkStatus], losses: dict[str, int]) -> list[str]:
    option = " --redis" if any(sink.workers is not None for sink in sinks) else ""
    warnings = totals.warnings + [
        f"{count(number, 'event')} {LOSSES[name][0]}."
        f" `eventbus status --dismiss{option}` clears this."
        for name, number in losses.items()
    ]
    if any(sink.dead for sink in sinks):
        warnings.append(f"there are dead letters. See `eventbus dead list{option}`.")
    warnings += [
        f"events wait for {sink.name}, and no worker runs it. Start `eventbus worker`."
        for sink in sinks
        if sink.backlog and sink.workers == 0
    ]
    return warnings
