"""The history sink behind the real intake, in process, on a clock that the test sets."""

import json
from datetime import datetime, timedelta
from types import SimpleNamespace

from click.testing import CliRunner

from eventbus.cli import main
from eventbus.home import Home
from eventbus.hook.shim import new_id
from eventbus.intake.envelope import Envelope, Stamp
from eventbus.intake.machine import PID_NAMESPACE
from eventbus.intake.normalize import normalize
from eventbus.intake.pipeline import Pipeline
from eventbus.privacy.redact import Redactor
from eventbus.privacy.scrub import Scrubber
from eventbus_sinks.history import HistorySink, store


class History:
    def __init__(self, root):
        self.home = Home(root / "state", root / "config.toml")
        self.folder = self.home.sink_folder("history")
        self.configure(keep_text="5000w")
        self.forget_sessions()
        self.events = []
        self.set_clock("2026-03-02 09:00")

    def configure(self, **options):
        bus = SimpleNamespace(folder=self.folder, filtered=lambda event: None)
        self.sink = HistorySink("history", HistorySink.Options(**options), None, bus)

    def forget_sessions(self):
        self._pipeline = Pipeline(Scrubber(Redactor()))

    def set_clock(self, local_time):
        self.now = datetime.fromisoformat(local_time).astimezone()

    def take(self, *steps, origin="emit"):
        """Each step is a payload, or a number of seconds that pass."""
        events = []
        for step in steps:
            self.now += timedelta(seconds=0.00001 if isinstance(step, dict) else step)
            if isinstance(step, dict):
                body, stamp = json.dumps(step).encode(), Stamp.of(origin, {}, PID_NAMESPACE)
                id = new_id(round(self.now.timestamp() * 1e6))
                events += self._pipeline.take(Envelope(id, stamp, body), normalize(body))
        self.events += events
        return events

    async def deliver(self, events):
        await self.sink.send_batch([event for event in events if not self.sink.refusal(event)])

    async def play(self, *steps, **stamp):
        await self.deliver(self.take(*steps, **stamp))

    def session(self, id="s1"):
        return store.session_report(self.folder, id)

    def run(self, *args, status=0):
        done = CliRunner().invoke(
            main, args, env={"EVENTBUS_HOME": str(self.home.root)}, catch_exceptions=False
        )
        assert done.exit_code == status, done.output
        return done.output

    def json(self, *args):
        return json.loads(self.run(*args, "--json"))
