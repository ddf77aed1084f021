"""The approvals hook: hold a permission request open for an answer from the page or a shell.

The request stays in this process's memory, so its secrets are never on disk while it waits. Its
FIFO in the `approvals` folder takes JSON lines, each with a `verb` and the name of a FIFO for the
`reply`. Only the verb `allow` approves. Every other way out prints nothing, and the dialog stands.
"""

import _json
import _signal  # type: ignore[import-not-found]
import posix
import sys
import time
from select import select

from .payload import parse, quote
from .shim import new_id, publish, read_stdin

FORMAT = 1
FOLDER = "approvals"
#: Holds the seconds to wait. Approvals are on while this file exists.
SWITCH = "enabled.json"
#: A FIFO that has a reader while a page is open.
WATCHED = "watched"
#: A larger request is more than anyone reads, so it can only be denied.
MAX_SHOWN = 200_000
REPLY_SECONDS = 2.0

_LOOK_SECONDS = 0.05
# Their dialogs collect an answer or a choice, which a plain "allow" cannot give.
_QUESTIONS = ("AskUserQuestion", "ExitPlanMode")
_CONTEXT = ("session_id", "cwd", "prompt_id", "agent_id", "agent_type", "tool_name")


def main() -> None:
    """Arguments: the folder that holds this package, the state folder, the config file."""
    try:
        if posix.environ.get(b"EVENTBUS_DISABLE", b"") in (b"", b"0"):
            # Esc in the dialog. Leave through `finally`, which takes the request off the page.
            _signal.signal(_signal.SIGTERM, lambda *_: sys.exit())
            home, config = sys.argv[2:4]
            if wait_seconds(home):
                payload = read_stdin()
                fields = parse(payload) or {}
                if _is_approvable(fields):
                    _Request(home, config, fields, whole=len(payload) <= MAX_SHOWN).hold()
    finally:
        posix._exit(0)


def wait_seconds(home: str) -> float:
    """0 if approvals are off."""
    switch = _read_object(f"{home}/{FOLDER}/{SWITCH}")
    wait = switch.get("wait")
    return wait if switch.get("v") == FORMAT and isinstance(wait, (int, float)) else 0


def _is_approvable(fields: dict[str, object]) -> bool:
    return (
        fields.get("hook_event_name") == "PermissionRequest"
        and isinstance(fields.get("tool_name"), str)
        and isinstance(fields.get("tool_input"), dict)
        and fields["tool_name"] not in _QUESTIONS
    )


class _Request:
    def __init__(self, home: str, config: str, fields: dict[str, object], whole: bool) -> None:
        self.home, self.config, self.whole = home, config, whole
        self.folder = f"{home}/{FOLDER}"
        self.context = {key: fields[key] for key in _CONTEXT if isinstance(fields.get(key), str)}
        self.tool_input = fields["tool_input"]
        self.since, self.started = time.time(), time.monotonic()
        self.terminal = _Terminal()
        # Under `claude -p`, and for a subagent, no dialog is open meanwhile, so the wait holds the
        # session up. That is worth it only while someone may be looking.
        unattended = _setting(b"CLAUDE_CODE_SESSION_ATTENDED") == "0"
        self.needs_page = unattended or "agent_id" in self.context

    def hold(self) -> None:
        name = posix.urandom(4).hex()
        draft, path = f"{self.folder}/.{name}", f"{self.folder}/{name}"
        posix.mkfifo(draft, 0o600)
        fifo = posix.open(draft, posix.O_RDWR)
        try:
            posix.rename(draft, path)  # so a listed FIFO with no reader is always a dead one
            unread = b""
            while self._is_open():
                if select([fifo], [], [], _LOOK_SECONDS)[0]:
                    *lines, unread = (unread + posix.read(fifo, 1 << 16)).split(b"\n")
                    if any(self._serve(parse(line) or {}) for line in lines):
                        return
        finally:
            posix.unlink(path)

    def _is_open(self) -> bool:
        waited = time.monotonic() - self.started
        return (
            waited < wait_seconds(self.home)
            and not self.terminal.has_moved_on()
            and (not self.needs_page or _has_reader(f"{self.folder}/{WATCHED}"))
        )

    def _serve(self, message: dict[str, object]) -> bool:
        """True if the message ended the wait."""
        verb = message.get("verb")
        if message.get("v") != FORMAT or not self._is_open():
            return False
        try:
            reply = posix.open(
                f"{self.folder}/{message.get('reply')}", posix.O_WRONLY | posix.O_NONBLOCK
            )
        except OSError:
            return False  # the sender gave up, and told its user that nothing happened
        try:
            if verb == "show":
                _send(reply, self._description())
                return False
            decides = verb == "deny" or (verb == "allow" and self.whole)
            if decides:
                self._decide(str(verb), str(message.get("origin")), message.get("reason"))
            _send(reply, {"decided": decides})
            return decides or verb == "withdraw"
        finally:
            posix.close(reply)

    def _description(self) -> dict[str, object]:
        return self.context | {
            "project": _setting(b"CLAUDE_PROJECT_DIR") or self.context.get("cwd"),
            "tool_input": self.tool_input if self.whole else None,
            "since": self.since,
            "until": self.since + wait_seconds(self.home),
        }

    def _decide(self, action: str, origin: str, reason: object) -> None:
        _signal.signal(_signal.SIGTERM, _signal.SIG_IGN)
        decision: dict[str, object] = {"behavior": action}
        if action == "deny":
            decision["message"] = reason or "The user denied this request."
        record = self.context | {
            "hook_event_name": "ApprovalDecided",
            "action": action,
            "origin": origin,
            "reason": reason,
            "tool_input": self.tool_input,
        }
        publish(self.home, self.config, new_id(), b"bus", _encode(record))
        answer = {"hookEventName": "PermissionRequest", "decision": decision}
        with open(1, "wb", closefd=False) as stdout:
            stdout.write(_encode({"hookSpecificOutput": answer}) + b"\n")


class _Terminal:
    """A hook is not told of a Yes in the terminal, but the client notes its status in a file.

    That file is the client's own affair. Without it, the session's later events tell the same.
    """

    def __init__(self) -> None:
        folder = _setting(b"CLAUDE_CONFIG_DIR") or f"{_setting(b'HOME')}/.claude"
        self.status_file = f"{folder}/sessions/{_setting(b'CLAUDE_PID')}.json"
        self.parent = posix.getppid()
        self.dialog: tuple[object, object] | None = None

    def has_moved_on(self) -> bool:
        if posix.getppid() != self.parent:
            return True
        if not (noted := _read_object(self.status_file)):
            return False
        now = noted.get("status"), noted.get("statusUpdatedAt")
        if self.dialog is None and now[0] == "waiting":
            self.dialog = now
        return self.dialog not in (None, now)


def _has_reader(fifo: str) -> bool:
    try:
        posix.close(posix.open(fifo, posix.O_WRONLY | posix.O_NONBLOCK))
    except OSError:
        return False
    return True


def _send(reply: int, value: dict[str, object]) -> None:
    rest = _encode(value) + b"\n"
    try:
        while rest and select([], [reply], [], REPLY_SECONDS)[1]:
            rest = rest[posix.write(reply, rest) :]
    except OSError:
        pass  # the reader left


def _encode(value: object) -> bytes:
    pieces = _json.make_encoder(None, str, quote, None, ":", ",", False, False, True)(value, 0)
    return "".join(pieces).encode()


def _read_object(path: str) -> dict[str, object]:
    try:
        with open(path, "rb") as file:
            return parse(file.read()) or {}
    except OSError:
        return {}


def _setting(name: bytes) -> str:
    return posix.environ.get(name, b"").decode("utf-8", "replace")
