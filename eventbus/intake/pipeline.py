"""From payloads to events. It knows neither the inbox nor a queue."""

import socket
from datetime import datetime, timedelta
from typing import Any

from msgspec.structs import replace

from eventbus.event import LIFECYCLE, REMOTE_HOST, Event
from eventbus.intake import machine
from eventbus.intake.deletions import deleted_paths
from eventbus.intake.envelope import Envelope, Stamp, derived_id, microseconds_of, time_of
from eventbus.intake.fold import fold
from eventbus.intake.fold.bounds import NAME, PATH, text_at
from eventbus.intake.fold.turns import prompt_id_of
from eventbus.intake.memo import Memo, load_memo
from eventbus.intake.normalize import Payload
from eventbus.intake.repeats import is_repeat
from eventbus.intake.transcript import Ending, find_ending
from eventbus.privacy.scrub import Scrubber
from eventbus.session import Session, Turn
from eventbus.words import clip

_LIFECYCLE = frozenset(LIFECYCLE)
#: Events that show a turn to be over, and the cause that each stands for.
_REVEALING = {
    "UserPromptSubmit": "next_prompt",
    "SessionEnd": "session_end",
    "SessionStart": "died",
}
#: The transcript is believed only after the hooks have had this long to tell the same.
_HOOK_GRACE = timedelta(seconds=4)
_CALL_CONTEXT = ("tool_name", "tool_use_id", "cwd", "agent_id")


class Pipeline:
    """Load the sessions that are known, give it payloads in order, then store `sessions`."""

    def __init__(self, scrubber: Scrubber) -> None:
        self.sessions: dict[str, tuple[Session, Memo]] = {}
        self.scrubber = scrubber
        self._host = socket.gethostname()
        self._branches: dict[str, str | None] = {}

    def load(self, session: Session, memo: bytes = b"") -> None:
        self.sessions[session.id] = session, load_memo(session, memo)

    def take(self, envelope: Envelope, payload: Payload) -> list[Event]:
        """The payload's event, with those that it gives rise to. None at all for a repeat."""
        return self.follow(envelope, self.scrub(envelope, payload))

    def scrub(self, envelope: Envelope, payload: Payload) -> Event:
        """The first half of `take`, which needs no session."""
        return Event(
            id=envelope.id,
            type=payload.type,
            time=time_of(envelope.id),
            host=REMOTE_HOST if envelope.stamp.origin == "http" else self._host,
            session_id=payload.session_id,
            data=self.scrubber.scrub(payload.type, payload.data),
            nested=envelope.stamp.nested,
        )

    def follow(self, envelope: Envelope, event: Event) -> list[Event]:
        """The second half."""
        stamp = envelope.stamp
        if event.session_id is None:
            event.project = _project(event, stamp)
            return [event, *_deletions(event)]

        if event.session_id not in self.sessions:
            self.load(Session(id=event.session_id, started_at=event.time, updated_at=event.time))
        session, memo = self.sessions[event.session_id]
        if is_repeat(memo, envelope, event.data.get("tool_use_id")):
            return []
        if event.type == "SessionEnd" and _goes_on_elsewhere(session, memo, stamp):
            event.project, event.session = session.project, session.copy()
            return [event]
        # A late tool hook may be from the process that ran the session before it was resumed.
        begins = event.type in ("SessionStart", "UserPromptSubmit") or not session.host
        if begins or session.remote != (stamp.origin == "http"):
            self._locate(session, memo, event, stamp)
        events = self._abandon_before(session, memo, event) if event.type in _REVEALING else []
        self._apply(session, memo, event)
        return [*events, event, *_deletions(event)]

    def look_after(self, session_id: str, now: int) -> list[Event]:
        """The events that close what a silent session left open. `now` is in microseconds."""
        session, memo = self.sessions[session_id]
        if not (session.pid and self.can_watch(session_id)):
            return []
        seed = f"{session.id} {session.updated_at}"
        if not machine.is_alive(session.pid, memo.process_name, session.updated_at):
            data = {"mid_turn": session.in_turn}
            died = self._raise("SessionDied", now, seed, session, memo, data)
            events = self._abandon(session, memo, died, "died")
            self._apply(session, memo, died)
            return [*events, died]
        moment = self._raise("TurnAbandoned", now, seed, session, memo, {})
        ending = self._ending(session, moment.time)
        if ending and moment.time - max(ending.at, session.updated_at) > _HOOK_GRACE:
            return self._abandon(session, memo, moment, "transcript")
        return []

    def can_watch(self, session_id: str) -> bool:
        """A process id means nothing in another container."""
        return self.sessions[session_id][1].pid_namespace == machine.PID_NAMESPACE

    def _apply(self, session: Session, memo: Memo, event: Event) -> None:
        changed = fold(session, memo, event)
        event.project = session.project
        lifecycle = event.type in _LIFECYCLE
        if lifecycle and session.cwd and not session.remote:
            session.branch = self._branch(session.cwd)
        if lifecycle or changed:
            event.session = session.copy()

    def _branch(self, folder: str) -> str | None:
        """Looked up once for a batch, whose events are all in the past anyway."""
        if folder not in self._branches:
            branch = machine.git_branch(folder)
            self._branches[folder] = branch and clip(self.scrubber.redactor.redact(branch), NAME)
        return self._branches[folder]

    def _locate(self, session: Session, memo: Memo, event: Event, stamp: Stamp) -> None:
        """Note where the session runs."""
        if stamp.project or not session.project:
            session.project = _project(event, stamp)
        if stamp.origin == "bus":
            event.host = session.host or event.host
            return
        session.host, session.remote = event.host, stamp.origin == "http"
        session.temp_dirs = [*stamp.temp_dirs]
        memo.nested = stamp.nested
        if stamp.attended is not None:
            session.attended = stamp.attended
        if stamp.origin == "hook":
            pid = stamp.pid if stamp.pid_namespace == machine.PID_NAMESPACE else None
            if pid and (pid != session.pid or event.type == "SessionStart"):
                memo.process_name = machine.process_name(pid, event.time)
            session.pid, memo.pid_namespace = pid, stamp.pid_namespace
        elif session.remote:
            session.pid = None

    def _abandon_before(self, session: Session, memo: Memo, event: Event) -> list[Event]:
        if event.type == "SessionStart" and event.data.get("source") == "compact":
            return []
        return self._abandon(session, memo, event, _REVEALING[event.type])

    def _abandon(self, session: Session, memo: Memo, sign: Event, cause: str) -> list[Event]:
        """End the open turn, if there is one, just before the event that shows it to be over."""
        if not (session.turn and session.in_turn):
            return []
        data: dict[str, Any] = {"outcome": "interrupted", "cause": cause}
        if ending := self._ending(session, sign.time):
            data |= {"outcome": ending.outcome, "ended_at": ending.at.isoformat()}
            if ending.error:
                data["error"] = ending.error
        elif cause == "next_prompt" and not _is_another_turn(sign, session.turn):
            return []
        elif cause == "died":
            data["ended_at"] = session.updated_at.isoformat()
        data["prompt_id"] = session.turn.prompt_id
        before = microseconds_of(sign.id) - 1
        abandoned = self._raise("TurnAbandoned", before, sign.id, session, memo, data)
        self._apply(session, memo, abandoned)
        return [abandoned]

    def _ending(self, session: Session, until: datetime) -> Ending | None:
        if session.turn and session.in_turn and session.transcript_path and not session.remote:
            return find_ending(session.transcript_path, session.turn, until)
        return None

    def _raise(
        self, type: str, at: int, seed: str, session: Session, memo: Memo, data: dict[str, Any]
    ) -> Event:
        event_id = derived_id(at, f"{type} {seed}")
        return Event(
            id=event_id,
            type=type,
            time=time_of(event_id),
            host=session.host,
            session_id=session.id,
            data=self.scrubber.scrub(type, data),
            nested=memo.nested,
        )


def _project(event: Event, stamp: Stamp) -> str | None:
    return stamp.project or text_at(event, PATH, "cwd") or None


def _goes_on_elsewhere(session: Session, memo: Memo, stamp: Stamp) -> bool:
    """A session that is resumed in a second terminal outlives the client in the first."""
    if not (stamp.pid and session.pid) or stamp.pid == session.pid:
        return False
    return machine.is_alive(session.pid, memo.process_name, session.updated_at)


def _is_another_turn(prompt: Event, turn: Turn) -> bool:
    """A prompt that is typed while Claude works bears the id of the running turn."""
    return turn.prompt_id is not None and prompt_id_of(prompt) not in (None, turn.prompt_id)


def _deletions(call: Event) -> list[Event]:
    if call.type != "PostToolUse" or not (paths := deleted_paths(call)):
        return []
    event_id = derived_id(microseconds_of(call.id) + 1, f"FilesDeleted {call.id}")
    data = {"paths": [clip(path, PATH) for path in paths]}
    data |= {key: call.data[key] for key in _CALL_CONTEXT if key in call.data}
    time = time_of(event_id)
    return [replace(call, id=event_id, type="FilesDeleted", time=time, data=data, session=None)]
