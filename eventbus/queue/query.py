"""A search of stored events."""

import re
from collections.abc import Sequence
from datetime import datetime
from fnmatch import fnmatchcase

from msgspec import Struct

from eventbus.event import Event

_UNESCAPED = re.compile(r"[\w ./:=@-]+", re.ASCII)


class Query(Struct, kw_only=True):
    """All given conditions must hold. A queue may use them to read less, but `matches` decides."""

    session_id: str | None = None
    types: Sequence[str] = ()
    tools: Sequence[str] = ()
    project: str | None = None  # its folder, or that folder's name
    path: str | None = None  # a glob, or any part of the path
    text: str | None = None
    since: datetime | None = None
    until: datetime | None = None

    def matches(self, event: Event) -> bool:
        return (
            self.session_id in (None, event.session_id)
            and (self.project is None or _is_project(event.project or "", self.project))
            and (self.since is None or event.time >= self.since)
            and (self.until is None or event.time < self.until)
            and (not self.types or named(event.type, self.types))
            and (not self.tools or named(event.tool, self.tools))
            and (self.path is None or _touches(event, self.path))
            and (self.text is None or _mentions(event.data, self.text.lower()))
        )

    def fragments(self) -> list[str]:
        """Lower-case ASCII that the JSON of every match holds, for a quick first test."""
        globs = [self.path, *(self.tools if len(self.tools) == 1 else ())]
        texts = [self.text, self.project, *(glob.partition("[")[0] for glob in globs if glob)]
        runs = [_UNESCAPED.findall(text) for text in texts if text]
        return [max(run, key=len).lower() for run in runs if run]


def named(name: str | None, patterns: Sequence[str]) -> bool:
    return name is not None and any(fnmatchcase(name.lower(), one.lower()) for one in patterns)


def _is_project(folder: str, wanted: str) -> bool:
    return wanted in (folder, folder.rpartition("/")[2])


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
