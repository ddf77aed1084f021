"""Sinks that do what each event's `do` says."""

import asyncio
import sys
import threading
import time
from collections import defaultdict
from datetime import timedelta

import anyio
from pydantic import BaseModel

from eventbus import Plan, Reject, Retry, Sink, Skip
from eventbus.options import Secret


class World:
    def __init__(self):
        self.reset()

    def reset(self):
        self.calls = defaultdict(list)  # sink -> every event that it was handed
        self.sent = defaultdict(list)
        self.steps = defaultdict(list)
        self.down = set()
        self.unblock = threading.Event()
        self.most_at_once = self.at_once = 0


world = World()


def obey(sink, event):
    world.calls[sink.name].append(event)
    if sink.name in world.down:
        raise Retry(f"down, with {sink.options.token.get_secret_value()}")
    match event.data.get("do"):
        case "reject":
            raise Reject("not for me")
        case "skip":
            raise Skip("it is gone")
        case "raise":
            raise KeyError("oops")
        case "raise once" if world.calls[sink.name].count(event) == 1:
            raise KeyError("oops")
        case "throttle" if world.calls[sink.name].count(event) == 1:
            raise Retry("slow down", after=60)
        case "exit":
            sys.exit(3)
        case "cancel":
            raise asyncio.CancelledError
        case "block":
            world.unblock.wait()


class Obedient(Sink):
    class Options(BaseModel):
        token: Secret = "none"
        model_config = {"validate_default": True}

    async def start(self):
        if f"start {self.name}" in world.down:
            raise OSError("no such device")
        world.steps[self.name].append("start")

    async def maintain(self):
        world.steps[self.name].append("maintain")

    async def stop(self):
        world.steps[self.name].append("stop")

    async def send(self, event):
        obey(self, event)
        world.at_once += 1
        world.most_at_once = max(world.most_at_once, world.at_once)
        try:
            await anyio.sleep(event.data.get("seconds", 0))
        finally:
            world.at_once -= 1
        await self.state.set("last", event.id)
        world.sent[self.name].append(event)


class Cooperative(Obedient):
    cooperative = True


class SlowToBuild(Obedient):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        world.unblock.wait()


class Plain(Obedient):
    def send(self, event):
        obey(self, event)
        anyio.from_thread.run(self.state.set, "last", event.id)
        world.sent[self.name].append(event)


class Batches(Cooperative):
    batch_size = 50

    async def send_batch(self, events):
        for event in events:
            obey(self, event)
        world.sent[self.name] += events
        world.steps[self.name].append((len(events), time.monotonic()))


class Digest(Batches):
    interval = 0.1

    def plan(self, waiting, now):
        due = [e for e in waiting if e.time + timedelta(seconds=e.data["hold"]) <= now]
        if any(event.type == "Interrupt" for event in waiting):
            return Plan(drop={event.id: ("cancelled", "answered") for event in waiting})
        later = [e.time + timedelta(seconds=e.data["hold"]) for e in waiting if e not in due]
        return Plan(send=[due], again_at=min(later, default=None))
