from typing import Literal

from msgspec import Struct


class Finding(Struct):
    check: str
    #: A fault stops events or rules now, and a warning does not.
    state: Literal["ok", "note", "warning", "fault"]
    detail: str
    fix: str | None = None
