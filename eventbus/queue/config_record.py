"""What the daemon last made of the config. Commands read it in place of loading that."""

import msgspec

from eventbus.queue.interface import Queue


class ConfigRecord(msgspec.Struct):
    stamp: list[int] | None = None
    faults: list[str] = []
    sinks: list[str] = []
    from_env: list[str] = []  # the sinks that variables have a part in
    redis: bool = False
    had_text: bool = False  # the last good config was not blank
    broken_after: int | None = None  # the last event before the config broke


async def recall_record(queue: Queue) -> ConfigRecord:
    return msgspec.convert(await queue.state("").get("config") or {}, ConfigRecord)


async def remember_record(queue: Queue, record: ConfigRecord) -> None:
    await queue.state("").set("config", record)
