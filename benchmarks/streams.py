"""Redis: throughput beside FastStream, the gain from a second worker, and the hook's time."""

import asyncio
import socket
import time
from collections.abc import Sequence
from functools import partial

from faststream.redis import RedisBroker, StreamSub

from benchmarks.hook import time_process
from benchmarks.measure import Row, compare, interleave, per_second, sandbox
from eventbus import Event, Sink
from eventbus.daemon.surroundings import HostSurroundings
from eventbus.dispatch.dispatcher import Dispatcher
from eventbus.process import tune_interpreter
from eventbus.queue.redis import RedisQueue
from eventbus.registration.command import hook_command
from eventbus.settings import SinkSettings
from tests.queue.contract import make_events
from tests.redis_server import RedisServer
from tests.sandbox import Sandbox, captured_payload, eventually
from tests.worker.pool import WorkerProcess

EVENTS, EVENT_BYTES, PUBLISHED_TOGETHER = 20_000, 1500, 500
SINKS = "abcd"
FASTSTREAM_BATCHES = (30, 100, 500)
SLOW_EVENTS = 200
SLOW_SINK = """
import anyio
from eventbus import Sink

class Slow(Sink):
    async def send(self, event):
        await anyio.sleep(0.05)
"""

#: The ids that each sink of the running contender has been given.
_seen: dict[str, set[str]] = {}


class Single(Sink):
    cooperative = tool_output = True

    async def send(self, event: Event) -> None:
        _seen[self.name].add(event.id)


class Batched(Single):
    batch_size = 500

    async def send_batch(self, events: Sequence[Event]) -> None:
        _seen[self.name].update(event.id for event in events)


def run() -> list[Row]:
    return [*_throughput(), _second_worker(), *_hook()]


def _throughput() -> list[Row]:
    """One process publishes and consumes, until Redis has every acknowledgement."""
    padding = EVENT_BYTES - len(make_events(1, "PostToolUse", text="")[0].to_json())
    events = make_events(EVENTS, "PostToolUse", text="x" * padding)
    parts = [events[at : at + PUBLISHED_TOGETHER] for at in range(0, EVENTS, PUBLISHED_TOGETHER)]
    tune_interpreter()  # as a worker does; here it helps both sides

    with sandbox() as bus, RedisServer(bus.root / "redis", aof=False) as server:

        def rate(contender, *arguments) -> float:
            server.client.flushall()
            _seen.update({sink: set() for sink in SINKS})
            seconds = asyncio.run(asyncio.wait_for(contender(server, parts, *arguments), 60))
            assert all(len(ids) == EVENTS for ids in _seen.values())
            return EVENTS / seconds

        contenders = {name: partial(rate, _ours, bus, name) for name in ("Batched", "Single")}
        contenders |= {str(size): partial(rate, _faststream, size) for size in FASTSTREAM_BATCHES}
        rates = interleave(contenders, rounds=3)
    batched, single = rates.pop("Batched"), rates.pop("Single")
    size = max(rates, key=rates.__getitem__)
    row = partial(
        compare, beside=f"FastStream, batches of {size}", theirs=rates[size], show=per_second
    )
    what = "Redis: 1.5 KB events published and delivered to four sinks"
    return [row(f"{what}, in batches", batched, at_least=3), row(f"{what}, one by one", single)]


async def _ours(server: RedisServer, parts: list[list[Event]], bus: Sandbox, kind: str) -> float:
    async with (
        RedisQueue.open(server.settings()) as queue,
        Dispatcher.open(queue, HostSurroundings(bus.home)) as dispatcher,
    ):
        await queue.enrol_all(dict.fromkeys(SINKS, kind))
        await dispatcher.apply({sink: SinkSettings(type=f"{__name__}:{kind}") for sink in SINKS})
        start = time.perf_counter()
        for part in parts:
            await queue.append(part)
        await _until_acknowledged(server, queue.server.key("work"))
        return time.perf_counter() - start


async def _faststream(server: RedisServer, parts: list[list[Event]], size: int) -> float:
    """At its fastest: batches, pipelined publishing of ready JSON, no log and no validation."""
    broker = RedisBroker(server.url, logger=None, apply_types=False, serializer=None)
    for sink in SINKS:
        stream = StreamSub("events", group=sink, consumer="one", batch=True, max_records=size)
        broker.subscriber(stream=stream)(_handler(sink))
    async with broker:
        await broker.start()
        client = await broker.connect()
        start = time.perf_counter()
        for part in parts:
            async with client.pipeline(transaction=False) as pipeline:
                for event in part:
                    await broker.publish(event.to_json(), stream="events", pipeline=pipeline)
                await pipeline.execute()
        await _until_acknowledged(server, "events")
        return time.perf_counter() - start


def _handler(sink: str):
    async def handle(events: list[dict]) -> None:
        _seen[sink].update(event["id"] for event in events)

    return handle


async def _until_acknowledged(server: RedisServer, stream: str) -> None:
    while any(len(ids) < EVENTS for ids in _seen.values()) or any(
        group["pending"] for group in server.client.xinfo_groups(stream)
    ):
        await asyncio.sleep(0.002)


def _second_worker() -> Row:
    async def deliver(server: RedisServer, workers: int) -> float:
        async with RedisQueue.open(server.settings()) as queue:
            while (await queue.sinks())[0].workers != workers:
                await asyncio.sleep(0.01)
            start = time.perf_counter()
            await queue.append(make_events(SLOW_EVENTS))
            while (await queue.sinks())[0].backlog:
                await asyncio.sleep(0.01)
            return SLOW_EVENTS / (time.perf_counter() - start)

    with sandbox() as bus, RedisServer(bus.root / "redis") as server:
        (path := bus.root / "slow.py").write_text(SLOW_SINK)
        bus.configure(server.toml() + f"[sinks.slow]\ntype = '{path}'\nrun_on = 'workers'")
        rates = []
        for workers in (1, 2):
            WorkerProcess(bus).ready()
            rates.append(asyncio.run(deliver(server, workers)))
    what = "Redis: a sink that takes 50 ms, on two workers"
    return compare(what, rates[1], "one worker", rates[0], show=per_second, at_least=1.8)


def _hook() -> list[Row]:
    payload = captured_payload("PostToolUse-Bash")
    with (
        sandbox() as alone,
        sandbox() as on,
        sandbox() as down,
        sandbox() as far,
        RedisServer(on.root / "redis") as server,
        socket.create_server(("127.0.0.1", 0)) as silent,
    ):
        on.configure(server.toml())
        down.configure(f"redis.url = 'redis://127.0.0.1:{down.closed_port()}'")
        far.configure(f"redis.url = 'redis://127.0.0.1:{silent.getsockname()[1]}'")
        buses = {"alone": alone, "on": on, "down": down, "too far away to answer": far}
        contenders = {
            name: partial(time_process, bus, hook_command(bus.home), payload)
            for name, bus in buses.items()
        }
        times = interleave(contenders, rounds=200, warmup=3)
        eventually(lambda: server.client.xlen("{eventbus}:v1:events"))
    without = times.pop("alone")
    return [
        compare(f"Hook process: Redis {name}", seconds, "no Redis", without, at_most=1.1)
        for name, seconds in times.items()
    ]
