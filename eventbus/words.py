"""Numbers and spans of time as people read and type them. Part of the public API."""

import re

_SECONDS_IN = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1}
_SPAN = re.compile(r"(\d+(?:\.\d+)?)\s*([wdhms])\s*")


def duration(seconds: float) -> str:
    """`45s`, `3m 20s`, `2h 5m`, `3d 4h`."""
    left = max(round(seconds), 0)
    for large, small in ("dh", "hm", "ms"):
        count, rest = divmod(left, _SECONDS_IN[large])
        if count:
            rest //= _SECONDS_IN[small]
            return f"{count}{large} {rest}{small}" if rest else f"{count}{large}"
    return f"{left}s"


def parse_duration(text: str) -> float:
    """The seconds in `90s`, `1h` or `1h30m`."""
    text = text.strip().lower()
    if not text or _SPAN.sub("", text):
        raise ValueError("expected a time span such as 30s, 10m, 1h30m or 7d")
    return sum(float(count) * _SECONDS_IN[unit] for count, unit in _SPAN.findall(text))


def size(byte_count: float) -> str:
    for unit in ("B", "KB", "MB", "GB"):
        if byte_count < 1000:
            return f"{byte_count:.{0 if unit == 'B' else 1}f} {unit}"
        byte_count /= 1000
    return f"{byte_count:.1f} TB"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"
