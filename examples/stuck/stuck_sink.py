from pydantic import Field

from eventbus import Event, Sink
from eventbus.options import Table


class StuckSink(Sink):
    """Raise a Stuck event when Claude's shell commands keep failing."""

    class Options(Table):
        failures: int = Field(3, ge=2, description="How many failures in a row count as stuck.")

    options: Options
    events = ("PostToolUse", "PostToolUseFailure", "SessionEnd")
    host_only = True  # it leaves notes

    async def send(self, event: Event) -> None:
        session = event.session_id
        if session is None or event.tool not in ("Bash", None):
            return
        if event.type != "PostToolUseFailure":
            await self.state.delete(session)
            self.bus.leave_note(session, "")
            return

        # A set of ids, not a count, because an event can be delivered twice.
        failed = {*(await self.state.get(session) or []), event.id}
        if len(failed) < self.options.failures:
            await self.state.set(session, sorted(failed))
            return
        await self.bus.raise_event("Stuck", {"command": event.subject}, about=event)
        self.bus.leave_note(session, f"{len(failed)} commands failed in a row. Try another way.")
        await self.state.delete(session)
