"""A payload in today's field names, with its type and session taken out."""

import hashlib
from typing import Any

from msgspec import Struct

from eventbus.intake.envelope import Unreadable
from eventbus.intake.parse import mark, parse

#: `eventbus doctor` sends this through the registered hook. It is not an event.
PROBE = "EventbusProbe"
MAX_TYPE = 100
MAX_SESSION_ID = 120

_OLDER_NAMES = {
    "working_directory": "cwd",
    "tool_result": "tool_response",
    "subagent_id": "agent_id",
    "subagent_type": "agent_type",
}
_OLDER_KEYS = frozenset([*_OLDER_NAMES, "requested_action"])


class Payload(Struct):
    """Not yet redacted."""

    type: str
    session_id: str | None
    data: dict[str, Any]


def normalize(payload: bytes) -> Payload:
    """Raises `Unreadable`."""
    data = parse(payload)
    # FileChanged has a field `event` too, so the older name is only a second choice.
    name = data.pop("hook_event_name", None) or data.pop("event", None)
    if name is None:
        raise Unreadable("it has no hook_event_name")
    if type(name) is not str or not (0 < len(name.strip()) <= MAX_TYPE and name.isprintable()):
        raise Unreadable(f"hook_event_name is not a name of 1 to {MAX_TYPE} characters")
    name = name.strip()
    if not _OLDER_KEYS.isdisjoint(data):
        _rename_older_fields(data)
    if name == "Stop" and data.get("reason") == "user_interrupt":
        name = "Interrupt"
        data |= {"source": "user", "reason": "stop"}
    elif name == "UserPromptSubmit" and _is_automatic(data.get("prompt")):
        data["automatic"] = True  # said here, because the prompt may be hashed next
    return Payload(name, _take_session_id(data), data)


def _is_automatic(prompt: object) -> bool:
    return type(prompt) is str and prompt.startswith("<task-notification>")


def _rename_older_fields(data: dict[str, Any]) -> None:
    for older, name in _OLDER_NAMES.items():
        if older in data and name not in data:
            data[name] = data.pop(older)
    if type(data.get("requested_action")) is dict and "tool_input" not in data:
        data["tool_input"] = action = data.pop("requested_action")
        if "tool" in action and "tool_name" not in data:
            data["tool_name"] = action.pop("tool")


def _take_session_id(data: dict[str, Any]) -> str | None:
    given = data.pop("session_id", None)
    if given is None or (type(given) is str and len(given) <= MAX_SESSION_ID):
        return given or None
    mark(data, "session_id")
    if type(given) not in (str, int):
        return None
    text = str(given)
    return text if len(text) <= MAX_SESSION_ID else hashlib.sha256(text.encode()).hexdigest()
