"""How much of everything a summary keeps."""

from typing import Any, TypeVar

from eventbus.event import Event
from eventbus.words import clip

# Characters
NAME = 120
LINE = 500
PATH = 1024
PROSE = 4000

# Items
REQUESTS = 12
TASKS = 100
FILES = 100
FILES_OF_REQUEST = 500  # jobs lint and commit these
FILES_OF_PAST_REQUEST = 30
COMMANDS = 20
FAILURES = 10
SUBAGENTS = 20
BACKGROUND = 20
DIALOGS = 10
CHOICES = 10
NOTIFICATION_TYPES = 30

T = TypeVar("T")


def text_at(event: Event, limit: int, *keys: str | int) -> str:
    return clip(event.text(*keys) or "", limit)


def text_of(value: object, limit: int) -> str:
    """Text or a whole number as text. Anything else is empty."""
    return clip(str(value), limit) if type(value) in (str, int) else ""


def run_seconds(event: Event) -> float:
    """How long the call or the subagent ran. 0 if it does not say, or says over a month."""
    ms = event.data.get("duration_ms")
    return ms / 1000 if isinstance(ms, int | float) and 0 < ms < 31 * 86_400_000 else 0


def objects_at(event: Event, *keys: str | int) -> list[dict[str, Any]]:
    found = event.get(*keys)
    return [item for item in found if type(item) is dict] if type(found) is list else []


def push(items: list[T], item: T, limit: int) -> None:
    """Append, and drop the oldest."""
    items.append(item)
    del items[:-limit]
