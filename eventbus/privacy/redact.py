"""Finding secrets in text and replacing them."""

import re
import string
from collections.abc import Iterable, Iterator, Sequence
from urllib.parse import quote, unquote

import msgspec

from eventbus.privacy.assignments import NAME_HINTS, named_secrets
from eventbus.privacy.patterns import CONTEXTS, TOKEN_RUN, TOKENS, Span

REDACTED = "[redacted]"

#: How far beyond a cut the search goes, to recognise a secret that lies across it.
OVERLAP = 8192
_SHORTEST_LITERAL = 6  # shorter ones would blot out ordinary words
_MOST_PASSES = 4

_TOKEN_CHARACTERS = (string.ascii_letters + string.digits + "-_.~+=").encode()
_RUNS = bytes(byte in _TOKEN_CHARACTERS for byte in range(256))
_LONG_RUN = b"\1" * TOKEN_RUN
_TOKEN_HINT = re.compile(b"|".join(re.escape(hint) for token in TOKENS for hint in token.hints))
_ALL_HINTS = {*NAME_HINTS, *(hint for pattern in CONTEXTS for hint in pattern.hints)}
# The patterns that each hint calls for. Looking for `pass` finds `password` too.
_CONTEXTS_OF = {
    hint: [pattern for pattern in CONTEXTS if any(hint in own for own in pattern.hints)]
    for hint in sorted(_ALL_HINTS)
    if sum(part in hint for part in _ALL_HINTS) == 1
}
HINTS: Sequence[bytes] = tuple(_CONTEXTS_OF)
_URL = re.compile(r"([\w+.-]+)://(?:([^/]*)@)?([^/?#]*)([^?#]*)\??([^#]*)")


class Redactor:
    """Removes well-known secrets, matches of the user's `patterns`, and the `literals`.

    If a pattern has a group named `secret`, only that group is removed.
    """

    def __init__(self, patterns: Sequence[str] = (), literals: Iterable[str] = ()) -> None:
        self._patterns = [re.compile(pattern) for pattern in patterns]
        self._literals = {
            form
            for literal in literals
            for part in _secret_parts(literal.strip())
            for form in (part, unquote(part), quote(part, safe=""))
            if len(form) >= _SHORTEST_LITERAL
        }
        self._json_literals = [msgspec.json.encode(literal)[1:-1] for literal in self._literals]

    def redact(self, text: str, hints: Sequence[bytes] = HINTS) -> str:
        """It is quicker with the `hints` that `glance` found in the document around `text`."""
        # A replacement can give a word the boundary that makes it a token, so look again.
        for _ in range(_MOST_PASSES):
            spans = self._spans(text, hints)
            if not spans or (replaced := _replace(text, spans, 0, len(text))) == text:
                break
            text = replaced
        return text

    def redact_slice(self, text: str, start: int, end: int) -> str:
        """`text[start:end]` redacted, with no piece left of a secret that the ends cut through."""
        offset = max(start - OVERLAP, 0)
        window = text[offset : end + OVERLAP]
        return _replace(window, self._spans(window, HINTS), start - offset, end - offset)

    def glance(self, json: bytes) -> Sequence[bytes] | None:
        """The hints in a whole JSON document, or None if none of its strings needs redacting."""
        lowered = json.lower()
        hints = _found(lowered, HINTS)
        suspect = (
            hints
            or self._patterns
            or _TOKEN_HINT.search(_long_runs(lowered))
            or _found(json, self._json_literals)
        )
        return hints if suspect else None

    def _spans(self, text: str, hints: Sequence[bytes]) -> list[Span]:
        lowered = text.encode("ascii", "replace").lower()
        spans: list[Span] = []
        for hint in _found(lowered, hints):
            if hint in NAME_HINTS:
                spans += named_secrets(text, lowered, hint)
            for pattern in _CONTEXTS_OF[hint]:
                if _found(lowered, pattern.hints):
                    spans += pattern.spans(text)
        if len(text) >= TOKEN_RUN and _TOKEN_HINT.search(runs := _long_runs(lowered)):
            for pattern in TOKENS:
                if _found(runs, pattern.hints):
                    spans += pattern.spans(text)
        for literal in self._literals:
            if literal in text:
                spans += (found.span() for found in re.finditer(re.escape(literal), text))
        for own in self._patterns:
            group = own.groupindex.get("secret", 0)
            spans += (found.span(group) for found in own.finditer(text) if found[group])
        return spans and [span for span in spans if not _inside_marker(text, *span)]


def _found(text: bytes, hints: Iterable[bytes]) -> list[bytes]:
    # On the hot path: `find` beats `in`, which tries for an integer first.
    return [hint for hint in hints if text.find(hint) >= 0]


def _long_runs(text: bytes) -> bytes:
    """The words that are long enough to be a token, each with the character before it."""
    classes = text.translate(_RUNS) + b"\0"
    runs, end = [], 0
    while (start := classes.find(_LONG_RUN, end)) >= 0:
        end = classes.find(0, start)
        runs.append(text[max(start - 1, 0) : end])
    return b" ".join(runs)


def _inside_marker(text: str, start: int, end: int) -> bool:
    return text.find(REDACTED, max(end - len(REDACTED), 0), start + len(REDACTED)) >= 0


def _replace(text: str, spans: list[Span], start: int, end: int) -> str:
    """`text[start:end]` with one marker for each group of overlapping spans."""
    pieces: list[str] = []
    position = start
    for first, last in sorted(spans):
        if first < end and last > position:
            if first > position or not pieces:
                pieces += (text[position:first], REDACTED)
            position = last
    return "".join(pieces) + text[position:end]


def _secret_parts(literal: str) -> Iterator[str]:
    """A configured secret, and the pieces of it that an error message might quote alone."""
    yield literal
    if url := _URL.match(literal):
        scheme, login, host, path, query = url.groups("")
        user, _, password = login.partition(":")
        yield password
        pieces = [user, *path.split("/"), *(pair.partition("=")[2] for pair in query.split("&"))]
        if not scheme.startswith(("http", "redis")) and "." not in host:
            pieces.append(host)  # Apprise URLs have a token there
        yield from filter(_looks_random, pieces)
        if any(len(part) >= 8 and not part.islower() for part in path.split("/")) or any(
            map(_looks_random, path.split("/"))
        ):
            yield path
        if len(query) >= 12:
            yield query
    elif literal.lower().startswith(("bearer ", "basic ", "token ")):
        yield literal.split()[-1]


def _looks_random(word: str) -> bool:
    return len(word) >= 16 or (len(word) >= 8 and any(map(str.isdigit, word)))
