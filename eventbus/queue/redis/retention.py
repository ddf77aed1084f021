"""Keeping Redis within its memory, and saying so when that cannot be done."""

from typing import Any

from eventbus.queue.redis.server import Server
from eventbus.words import size

MAX_SESSIONS = 10_000
#: Past this share of the server's `maxmemory`, each trim gives up a quarter of the history.
CROWDED = 0.8


async def trim(server: Server, *, days: float, megabytes: float) -> None:
    """What is owed to a sink always stays. Dead letters go last, and only for the size cap."""
    age, cap = int(days * 86_400_000), int(megabytes * 1e6)
    while await server.run("expire", age, MAX_SESSIONS, cap):
        pass
    history = cap
    if _is_crowded(await server.info()):
        stored = int(await server.call("HGET", server.key("meta"), "bytes") or 0)
        history = min(cap, stored * 3 // 4)
    for limit, take_dead in ((history, 0), (cap, 1)):
        after = b"0-0"
        while after := await server.run("trim", after, age, limit, take_dead):
            pass


def warnings_about(info: dict[str, Any], stored: int, cap: int, enrolled: bool) -> list[str]:
    warnings = []
    if not info:
        warnings.append("Redis's persistence and memory cannot be checked. Allow this user INFO.")
    if info.get("aof_enabled") == 0:
        warnings.append(
            "Redis has no persistence but snapshots, if those, so a restart loses events."
            " Set `appendonly yes`."
        )
    if (policy := info.get("maxmemory_policy", "")).startswith("allkeys"):
        warnings.append(
            f"Redis may evict the stream, as its policy is {policy}."
            " Set `maxmemory-policy noeviction`."
        )
    if _is_crowded(info):
        warnings.append(
            f"Redis uses {size(info['used_memory'])} of its {size(info['maxmemory'])}."
            " When it is full, events wait on their hosts."
        )
    if stored and not enrolled:
        warnings.append(
            "events wait in Redis, and no worker has a sink for them, so nothing is delivered"
            " or trimmed. Start `eventbus worker`."
        )
    elif cap and stored > cap * 1.1:  # it is a little over between two trims
        warnings.append(
            f"Redis holds more than the cap of {size(cap)}. Only a running worker trims, and never"
            " a backlog. To drop a sink: eventbus retire SINK --redis"
        )
    return warnings


def _is_crowded(info: dict[str, Any]) -> bool:
    return bool(0 < info.get("maxmemory", 0) * CROWDED < info.get("used_memory", 0))
