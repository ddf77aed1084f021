"""JSON for hooks, straight from the C scanner: importing `json` takes longer than a whole hook."""

import _json

FIRST_BYTE_SECONDS = 2.0
GAP_SECONDS = 4.0

quote = _json.encode_basestring_ascii


class _Grammar:
    strict = False
    parse_float = parse_constant = float
    parse_int = int

    def __getattr__(self, name: str) -> None:
        """No hooks, whichever this version of Python asks for."""


def parse(payload: bytes) -> dict[str, object] | None:
    """The payload's object, or None if it is not a whole one."""
    text = payload.decode("utf-8", "replace").lstrip("\ufeff \t\r\n")
    try:
        value, _ = _json.make_scanner(_Grammar())(text, 0)  # type: ignore[arg-type]
    except Exception:  # its error class lives in `json`, so failures come in several kinds
        return None
    return value if isinstance(value, dict) else None


def more_is_coming(chunks: list[bytes]) -> bool:
    """Wait on a stdin that is open but silent, unless the payload is whole already."""
    from select import select

    if b"".join(chunks[-2:]).rstrip().endswith(b"}"):
        # The end of input usually follows at once, and seeing it is cheaper than parsing.
        if select([0], [], [], 0.005)[0]:
            return True
        if parse(b"".join(chunks)) is not None:
            return False
    return bool(select([0], [], [], GAP_SECONDS if chunks else FIRST_BYTE_SECONDS)[0])
