"""The user's own wording. A placeholder is looked up in a table, and nothing is evaluated."""

import re
from collections.abc import Callable
from pathlib import PurePath

import msgspec

from eventbus import Event
from eventbus.errors import did_you_mean
from eventbus_sinks.notify.message import TEXT_BYTES, Message

_TOKEN = re.compile(r"\{\{|\}\}|\{([^{}]*)\}|[{}]")
_DATA_PATH = re.compile(r"data(\.[\w-]{1,100})+", re.ASCII)

_VALUES: dict[str, Callable[[Event, Message], object]] = {
    "title": lambda _, message: message.title,
    "text": lambda _, message: "\n".join(filter(None, [message.text, message.code])),
    "severity": lambda _, message: message.severity,
    "resume": lambda _, message: message.resume,
    "event": lambda event, _: event.type,
    "project": lambda event, _: PurePath(event.project or "").name,
    "host": lambda event, _: event.host,
    "session_id": lambda event, _: event.session_id,
    "tool": lambda event, _: event.tool,
    "subject": lambda event, _: event.subject,
    "branch": lambda event, _: event.session and event.session.branch,
    "request": lambda event, _: (s := event.session) and s.request and s.request.text,
    "reply": lambda event, _: event.session and event.session.last_reply,
}


def check(template: str) -> str:
    for token in _TOKEN.finditer(template):
        name = token[1]
        if token[0] in ("{", "}"):
            raise ValueError(f"a lone {token[0]}: write it twice to show it")
        if name is not None and name not in _VALUES and not _DATA_PATH.fullmatch(name):
            hint = did_you_mean(name, _VALUES) or f" (use {', '.join(_VALUES)} or data.KEY)"
            raise ValueError(f"unknown placeholder {token[0]}{hint}")
    return template


def fill(template: str, event: Event, message: Message) -> str:
    """One pass, so braces inside a value stay as they are."""

    def value(token: re.Match[str]) -> str:
        if (name := token[1]) is None:
            return token[0][0]
        if name in _VALUES:
            return as_text(_VALUES[name](event, message))
        keys = [int(key) if key.isdigit() else key for key in name.split(".")[1:]]
        return as_text(event.get(*keys))

    return _TOKEN.sub(lambda token: value(token)[: TEXT_BYTES + 1], template)


def as_text(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return ", ".join(value)
    return msgspec.json.encode(value).decode()
