"""A job's output, made fit to be read."""

import re

_TERMINAL_CODES = re.compile(
    r"""
    \x1b\[ [0-?]* [ -/]* [@-~]                # colours and movements
    | \x1b\] [^\x07\x1b\n]* (?:\x07|\x1b\\)   # links and titles
    | \x1b [()][0-9A-Z]                       # character sets, as from `tput sgr0`
    | [\x00-\x08\x0b-\x1f\x7f]
    """,
    re.VERBOSE,
)


def plain_text(output: str) -> str:
    """Each state of a progress line gets a line, or they would run together."""
    return _TERMINAL_CODES.sub("", re.sub(r"\r\n?", "\n", output))


def both_ends(text: str, limit: int) -> str:
    """The first error is at the start of the output, and the summary at its end."""
    if len(text) <= limit:
        return text
    gap = "\n[… output left out …]\n"
    head = limit // 3
    return text[:head] + gap + text[head + len(gap) - limit :]
