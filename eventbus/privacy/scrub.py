"""Makes a payload fit to store: no file bodies, no secrets, and a bounded size."""

import hashlib
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import msgspec

from eventbus.privacy.assignments import Kind, is_secret_value, secret_kind
from eventbus.privacy.bodies import BINARY_HINTS, is_binary, omit_bodies, size_of
from eventbus.privacy.redact import HINTS, REDACTED, Redactor

MAX_DEPTH = 32
MAX_EVENT_BYTES = 256_000
#: Set to true in the data of an event that lost something to a cap.
TRUNCATED = "_truncated"

_SHORT_TEXT = 256  # kept even when the event is full, and the longest key
_TOP_LEVEL_KEYS = 128  # kept even when the event is full, so that `tool_name` outlives a huge input
# The bus finds files and pairs events by these, so a redaction pattern must not alter them.
_IDENTIFIERS = (
    "session_id",
    "prompt_id",
    "tool_use_id",
    "agent_id",
    "cwd",
    "transcript_path",
    "agent_transcript_path",
    "permission_mode",
    "model",
)
_LONGEST_IDENTIFIER = 4096
_ALL_BUT_OPENERS = bytes(byte for byte in range(256) if byte not in b"{[")
_TYPED_BY_THE_USER = {
    "UserPromptSubmit": ("prompt", "session_title", "attachments"),
    "UserPromptExpansion": ("prompt", "command_args"),
    "SessionStart": ("session_title",),
    "PreCompact": ("custom_instructions",),
}
_MACHINE_PROMPT = "<task-notification>"


class Scrubber:
    def __init__(
        self,
        redactor: Redactor,
        *,
        file_contents: bool = False,
        max_text: int = 16384,
        hash_prompts: bool = False,
    ) -> None:
        self.redactor = redactor
        self._file_contents, self._max_text = file_contents, max_text
        self.hash_prompts = hash_prompts

    def scrub(self, type: str, data: dict[str, Any]) -> dict[str, Any]:
        """The data to store for an event of this type. `data` may be changed on the way."""
        if not self._file_contents:
            omit_bodies(data)
            if isinstance(calls := data.get("tool_calls"), list):
                for call in calls:
                    if isinstance(call, dict):
                        omit_bodies(call)
        if type == "ElicitationResult" and (answers := data.get("content")):
            is_form = isinstance(answers, dict)
            data["content"] = dict.fromkeys(answers, REDACTED) if is_form else REDACTED

        rest, identifiers = data.copy(), {}
        for key in _IDENTIFIERS:
            if isinstance(value := rest.get(key), str) and len(value) <= _LONGEST_IDENTIFIER:
                identifiers[key] = rest.pop(key)
        if (hints := self._glance(rest)) is not None:
            walk = _Walk(self.redactor, hints, self._max_text, keep_binary=self._file_contents)
            data = identifiers | walk.mapping(rest, 1, None)
            if walk.truncated:
                data[TRUNCATED] = True

        if self.hash_prompts:
            for key in _TYPED_BY_THE_USER.get(type, ()):
                if data.get(key):
                    data[key] = _hashed(data[key])
        return data

    def _glance(self, data: dict[str, Any]) -> Sequence[bytes] | None:
        """What a walk must look for. None for most events, which are small and hold no hint."""
        try:
            json = msgspec.json.encode(data)
        except (UnicodeError, RecursionError):
            return HINTS
        if (
            len(json) > self._max_text
            or len(json.translate(None, _ALL_BUT_OPENERS)) > MAX_DEPTH
            or max(map(json.find, BINARY_HINTS)) >= 0
        ):
            return HINTS
        return self.redactor.glance(json)


def _hashed(prompt: Any) -> str:
    text = str(prompt)
    prefix = _MACHINE_PROMPT if text.startswith(_MACHINE_PROMPT) else ""
    return f"{prefix}sha256:{hashlib.sha256(text.encode()).hexdigest()[:16]}"


@lru_cache(maxsize=512)
def _is_harmless(key: str, redactor: Redactor) -> bool:
    """The same few keys come in every event."""
    return key.isprintable() and redactor.redact(key) == key


class _Walk:
    """One pass over one event, which makes a clean copy until the event's room is used up.

    `kind` is what the nearest secret-looking key above a value says that it is.
    """

    def __init__(
        self, redactor: Redactor, hints: Sequence[bytes], max_text: int, *, keep_binary: bool
    ) -> None:
        self._redactor, self._hints = redactor, hints
        self._max_text, self._keep_binary = max_text, keep_binary
        self._room = max(MAX_EVENT_BYTES, 4 * max_text)
        self.truncated = False

    def mapping(self, mapping: dict[str, Any], depth: int, kind: Kind | None) -> dict[str, Any]:
        clean: dict[str, Any] = {}
        for index, (key, value) in enumerate(mapping.items()):
            if self._room <= 0 and (depth > 1 or index >= _TOP_LEVEL_KEYS):
                clean["…"] = self._cut(f"{len(mapping) - index} keys")
                break
            if not self._keep_binary and is_binary(key, value, mapping):
                value = size_of(value)
            # {"name": "DB_PASSWORD", "value": …} is how many APIs spell a variable.
            name = mapping.get("name", mapping.get("key")) if key == "value" else key
            named = secret_kind(name[-80:]) if type(name) is str else None
            clean[self._key(key)] = self._value(value, depth, named or kind)
        return clean

    def _sequence(self, items: list[Any], depth: int, kind: Kind | None) -> list[Any]:
        clean: list[Any] = []
        option: Kind | None = None
        for item in items:
            if self._room <= 0:
                clean.append(self._cut(f"{len(items) - len(clean)} items"))
                break
            is_option = type(item) is str and item.startswith("--")
            clean.append(self._value(item, depth, kind or (None if is_option else option)))
            option = secret_kind(item[:80]) if is_option and "=" not in item else None
        return clean

    def _value(self, value: Any, depth: int, kind: Kind | None) -> Any:
        if type(value) is str:
            secret = kind and is_secret_value(value, kind)
            return self._text(REDACTED if secret else value, self._max_text)
        self._room -= 8
        if depth >= MAX_DEPTH and type(value) in (dict, list):
            return self._cut("deeper levels")
        if type(value) is dict:
            return self.mapping(value, depth + 1, kind)
        if type(value) is list:
            return self._sequence(value, depth + 1, kind)
        self._room -= len(str(value))
        return REDACTED if kind == "password" and type(value) is int else value

    def _key(self, key: str) -> str:
        if len(key) <= 32 and key.isascii() and _is_harmless(key, self._redactor):
            self._room -= len(key) + 3
            return key
        return self._text(key, _SHORT_TEXT)

    def _text(self, text: str, limit: int) -> str:
        limit = min(limit, max(self._room, _SHORT_TEXT))
        if len(text) <= limit:
            text = self._redactor.redact(text, self._hints)
        else:
            # The end stays too: that is where a failing command says what went wrong.
            kept = max(limit - 40, 0)
            head, tail = kept - kept // 4, len(text) - kept // 4
            text = (
                self._redactor.redact_slice(text, 0, head)
                + f"\n{self._cut(f'{tail - head} characters')}\n"
                + self._redactor.redact_slice(text, tail, len(text))
            )
            self._room -= 1024  # bounds the number of cuts, each of which searches far beyond it
        if not text.isascii():
            text = text.encode(errors="replace").decode()  # a lone surrogate cannot be stored
        self._room -= len(msgspec.json.encode(text)) + 1
        return text

    def _cut(self, what: str) -> str:
        self.truncated = True
        return f"[… {what} cut]"
