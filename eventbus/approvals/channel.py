"""Talking to the hooks that wait. It needs no daemon, and no request passes through a file."""

import errno
import json
import os
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from select import select
from typing import Any, Literal

from msgspec import Struct

from eventbus.errors import UserError
from eventbus.files import make_private_folder, write_atomically
from eventbus.home import Home
from eventbus.hook.approve import FOLDER, FORMAT, REPLY_SECONDS, SWITCH, WATCHED
from eventbus.settings.web import ApprovalSettings

MAX_REASON = 500
_ID = re.compile("[0-9a-f]{8}")


class Gone(UserError):
    """No hook waits under this id."""

    def __init__(self) -> None:
        super().__init__("That request is not waiting: it was answered, or its time ran out.")


class Request(Struct, kw_only=True):
    """A permission request as the client sent it, secrets and all."""

    id: str
    tool_name: str
    #: None if it is too large to show.
    tool_input: dict[str, Any] | None
    since: datetime
    until: datetime
    session_id: str | None = None
    agent_id: str | None = None
    agent_type: str | None = None
    project: str | None = None
    cwd: str | None = None


def apply_settings(home: Home, settings: ApprovalSettings) -> None:
    """Tell the hook, which cannot read the config. Hooks that are waiting notice too."""
    switch = home.root / FOLDER / SWITCH
    if settings.enabled:
        write_atomically(switch, json.dumps({"v": FORMAT, "wait": settings.wait}).encode())
    else:
        switch.unlink(missing_ok=True)


def waiting_ids(home: Home) -> frozenset[str]:
    """The hooks that are alive. What a killed one left behind is removed."""
    found = set()
    with suppress(FileNotFoundError):
        for name in os.listdir(home.root / FOLDER):
            with suppress(Gone):
                os.close(_connect(home, name))
                found.add(name)
    return frozenset(found)


@contextmanager
def watching(home: Home) -> Iterator[None]:
    """Lets the hooks know that a page is open."""
    path = home.root / FOLDER / WATCHED
    make_private_folder(path.parent)
    with suppress(FileExistsError):
        os.mkfifo(path, 0o600)
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb"):
        yield


def read(home: Home, request_id: str) -> Request:
    fields = _ask(home, request_id, verb="show")
    for key in ("since", "until"):
        fields[key] = datetime.fromtimestamp(fields[key], UTC)
    return Request(
        id=request_id, **{k: fields[k] for k in fields.keys() & Request.__struct_fields__}
    )


def answer(
    home: Home, request_id: str, action: Literal["allow", "deny"], *, origin: str, reason: str = ""
) -> None:
    """Returns only if the hook took this very answer. It takes one, and records it as an event."""
    reason = reason.strip()
    if len(reason) > MAX_REASON:
        raise UserError(f"A reason can have {MAX_REASON} characters, and this has {len(reason)}.")
    if not _ask(home, request_id, verb=action, origin=origin, reason=reason or None)["decided"]:
        raise UserError("That request is too large to show, so only its terminal can allow it.")


def withdraw(home: Home, request_id: str) -> None:
    """End the hook's wait with no decision."""
    with suppress(Gone):
        _ask(home, request_id, verb="withdraw")


def _connect(home: Home, request_id: str) -> int:
    if not _ID.fullmatch(request_id):
        raise Gone
    path = home.root / FOLDER / request_id
    try:
        return os.open(path, os.O_WRONLY | os.O_NONBLOCK)
    except FileNotFoundError:
        raise Gone from None
    except OSError as error:
        if error.errno != errno.ENXIO:  # a FIFO without a reader
            raise
        path.unlink(missing_ok=True)
        raise Gone from None


def _ask(home: Home, request_id: str, **message: str | None) -> dict[str, Any]:
    folder = home.root / FOLDER
    reply_name = f".reply-{secrets.token_hex(8)}"
    with ExitStack() as cleanup:
        hook = _connect(home, request_id)
        cleanup.callback(os.close, hook)
        os.mkfifo(folder / reply_name, 0o600)
        cleanup.callback(os.unlink, folder / reply_name)
        reply = os.open(folder / reply_name, os.O_RDWR)
        cleanup.callback(os.close, reply)
        # Not escaped to ASCII, so that the longest reason still fits one atomic write.
        line = json.dumps({"v": FORMAT, "reply": reply_name, **message}, ensure_ascii=False)
        try:
            os.write(hook, f"{line}\n".encode(errors="replace"))
        except (BrokenPipeError, BlockingIOError):
            raise Gone from None
        return _read_reply(reply, folder / request_id)


def _read_reply(reply: int, hook: Path) -> dict[str, Any]:
    received = b""
    deadline = time.monotonic() + REPLY_SECONDS
    while not received.endswith(b"\n"):
        hook_left = not hook.exists()  # asked first: a hook replies, and then leaves
        if select([reply], [], [], 0 if hook_left else 0.05)[0]:
            received += os.read(reply, 1 << 16)
        elif hook_left:
            raise Gone
        elif time.monotonic() > deadline:
            raise UserError("The request's hook does not respond. Look at its terminal.")
    fields: dict[str, Any] = json.loads(received)
    return fields
