"""How a turn ended when no hook said so. Only the end of the client's transcript is read."""

from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from eventbus.intake.machine import read_end
from eventbus.session import Turn

TAIL_BYTES = 256 << 10
_INTERRUPTED = "[Request interrupted by user"


class Ending(Struct):
    outcome: Literal["interrupted", "failed"]
    at: datetime
    error: str | None = None


class _Message(Struct):
    content: str | list[dict[str, Any]] = ""


class _Row(Struct, rename="camel"):
    type: Literal["user", "assistant"]
    timestamp: Annotated[datetime, Meta(tz=True)]
    message: _Message
    prompt_id: str | None = None
    is_sidechain: bool = False
    is_meta: bool = False
    is_api_error_message: bool = False

    @property
    def text(self) -> str:
        content = self.message.content
        return content if isinstance(content, str) else str(content and content[-1].get("text"))


_decode_row = msgspec.json.Decoder(_Row).decode


def find_ending(path: str, turn: Turn, until: datetime) -> Ending | None:
    """The interruption or API error that is the turn's last row, if there is one."""
    tail = read_end(path, TAIL_BYTES)
    if _INTERRUPTED.encode() not in tail and b'"isApiErrorMessage"' not in tail:
        return None
    ending = prompt_id = None
    for line in tail.split(b"\n"):
        try:
            row = _decode_row(line)
        except (ValueError, RecursionError):
            continue  # bookkeeping, or a line that is cut
        if row.is_sidechain or row.is_meta:
            continue
        prompt_id = row.prompt_id or prompt_id  # a reply belongs to the prompt above it
        if prompt_id and turn.prompt_id:
            if prompt_id != turn.prompt_id:
                continue
        elif not turn.started_at <= row.timestamp <= until:
            continue
        if row.is_api_error_message:
            ending = Ending("failed", row.timestamp, row.text)
        elif row.type == "user" and row.text.startswith(_INTERRUPTED):
            ending = Ending("interrupted", row.timestamp)
        elif row.type == "assistant":
            ending = None  # the turn went on
    return ending
