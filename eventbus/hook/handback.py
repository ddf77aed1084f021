"""Handing notes to the client at the start of a session and at a prompt."""

import posix
import time

from .payload import parse, quote
from .shim import create, publish

#: The client replaces longer context with a file path. It counts UTF-16 units.
CONTEXT_LIMIT = 10_000
#: The folder of notes that are for the user's terminal, not for one session's Claude.
FOR_USER = "user"
WAIT_SECONDS = 1.9
# Hidden files beside a session's notes, each followed by a prompt's id.
_LENT, _BLOCKED = ".lent-", ".blocked-"


def publish_and_hand_back(home: str, config: str, event_id: str, payload: bytes) -> None:
    fields = parse(payload) or {}
    event, session_id = fields.get("hook_event_name"), fields.get("session_id")
    if event == "SessionStart" and fields.get("source") in ("compact", "resume"):
        _publish_and_wait(home, config, event_id, payload)
    else:
        publish(home, config, event_id, b"hook", payload)
    if event not in ("SessionStart", "UserPromptSubmit") or not isinstance(session_id, str):
        return

    reply = []
    folder = f"{home}/notes/{folder_name(session_id)}"
    prompt = folder_name(str(fields.get("prompt_id"))) if event == "UserPromptSubmit" else None
    _settle_loans(folder, prompt)
    if context := _take_notes(folder, prompt if "prompt_id" in fields else None):
        reply.append(
            f'"hookSpecificOutput":{{"hookEventName":"{event}",'
            f'"additionalContext":{quote(context)}}}'
        )
    watched = event == "SessionStart" and posix.environ.get(b"CLAUDE_CODE_SESSION_ATTENDED") != b"0"
    if watched and (message := _take_notes(f"{home}/notes/{FOR_USER}")):
        reply.append(f'"systemMessage":{quote(message)}')
    if reply:
        with open(1, "wb", closefd=False) as stdout:
            stdout.write(f"{{{','.join(reply)}}}\n".encode())


def mark_blocked(home: str, session_id: str, prompt_id: str) -> None:
    """The client drops the context of a blocked prompt, so its notes must come again."""
    folder = f"{home}/notes/{folder_name(session_id)}"
    posix.close(create(f"{folder}/{_BLOCKED}{folder_name(prompt_id)}"))


def folder_name(session_id: str) -> str:
    """Session ids are foreign text. In hex, none is `..` or holds a slash."""
    return "s" + session_id.encode("utf-8", "replace")[:120].hex()


def context_length(text: str) -> int:
    return len(text) if text.isascii() else sum(2 if c > "\uffff" else 1 for c in text)


def _publish_and_wait(home: str, config: str, event_id: str, payload: bytes) -> None:
    """The daemon removes the wait file once the sinks have prepared the session."""
    wait_file = f"{home}/waits/{event_id}"
    deadline = time.monotonic() + WAIT_SECONDS
    try:  # noqa: SIM105
        posix.close(create(wait_file))
    except OSError:
        pass  # then there is nothing to wait on, but the event may still be stored
    if publish(home, config, event_id, b"hook", payload):
        while posix.access(wait_file, posix.F_OK) and time.monotonic() < deadline:
            time.sleep(0.003)


def _settle_loans(folder: str, current_prompt: str | None) -> None:
    """Put back the notes of earlier prompts that were blocked, and remove those that arrived."""
    names = _names_in(folder)
    for name in names[::-1]:  # the loans first, and then their marks
        if not name.startswith((_LENT, _BLOCKED)):
            continue
        prompt, _, note = name.partition("-")[2].partition("-")
        try:
            if note and _BLOCKED + prompt in names and note not in names:
                posix.rename(f"{folder}/{name}", f"{folder}/{note}")
            elif prompt != current_prompt:  # whose gate is running too
                posix.unlink(f"{folder}/{name}")
        except OSError:
            continue


def _take_notes(folder: str, prompt: str | None = None) -> str:
    """Take and join the notes that fit. A prompt only borrows them, as a rule may yet block it."""
    taken: list[str] = []
    for name in (name for name in _names_in(folder) if name[0] != "."):
        try:
            with open(f"{folder}/{name}", "rb") as file:
                note = file.read().decode("utf-8", "replace")
            if context_length("\n\n".join([*taken, note])) <= CONTEXT_LIMIT:
                if prompt:  # either way, only one of two hooks succeeds
                    posix.rename(f"{folder}/{name}", f"{folder}/{_LENT}{prompt}-{name}")
                else:
                    posix.unlink(f"{folder}/{name}")
                taken.append(note)
        except OSError:
            continue
    return "\n\n".join(taken)


def _names_in(folder: str) -> list[str]:
    try:
        return sorted(posix.listdir(folder))
    except OSError:
        return []
