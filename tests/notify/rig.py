"""A configured sink behind the real intake, on a clock that the test turns."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

from eventbus.dispatch.bus import build_sink
from eventbus.intake.envelope import Envelope, Stamp, derived_id
from eventbus.intake.machine import PID_NAMESPACE
from eventbus.intake.normalize import normalize
from eventbus.intake.pipeline import Pipeline
from eventbus.plugins import load_sink
from eventbus.privacy.outbound import without_output
from eventbus.privacy.redact import Redactor
from eventbus.privacy.scrub import Scrubber
from eventbus.settings import parse_settings
from tests.sandbox import payload

#: Text that would ping, link or format somewhere if a channel passed it on as markup.
LOUD = "<!channel> @here @everyone <@U123> <at>Dev</at> *bold* [a](http://x.invalid) ``` &amp;"


def load(toml):
    settings = parse_settings(f"[sinks.chat]\n{toml}", Path("config.toml"))
    return load_sink("chat", settings.sinks["chat"])


class Rig:
    def __init__(self, toml, queue, surroundings):
        loaded = load(toml)
        self._build = lambda: build_sink(loaded, queue, surroundings)
        self.sink = None
        self.now = datetime.now(UTC)
        self.attended = True
        #: Set it, and events come as from the hook of that process.
        self.pid = None
        self.waiting = []
        #: (event type, state, detail) for each event that was settled.
        self.fates = []
        self._pipeline = Pipeline(Scrubber(Redactor()))
        self._prompts = 0

    async def restart(self):
        if self.sink:
            await self.sink.stop()
        self.sink = self._build()
        await self.sink.start()

    def hook(self, type, session_id="s1", **fields):
        self.take(payload(type, session_id, prompt_id=f"p{self._prompts}") | fields)

    def prompt(self, text="Add a total to the cart", session_id="s1"):
        self._prompts += 1
        self.hook("UserPromptSubmit", session_id, prompt=text)

    def call(self, type, command="make deploy", session_id="s1", **fields):
        self.hook(type, session_id, tool_name="Bash", tool_input={"command": command}, **fields)

    def take(self, hook_payload):
        self.now += timedelta(milliseconds=1)
        body = json.dumps(hook_payload).encode()
        event_id = derived_id(int(self.now.timestamp() * 1e6), "")
        origin = "hook" if self.pid else "emit"
        stamp = Stamp(origin, "/home/dev/shop", self.pid, PID_NAMESPACE, self.attended)
        for event in self._pipeline.take(Envelope(event_id, stamp, body), normalize(body)):
            if self.sink.refusal(event) is None:
                self.waiting.append(without_output(event))

    def skip(self, seconds):
        """Time passes while the sink is paused."""
        self.now += timedelta(seconds=seconds)

    async def wait(self, seconds=0):
        """Time passes, and the sink plans and sends whenever it asked to."""
        end = self.now + timedelta(seconds=seconds)
        while self.waiting:
            plan = self.sink.plan(self.waiting, self.now)
            for event in [event for event in self.waiting if event.id in plan.drop]:
                self._settle(event, *plan.drop[event.id])
            if plan.send:
                await self.sink.send_batch(plan.send[0])
                for event in plan.send[0]:
                    self._settle(event, "sent", "")
            elif self.waiting:
                assert plan.again_at > self.now, "events would wait for ever"
                if plan.again_at > end:
                    break
                self.now = plan.again_at
        self.now = end

    def fate(self, type):
        """What became of the last event of this type."""
        return next(f"{state}: {why}" for kind, state, why in self.fates[::-1] if kind == type)

    def _settle(self, event, state, detail):
        self.waiting.remove(event)
        self.fates.append((event.type, state, detail))
