"""A search of stored events."""

from datetime import datetime
from fnmatch import fnmatchcase

from msgspec import Struct

from eventbus.event import Event


class Query(Struct, kw_only=True):
    """All given conditions must hold. A queue may use them to read less, but `matches` decides."""

    session_id: str | None = None
    types: list[str] = []
    tools: list[str] = []
    project: str | None = None
    path: str | None = None  # a glob, or any part of the path
    text: str | None = None
    since: datetime | None = None
    until: datetime | None = None

    def matches(self, event: Event) -> bool:
        return (
            self.session_id in (None, event.session_id)
            and self.project in (None, event.project)
            and (self.since is None or event.time >= self.since)
            and (self.until is None or event.time < self.until)
            and (not self.types or _named(event.type, self.types))
            and (not self.tools or _named(event.tool, self.tools))
            and (self.path is None or _touches(event, self.path))
            and (self.text is None or _mentions(event.data, self.text.lower()))
        )


def _named(name: str | None, patterns: list[str]) -> bool:
    return name is not None and any(fnmatchcase(name.lower(), one.lower()) for one in patterns)


def _touches(event: Event, pattern: str) -> bool:
    listed = event.get("paths")
    paths = [event.path, *(listed if isinstance(listed, list) else ())]
    return any(
        pattern in path or fnmatchcase(path, pattern) or fnmatchcase(path, f"*/{pattern}")
        for path in paths
        if isinstance(path, str)
    )


def _mentions(value: object, text: str) -> bool:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return any(_mentions(item, text) for item in value)
    return isinstance(value, str) and text in value.lower()
