"""The small process between the daemon and one job. It runs as a script, without the package.

It reads one line of JSON that describes the job, prints the job's process id, and at the end
prints a report. The daemon keeps this process's stdin open. When that closes, which it also does
if the daemon is killed, the job's process group is ended. A job's output is read here, so a flood
of it costs the daemon nothing.
"""

import fcntl
import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

#: How long a job has between SIGTERM and SIGKILL.
GRACE_SECONDS = 2
#: How much is kept of each end of the output.
KEPT_BYTES = 32_768
#: At 5 a job gets a third of what its rival for a core gets. At 10 it would be a tenth.
_NICENESS = {"normal": 0, "low": 5, "idle": 19}
_LONGEST_WAIT = 365 * 86_400  # the system's timers overflow on an absurd timeout
_CANNOT_START = 127  # as in a shell


class _Capture:
    def __init__(self) -> None:
        self.head, self.tail, self.size = b"", b"", 0

    def read(self, stream: IO[bytes]) -> None:
        while chunk := stream.read(1 << 16):
            room = KEPT_BYTES - len(self.head)
            self.head += chunk[:room]
            self.tail = (self.tail + chunk[room:])[-KEPT_BYTES:]
            self.size += len(chunk)

    def text(self) -> str:
        gap = "\n…\n".encode() if self.size > 2 * KEPT_BYTES else b""
        return (self.head + gap + self.tail).decode("utf-8", "replace")


def supervise(job: dict[str, Any]) -> dict[str, Any] | None:
    """Run the job to its end or its timeout. None if it was called off before that."""
    over = queue.SimpleQueue[None]()  # unlike an Event, it is safe in a signal handler
    called_off = False

    def call_off(*_: object) -> None:
        nonlocal called_off
        called_off = True
        over.put(None)

    signal.signal(signal.SIGTERM, call_off)
    started = time.monotonic()
    try:
        child = subprocess.Popen(
            job["command"],
            cwd=job["folder"],
            env=job["env"],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            preexec_fn=lambda: _step_back(job["priority"]),  # there is no thread yet
        )
    except OSError as error:
        return {"exit_code": _CANNOT_START, "output": _why_not_started(error, job)}
    _tell({"pid": child.pid})

    capture = _Capture()
    reader = _in_thread(lambda: capture.read(_pipe(child.stdout)))
    _in_thread(lambda: _feed(_pipe(child.stdin), job["stdin"].encode()))
    _in_thread(child.wait, then=lambda: over.put(None))
    _in_thread(lambda: os.read(0, 1), then=call_off)

    timed_out = False
    try:
        over.get(timeout=min(job["timeout"], _LONGEST_WAIT))
    except queue.Empty:
        timed_out = True
    seconds = time.monotonic() - started
    _end_group(child.pid)  # also after a normal exit, for what it left in the background
    if called_off:
        return None
    reader.join(1)  # a process that left the group can hold the pipe open for ever
    return {
        "exit_code": None if timed_out else child.returncode,
        "seconds": round(seconds, 3),
        "output": capture.text(),
    }


def _step_back(priority: str) -> None:
    os.nice(_NICENESS[priority])
    if priority == "idle" and sys.platform == "linux":
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
            # Linux may share time out between sessions first, and the job has one of its own.
            with open("/proc/self/autogroup", "w") as session_niceness:
                session_niceness.write(str(_NICENESS[priority]))


def _end_group(group: int) -> None:
    """Signal 0 raises once the group is empty."""
    with suppress(ProcessLookupError, PermissionError):  # macOS gives the latter for zombies
        for ending, patience in ((signal.SIGTERM, GRACE_SECONDS), (signal.SIGKILL, 1)):
            os.killpg(group, ending)
            deadline = time.monotonic() + patience
            while time.monotonic() < deadline:
                time.sleep(0.01)
                os.killpg(group, 0)


def _why_not_started(error: OSError, job: dict[str, Any]) -> str:
    program = job["command"][0]
    if error.filename == job["folder"]:
        return f"cannot enter {job['folder']}: {error.strerror}"
    if not isinstance(error, FileNotFoundError):
        return f"cannot run {program}: {error.strerror}"
    path = job["env"].get("PATH", "")
    places = [""] if "/" in program else path.split(":")
    if any(os.path.isfile(os.path.join(job["folder"], place, program)) for place in places):
        return f"cannot run {program}: its #! line names no program that exists, or ends in CRLF"
    hint = ". Give each argument as an item of its own." if " " in program else ""
    if "/" in program:
        return f"cannot run {program}: {error.strerror}{hint}"
    return f"{program} is not on the job's PATH ({path}){hint}"


def _feed(stdin: IO[bytes], content: bytes) -> None:
    with suppress(BrokenPipeError), stdin:  # a job need not read its event
        while content:
            content = content[stdin.write(content) :]


def _pipe(stream: IO[bytes] | None) -> IO[bytes]:
    assert stream is not None
    return stream


def _in_thread(
    work: Callable[[], object], then: Callable[[], None] = lambda: None
) -> threading.Thread:
    def run() -> None:
        work()
        then()

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    return thread


def _tell(message: dict[str, Any]) -> None:
    with suppress(BrokenPipeError):  # the daemon is gone, and the job must still be ended
        print(json.dumps(message), flush=True)


def main() -> None:
    job = json.loads(sys.stdin.buffer.readline())
    # Held until this process ends. The next daemon waits for it before it runs the job again.
    fcntl.flock(os.open(job["lock"], os.O_RDONLY | os.O_CREAT, 0o600), fcntl.LOCK_SH)
    if report := supervise(job):
        _tell(report)
    os._exit(0)  # some threads may be blocked for good


if __name__ == "__main__":
    main()
