"""Foreign text in Markdown, inside more backticks than it holds, so that it cannot break out."""

import re


def code_span(text: str) -> str:
    """On one line. Empty text stays empty."""
    text = " ".join(text.split())
    ticks, pad = _ticks(text, 1), " " if "`" in text else ""
    return text and f"{ticks}{pad}{text}{pad}{ticks}"


def code_block(text: str) -> str:
    """Empty text stays empty."""
    ticks, body = _ticks(text, 3), "\n".join(text.splitlines())
    return text and f"{ticks}\n{body}\n{ticks}"


def _ticks(text: str, fewest: int) -> str:
    return "`" * max([fewest, *(len(run) + 1 for run in re.findall("`+", text))])
