"""Runs a program in the background, in the session's project."""

import os
import shlex
from collections.abc import Sequence
from datetime import datetime
from fnmatch import fnmatchcase
from pathlib import Path

import anyio

from eventbus import Bus, Event, Plan, Session, Sink, Skip, State
from eventbus.errors import UserError
from eventbus.words import clip, duration
from eventbus_sinks.command import feedback, inputs, process
from eventbus_sinks.command.options import CommandOptions
from eventbus_sinks.command.output import both_ends, plain_text
from eventbus_sinks.command.schedule import key_of, plan_runs

OUTPUT_LIMIT = 8000
_COMMAND_LIMIT = 500
_NOT_UNATTENDED = "only_unattended: the session is not known to be unattended"


class CommandSink(Sink):
    """Run a program in the background, in the session's project."""

    Options = CommandOptions
    options: CommandOptions

    events: Sequence[str] = ("Stop",)
    timeout: float = 600
    timeout_grace = process.ENDING_SECONDS
    host_only = True
    cooperative = True

    def __init__(self, name: str, options: CommandOptions, state: State, bus: Bus) -> None:
        super().__init__(name, options, state, bus)
        if options.for_one_file:
            self.events = ("PostToolUse",)
        chosen = bus.chosen_events or self.events
        if options.only_finished and not any(fnmatchcase("Stop", one) for one in chosen):
            raise UserError(f"sinks.{name}: only_finished needs Stop among the events")
        self._running: dict[str, anyio.Event] = {}

    @property
    def _lock_file(self) -> Path:
        return self.bus.folder / "running.lock"

    async def start(self) -> None:
        await process.wait_for_leftovers(self._lock_file)

    async def maintain(self) -> None:
        await feedback.forget_old_notes(self.state)

    def refusal(self, event: Event) -> str | None:
        options, session = self.options, event.session
        if reason := self.bus.filtered(event):
            return reason
        if event.remote:
            return "the session is on another machine"
        if not options.folder and not os.path.isabs(event.project or ""):
            return "the event has no project to run in, and the sink has no folder"
        if self.name in _chain(event):
            return "this job led to the event"
        if options.only_finished and not (event.type == "Stop" and session and session.finished):
            return "only_finished: this is not the Stop that finishes a request"
        if options.only_unattended and session and session.attended is not False:
            return _NOT_UNATTENDED
        if options.for_one_file and not event.path:
            return "the event names no file"
        known = event.path or session  # or else the session is looked up when the job is due
        if options.needs_files and known and not inputs.named_files(event, session, options):
            return "no file that the job is for was changed"
        return None

    def plan(self, waiting: Sequence[Event], now: datetime) -> Plan:
        return plan_runs(waiting, now, self.options, self._running)

    async def send_batch(self, events: Sequence[Event]) -> None:
        key = key_of(events[0], self.options)
        while key in self._running:  # planned before the run in hand had begun
            await self._running[key].wait()
        self._running[key] = anyio.Event()
        try:
            await self._run_for(events)
        finally:
            self._running.pop(key).set()

    async def _run_for(self, events: Sequence[Event]) -> None:
        options = self.options
        causes = [(event, await self._session_of(event)) for event in events]
        if options.only_unattended:
            causes = [(event, one) for event, one in causes if one and one.attended is False]
        if not causes:
            raise Skip(_NOT_UNATTENDED)
        last, session = causes[-1]
        named = [file for cause in causes for file in inputs.named_files(*cause, options)]
        files = await anyio.to_thread.run_sync(inputs.present_in, last.project, named)
        if options.needs_files and not files:
            raise Skip("none of its files exists in the project")

        folder = str(options.folder or last.project)
        job = process.Job(
            command=inputs.arguments(options.command, last.project or folder, files),
            folder=folder,
            env=inputs.environment(last, session, options, files) | {"PWD": folder},
            stdin=last.to_json().decode() + "\n",
            timeout=self.timeout,
            priority=options.priority,
        )
        result = await process.run(job, self._lock_file)
        checked = files if options.for_one_file or "{files}" in options.command else []
        with anyio.CancelScope(shield=True):  # the work is done, so a shutdown waits for this
            await self._announce(job, result, [event for event, _ in causes], checked)

    async def _session_of(self, event: Event) -> Session | None:
        if event.session or not event.session_id:
            return event.session
        return await self.bus.session(event.session_id)

    async def _announce(
        self, job: process.Job, result: process.Result, causes: list[Event], checked: list[str]
    ) -> None:
        ok = result.exit_code == 0
        # Redacted before they are cut, or half a secret would be left.
        command = clip(self.bus.redact(shlex.join(job.command)), _COMMAND_LIMIT)
        output = self.bus.redact(plain_text(result.output)).rstrip()
        if self.options.feedback:
            excerpt = both_ends(output, feedback.NOTE_OUTPUT_LIMIT)
            note = "" if ok else feedback.failure_note(self.name, _ending(result), command, excerpt)
            for session_id in {event.session_id for event in causes if event.session_id}:
                await feedback.replace_notes(self.bus, self.state, session_id, checked, note)
        finished = {
            "job": self.name,
            "ok": ok,
            "exit_code": result.exit_code,
            "timed_out": result.exit_code is None,
            "seconds": result.seconds,
            "command": command,
            "output": both_ends(output, OUTPUT_LIMIT),
            "chain": [*sorted({name for event in causes for name in _chain(event)}), self.name],
        }
        await self.bus.raise_event("JobFinished", finished, causes[-1])


def _chain(event: Event) -> list[str]:
    """The jobs that led to `event`. None of them runs for it, so jobs cannot loop."""
    if event.type != "JobFinished":
        return []
    chain = event.get("chain")
    names = chain if isinstance(chain, list) else [event.get("job")]
    return [name for name in names if isinstance(name, str)]


def _ending(result: process.Result) -> str:
    if result.exit_code is None:
        return f"timed out after {duration(result.seconds)}"
    if result.exit_code < 0:
        return f"was ended by signal {-result.exit_code}"
    return f"failed with exit code {result.exit_code}"
