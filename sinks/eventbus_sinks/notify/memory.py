"""What a channel has already said in each session. It outlives the process."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

import msgspec
from msgspec import Struct, field

from eventbus import State

KEPT_FOR = timedelta(days=7)
MAX_SESSIONS = 2000
MAX_KEYS = 20
_PREFIX = "session:"


class Question(Struct):
    """An open dialog whose message can be edited."""

    since: datetime
    agent_id: str | None
    handle: Any


class Told(Struct):
    v: Literal[1] = 1
    at: datetime = field(default_factory=lambda: datetime.now(UTC))
    keys: list[str] = []
    #: The channel's handle on the session's thread.
    thread: Any = None
    question: Question | None = None


class Memory:
    """Read from a copy in the process, since planning cannot wait for the store."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._told: dict[str | None, Told] = {}

    async def load(self) -> None:
        for key, value in (await self._state.items(_PREFIX)).items():
            with suppress(msgspec.ValidationError):  # another version's; at worst a repeat
                self._told[key.removeprefix(_PREFIX)] = msgspec.convert(value, Told)

    def of(self, session_id: str | None) -> Told:
        return self._told.get(session_id) or Told()

    async def update(self, session_id: str | None, **changes: Any) -> None:
        if session_id is not None:
            told = msgspec.structs.replace(self.of(session_id), at=datetime.now(UTC), **changes)
            told.keys = told.keys[-MAX_KEYS:]
            self._told[session_id] = told
            await self._state.set(_PREFIX + session_id, msgspec.to_builtins(told))

    async def expire(self, now: datetime) -> None:
        newest_first = sorted(self._told.items(), key=lambda item: item[1].at, reverse=True)
        for place, (session_id, told) in enumerate(newest_first):
            if place >= MAX_SESSIONS or now - told.at > KEPT_FOR:
                await self._state.delete(f"{_PREFIX}{session_id}")
                del self._told[session_id]
