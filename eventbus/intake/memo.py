"""What intake remembers about a session beyond its public summary."""

from datetime import datetime

import msgspec
from msgspec import Struct

from eventbus.session import Outcome, Pending, Session, Turn

VERSION = 1


class Ask(Struct):
    """An open dialog. The client gives it no id, so its call is known by a digest."""

    pending: Pending
    digest: int = 0


class Verdict(Struct):
    """A decision that came before the event that it answers: their hooks run in parallel."""

    about: tuple[str | None, ...]
    at: datetime


class Before(Struct):
    """How things stood before the latest prompt, in case a rule refuses it."""

    request_id: str
    at: datetime
    turn: Turn | None
    outcome: Outcome | None
    turn_requests: list[str]
    error: str | None


class Memo(Struct, omit_defaults=True):
    v: int
    #: How the last turn ended, and the requests that it served.
    outcome: Outcome | None = None
    turn_requests: list[str] = []
    #: Requests typed in mid-turn. They may get a turn of their own, which no prompt announces.
    queued: list[str] = []
    prompt_ids: list[str | None] = []
    before: Before | None = None
    asks: list[Ask] = []
    verdicts: list[Verdict] = []

    #: Fingerprints of recent payloads and their times, to know a hook that is registered twice.
    calls: dict[str, int] = {}
    previous: tuple[str, int] = ("", 0)

    pid_namespace: str = ""
    process_name: str = ""
    nested: bool = False


_decode = msgspec.json.Decoder(Memo).decode


def load_memo(session: Session, stored: bytes = b"") -> Memo:
    """The stored memo or, if there is none of this version, what the summary tells of it."""
    try:
        if (memo := _decode(stored)).v == VERSION:
            return memo
    except msgspec.DecodeError:
        pass
    memo = Memo(VERSION, asks=[Ask(session.pending)] if session.pending else [])
    if session.state in ("done", "interrupted", "failed"):
        memo.outcome = session.state
    memo.turn_requests = [one.id for one in session.requests if one.outcome == "working"]
    memo.prompt_ids = [session.turn.prompt_id] if session.turn else []
    return memo
