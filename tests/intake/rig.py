"""Two ways to drive intake: through the real inbox and queue, or its pipeline alone."""

import json
import time

import msgspec

from eventbus.event import Event
from eventbus.hook import shim
from eventbus.intake import Intake
from eventbus.intake.envelope import Envelope, Stamp
from eventbus.intake.normalize import normalize
from eventbus.intake.pipeline import Pipeline
from eventbus.privacy.redact import Redactor
from eventbus.privacy.scrub import Scrubber
from eventbus.queue.query import Query
from tests.sandbox import payload

SCRUBBER = Scrubber(Redactor())


def encoded(body):
    return body if isinstance(body, bytes) else json.dumps(body).encode()


def bash(type, command, **fields):
    return payload(type, tool_name="Bash", tool_input={"command": command}, **fields)


class Rig:
    def __init__(self, home, queue):
        self.home, self.queue = home, queue
        self.intake = Intake(home, queue, SCRUBBER)
        self._last = 0

    def put(self, body, *, origin="hook", age=0, **env):
        now = self._last = max(time.time_ns() // 1000, self._last + 3)
        name = shim.new_id(now - int(age * 1e6))
        stamp = {key.encode(): str(value).encode() for key, value in env.items()}
        shim.store(str(self.home.root), name, origin.encode(), encoded(body), stamp)
        return name

    async def drain(self):
        """Empty the inbox, and return every stored event."""
        while await self.intake.take_batch():
            pass
        return [event async for event in self.queue.scan(Query())]

    async def counters(self):
        return {name: n for name, n in (await self.queue.totals()).counters.items() if n}

    def rejected(self):
        return [json.loads(path.read_bytes()) for path in sorted(self.home.rejected.iterdir())]


class Story:
    """Payloads on a made-up clock. Between them, all is stored and loaded as a queue would."""

    def __init__(self, scrubber=SCRUBBER):
        self.now = 1_700_000_000_000_000
        self.events = []
        self.scrubber = scrubber
        self._stored = {}

    def tell(self, body, *, after=1.5, origin="hook", **env):
        self.now += int(after * 1e6)
        pipeline = Pipeline(self.scrubber)
        for session, memo in self._stored.values():
            pipeline.load(session.copy(), memo)
        envelope = Envelope(shim.new_id(self.now), Stamp.of(origin, env), encoded(body))
        events = pipeline.take(envelope, normalize(envelope.payload))
        for session, memo in pipeline.sessions.values():
            self._stored[session.id] = session, msgspec.json.encode(memo)
        events = [Event.from_json(event.to_json()) for event in events]
        self.events += events
        return events

    def say(self, type, prompt_id=None, *, after=1.5, origin="hook", **fields):
        """Tell one event of session s1, and return the session."""
        self.tell(payload(type, prompt_id=prompt_id, **fields), after=after, origin=origin)
        return self.session()

    def session(self, session_id="s1"):
        return self._stored[session_id][0]

    @property
    def types(self):
        return [event.type for event in self.events]

    @property
    def outcomes(self):
        return [(request.text, request.outcome) for request in self.session().requests]
