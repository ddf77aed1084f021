"""Errors that are meant for the user's eyes."""

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """A fault that the user can mend. The message names its cause and holds no secret."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A suffix for an error message that names the likely meant word, if there is one."""
    spellings = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower(), spellings, n=1)
    return f" (did you mean '{spellings[close[0]]}'?)" if close else ""


def first_cause(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def describe(error: BaseException) -> str:
    """One line for any exception. Timeouts often have no text, so the class is named too."""
    error = first_cause(error)
    if isinstance(error, UserError):
        return str(error)
    return f"{type(error).__name__}: {error}".removesuffix(": ")
