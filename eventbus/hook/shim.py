"""The hook: put stdin into the inbox, wake the daemon, exit."""

import _signal  # type: ignore[import-not-found]
import posix
import sys
import time

MAX_PAYLOAD = 64 << 20
FORMAT = b"1"
# Signals on the daemon's FIFO.
EVENT, LOST, LOOK, HURRY, STOP = b"e", b"x", b"?", b"!", b"q"
# The whole environment holds API keys, so an event is stamped with these values only.
STAMPED = (
    b"CLAUDE_PROJECT_DIR",
    b"CLAUDE_PID",
    b"CLAUDE_CODE_SESSION_ATTENDED",
    b"CLAUDE_CODE_TMPDIR",
    b"TMPDIR",
    b"EVENTBUS_NESTED",
)


def main() -> None:
    """Arguments: the folder that holds this package, the state folder, the config file."""
    try:
        if posix.environ.get(b"EVENTBUS_DISABLE", b"") in (b"", b"0"):
            # The client ends running hooks as it exits. Every wait below has its own limit.
            _signal.signal(_signal.SIGTERM, _signal.SIG_IGN)
            _take_event(*sys.argv[2:4])
    finally:
        posix._exit(0)  # whatever happened; it also skips the interpreter's slow teardown


def _take_event(home: str, config: str) -> None:
    event_id = new_id()
    payload = read_stdin()
    if len(payload) > MAX_PAYLOAD:
        publish(home, config, event_id, b"oversize", b"")
    elif b'"SessionStart"' in payload or (b'"UserPromptSubmit"' in payload and _has_notes(home)):
        from .handback import publish_and_hand_back

        publish_and_hand_back(home, config, event_id, payload)
    elif payload and not payload.isspace():
        publish(home, config, event_id, b"hook", payload)


def _has_notes(home: str) -> bool:
    """For any session. Mostly none has, which saves parsing the prompt."""
    try:
        return posix.listdir(f"{home}/notes") not in ([], ["user"])
    except OSError:
        return False


def new_id(microseconds: int = 0) -> str:
    """An event's id and its name in the inbox. Ids sort by time."""
    return f"{microseconds or time.time_ns() // 1000:014x}{posix.urandom(5).hex()}"


def read_stdin() -> bytes:
    """The payload, or more than MAX_PAYLOAD bytes of it."""
    chunks: list[bytes] = []
    size = 0
    posix.set_blocking(0, False)
    while size <= MAX_PAYLOAD:
        try:
            chunk = posix.read(0, 1 << 16 if size < 1 << 16 else 1 << 20)
        except BlockingIOError:
            from .payload import more_is_coming

            if more_is_coming(chunks):
                continue
            break
        if not chunk:
            break
        chunks.append(chunk)
        size += len(chunk)
    posix.set_blocking(0, True)
    return b"".join(chunks)


def publish(home: str, config: str, event_id: str, origin: bytes, payload: bytes) -> bool:
    """Store an event and see that a daemon looks at it. False if it could not be stored."""
    try:
        store(home, event_id, origin, payload, posix.environ)
    except OSError:
        signal_daemon(home, LOST)
        return False
    if not signal_daemon(home, EVENT):
        from .launch import start_daemon

        start_daemon(home, config)
    return True


def store(home: str, event_id: str, origin: bytes, payload: bytes, env: dict[bytes, bytes]) -> None:
    """Write one inbox file: NUL-separated stamp fields, then the payload."""
    stamp = [FORMAT, origin, pid_namespace(), *[env.get(name, b"") for name in STAMPED], b""]
    draft = f"{home}/inbox/.{event_id}"
    descriptor = create(draft)
    try:
        for part in (b"\0".join(stamp), payload):
            while part:
                part = part[posix.write(descriptor, part) :]
    except OSError:
        if origin not in (b"hook", b"oversize"):  # its sender can be told, and try again
            posix.unlink(draft)
            raise
        posix.ftruncate(descriptor, 0)  # a full disk: an empty file still tells of the loss
    finally:
        posix.close(descriptor)
    posix.rename(draft, f"{home}/inbox/{event_id}")


def create(path: str) -> int:
    """Open a private file for writing, making its folders if need be."""
    flags = posix.O_WRONLY | posix.O_CREAT
    try:
        return posix.open(path, flags, 0o600)
    except FileNotFoundError:
        for end, character in enumerate(path):
            if character == "/" and end and not posix.access(path[:end], posix.F_OK):
                try:  # noqa: SIM105 (contextlib is slow to import)
                    posix.mkdir(path[:end], 0o700)
                except FileExistsError:
                    pass
        return posix.open(path, flags, 0o600)


def signal_daemon(home: str, signal: bytes) -> bool:
    """False if no daemon is there: a FIFO without a reader cannot be opened like this."""
    try:
        descriptor = posix.open(f"{home}/wake", posix.O_WRONLY | posix.O_NONBLOCK)
    except OSError:
        return False
    try:
        posix.write(descriptor, signal)
    except BlockingIOError:
        pass  # the FIFO is full, so the daemon has enough to wake it
    except BrokenPipeError:
        return False
    finally:
        posix.close(descriptor)
    return True


def pid_namespace() -> bytes:
    """A process id means nothing to a daemon in another container."""
    try:
        return posix.readlink(b"/proc/self/ns/pid")
    except OSError:
        return b""
