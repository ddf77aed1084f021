"""The three session sinks behind the real intake, in process, with their notes in a dict."""

import json
import os
from itertools import count
from types import SimpleNamespace

from eventbus.home import Home
from eventbus.hook.shim import new_id
from eventbus.intake.envelope import Envelope, Stamp
from eventbus.intake.machine import PID_NAMESPACE
from eventbus.intake.normalize import normalize
from eventbus.intake.pipeline import Pipeline
from eventbus.privacy.redact import Redactor
from eventbus.privacy.scrub import Scrubber
from eventbus_sinks.checkpoint import CheckpointSink
from eventbus_sinks.checkpoint import store as checkpoints
from eventbus_sinks.cleanup import CleanupSink
from eventbus_sinks.tasks import TasksSink
from eventbus_sinks.tasks import store as tasks
from tests.sandbox import payload

ID = "016758ed-bb3b-4ad8-85da-2be69dfe8eeb"
OTHER = "40f5bdce-42b2-41fc-8cb3-13b9d8f72bd9"


def hook(type, session=ID, **fields):
    return payload(type, session, **fields)


def start(source="startup", session=ID):
    return hook("SessionStart", session, source=source)


def ask(prompt, session=ID):
    return hook("UserPromptSubmit", session, prompt=prompt)


def end(reason="other", session=ID):
    return hook("SessionEnd", session, reason=reason)


def todos(**statuses):
    items = [{"content": content, "status": status} for content, status in statuses.items()]
    return hook("PostToolUse", tool_name="TodoWrite", tool_input={"todos": items})


class MemoryState(dict):
    async def set(self, key, value):
        self[key] = value

    async def delete(self, key):
        del self[key]

    async def items(self, prefix=""):
        return {key: self[key] for key in self if key.startswith(prefix)}


class Rig:
    def __init__(self, root):
        self.home, self.tmp = Home(root / "state", root / "config.toml"), root / "tmp"
        self.tmp.mkdir()
        self.notes, self.raised, self.sinks = {}, [], {}
        self._pipeline = Pipeline(Scrubber(Redactor()))
        self.pace(seconds=10)
        self.add("tasks", TasksSink)
        self.add("checkpoint", CheckpointSink, git_timeout=30)
        self.add("cleanup", CleanupSink)

    def pace(self, seconds):
        """Set the time between events."""
        self._clock = count(1_800_000_000_000_000, seconds * 1_000_000)

    def add(self, name, cls, **options):
        async def session(id):
            known = self._pipeline.sessions.get(id)
            return known and known[0].copy()

        async def raise_event(type, data, about):
            self.raised.append((type, about.session_id, data))

        bus = SimpleNamespace(
            folder=self.home.sink_folder(name),
            filtered=lambda event: None if event.type in cls.events else "events",
            leave_note=lambda id, text: self.notes.update({(id, name): text}),
            redact=Redactor().redact,
            session=session,
            raise_event=raise_event,
        )
        self.sinks[name] = cls(name, cls.Options(**options), MemoryState(), bus)

    def take(self, *payloads, origin="hook", pid=None):
        """Only intake sees them: the sinks are running late."""
        stamp = Stamp.of(origin, {"TMPDIR": str(self.tmp), "CLAUDE_PID": str(pid)}, PID_NAMESPACE)
        bodies = [json.dumps(one).encode() for one in payloads]
        return [
            event
            for body in bodies
            for event in self._pipeline.take(
                Envelope(new_id(next(self._clock)), stamp, body), normalize(body)
            )
        ]

    async def deliver(self, events):
        for name, sink in self.sinks.items():
            for event in events:
                if sink.refusal(event) is None:
                    await (sink.send_batch([event]) if name == "tasks" else sink.send(event))

    async def play(self, *payloads, **stamp):
        for one in payloads:
            await self.deliver(self.take(one, **stamp))

    async def notice_death(self, session=ID):
        await self.deliver(self._pipeline.look_after(session, next(self._clock)))

    def note(self, sink, session=ID):
        return self.notes.get((session, sink), "")

    def tasks(self):
        return {task.subject: task for task in tasks.list_tasks(self.home.sink_folder("tasks"))}

    def statuses(self):
        return {subject: task.status for subject, task in self.tasks().items()}

    def close(self, subject):
        tasks.close_tasks(self.home.sink_folder("tasks"), self.tasks()[subject].id)

    def checkpoints(self):
        return checkpoints.list_checkpoints(self.home.sink_folder("checkpoint"))

    def temp_file(self, name):
        path = self.tmp / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("real work")
        return path

    def scratch_file(self, session=ID):
        return self.temp_file(f"claude-{os.getuid()}/-home-dev-shop/{session}/scratchpad/draft.md")
