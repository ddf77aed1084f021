"""Fitting text into a note for Claude. The client counts its limit in UTF-16 units."""

from collections.abc import Sequence


def units(text: str) -> int:
    return len(text.encode("utf-16-le", "replace")) // 2


def cut(text: str, limit: int) -> str:
    if units(text) <= limit:
        return text
    kept = text.encode("utf-16-le", "replace")[: 2 * (limit - 1)]
    return kept.decode("utf-16-le", "ignore") + "…"


def line(text: str, limit: int) -> str:
    return cut(" ".join(text.split()), limit)


def fit(items: Sequence[str], limit: int) -> str:
    """As many of the first items as fit, one under the other, and how many did not."""
    if units(whole := "\n".join(items)) <= limit:
        return whole
    room = limit - units(f"(and {len(items)} more)")
    kept = []
    for item in items:
        room -= units(item) + 1
        if room < 0:
            break
        kept.append(item)
    return "\n".join([*kept, f"(and {len(items) - len(kept)} more)"])
