"""A message, before any channel has rendered it. Every string in it is plain text."""

import re
from typing import Literal, get_args

from msgspec import Struct

Kind = Literal["input", "declined", "finished", "failed", "notice", "event", "digest"]
Severity = Literal["info", "warning", "error"]

# In bytes of UTF-8. Together they fit every service, whatever its escaping adds.
TITLE_BYTES, TEXT_BYTES, CODE_BYTES, LINE_BYTES, RESUME_BYTES = 140, 2800, 1000, 200, 300
MAX_FACTS = 4

_COLOUR_CODES = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
# Direction overrides could make a command read as another one.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")


def rank(severity: Severity) -> int:
    return get_args(Severity).index(severity)


def fit(text: str, limit: int) -> str:
    """Printable text of at most `limit` bytes."""
    text = _COLOUR_CODES.sub("", text.replace("\r\n", "\n"))
    encoded = _UNPRINTABLE.sub("\ufffd", text).strip().encode()
    if len(encoded) <= limit:
        return encoded.decode()
    return encoded[: limit - 3].decode(errors="ignore").rstrip() + "…"


def fit_line(text: str, limit: int = LINE_BYTES) -> str:
    return fit(" ".join(text.split()), limit)


class Message(Struct, kw_only=True):
    kind: Kind
    severity: Severity
    title: str
    text: str = ""
    #: A command or a list of paths, for a fixed-width font.
    code: str = ""
    facts: dict[str, str] = {}
    #: Project, branch and machine.
    origin: str = ""
    #: The command that resumes the session.
    resume: str = ""
    #: Someone has to act, so the channel adds the configured mention.
    needs_input: bool = False
    #: None for a digest of several sessions.
    session_id: str | None = None
    event_ids: list[str] = []

    def __post_init__(self) -> None:
        self.title = fit_line(self.title, TITLE_BYTES) or "Claude Code"
        self.text, self.code = fit(self.text, TEXT_BYTES), fit(self.code, CODE_BYTES)
        facts = [(name, line) for name, value in self.facts.items() if (line := fit_line(value))]
        self.facts = dict(facts[:MAX_FACTS])
        self.origin, self.resume = fit_line(self.origin), fit(self.resume, RESUME_BYTES)

    @property
    def gist(self) -> str:
        """One line, for a lock screen or a digest."""
        return fit_line(self.code or self.text, 160)

    @property
    def body(self) -> str:
        """All but the title, for channels that have no layout."""
        facts = [f"{name}: {value}" for name, value in self.facts.items()]
        return "\n".join(filter(None, [self.text, self.code, *facts, self.origin, self.resume]))

    @property
    def colour(self) -> Literal["good", "warning", "attention", "default"]:
        if self.severity == "info":
            return "good" if self.kind == "finished" else "default"
        return "warning" if self.severity == "warning" else "attention"
