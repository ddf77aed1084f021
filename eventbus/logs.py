"""The log of a long-running process, with no secret in it."""

import json
import logging
from collections.abc import Callable
from datetime import UTC, datetime


def log_to_stderr(redact: Callable[[str], str], *, as_json: bool = False) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(redact, as_json))
    # Libraries stay at WARNING: below it, httpx logs whole URLs and aiosqlite bound values.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("eventbus").setLevel(logging.INFO)
    logging.captureWarnings(True)
    logging.raiseExceptions = False  # a full disk


class _Formatter(logging.Formatter):
    def __init__(self, redact: Callable[[str], str], as_json: bool) -> None:
        super().__init__()
        self._redact, self._as_json = redact, as_json

    def format(self, record: logging.LogRecord) -> str:
        message = self._redact(super().format(record))
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        level, name = record.levelname.lower(), record.name.removeprefix("eventbus.")
        if self._as_json:
            return json.dumps({"time": time, "level": level, "logger": name, "message": message})
        return f"{time} {level} {name}: {message}"
