"""Giving context once, and within the client's limit."""

import _imp
import posix

from .handback import CONTEXT_LIMIT, context_length, folder_name
from .matcher import Call
from .shim import create

_CUT = "\n[cut to fit]"


class Marks:
    """What a session has been given since its last compaction: an empty file for each thing."""

    def __init__(self, home: str, call: Call) -> None:
        self._folder = f"{home}/gate/given/{folder_name(str(call.data.get('session_id')))}"

    def has(self, thing: str) -> bool:
        return posix.access(self._path(thing), posix.F_OK)

    def claim(self, thing: str) -> bool:
        """True for just one of several hooks that run at once."""
        try:
            posix.close(create(f"{self._folder}/.made"))
            posix.close(posix.open(self._path(thing), posix.O_CREAT | posix.O_EXCL, 0o600))
        except OSError as error:  # if nothing can be remembered, too often is better than never
            return not isinstance(error, FileExistsError)
        return True

    def forget(self) -> None:
        try:
            for name in posix.listdir(self._folder):
                posix.unlink(f"{self._folder}/{name}")
        except OSError:
            pass

    def _path(self, thing: str) -> str:
        # The one stable hash that needs no import.
        return f"{self._folder}/{_imp.source_hash(0, thing.encode(errors='replace')).hex()}"


def join_within_limit(texts: list[str]) -> str:
    """Short texts stay whole, and long ones share the room that is left."""
    room = CONTEXT_LIMIT - 2 * (len(texts) - 1)
    fitted = {}
    for done, index in enumerate(sorted(range(len(texts)), key=lambda n: context_length(texts[n]))):
        text, share = texts[index], room // (len(texts) - done)
        if context_length(text) > share:
            text = text[: max(share - len(_CUT), 0)]
            while text and (excess := context_length(text + _CUT) - share) > 0:
                text = text[: -((excess + 1) // 2)]
            text += _CUT if text else ""
        fitted[index] = text
        room -= context_length(text)
    return "\n\n".join(text for _, text in sorted(fitted.items()) if text)
