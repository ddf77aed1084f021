"""Running one job under its supervisor."""

import fcntl
import json
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

import anyio
import msgspec

from eventbus_sinks.command import supervisor

#: The longest that a supervisor takes to start, end its job and report, on a busy machine.
ENDING_SECONDS = supervisor.GRACE_SECONDS + 8


class Job(msgspec.Struct):
    command: list[str]
    folder: str
    env: dict[str, str]
    stdin: str
    timeout: float
    priority: str = "normal"


class Result(msgspec.Struct):
    #: None after a timeout, and the negative of the signal's number if one ended the job.
    exit_code: int | None
    output: str
    seconds: float = 0


def inherited_env() -> dict[str, str]:
    """The daemon's environment without the bus's settings, which can hold secrets."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith("EVENTBUS_") or name in ("EVENTBUS_HOME", "EVENTBUS_CONFIG")
    }


async def run(job: Job, lock: Path) -> Result:
    """If this is cancelled, it returns only once the job's processes are gone."""
    # The standard library's JSON keeps paths and variables that are not UTF-8.
    order = json.dumps(msgspec.structs.asdict(job) | {"lock": str(lock)})
    process = await anyio.open_process(
        [sys.executable, "-I", "-S", "-Xutf8", supervisor.__file__],
        stderr=None,
        env=inherited_env(),
        start_new_session=True,  # Ctrl-C on a foreground daemon must not reach it
    )
    assert process.stdin is not None
    assert process.stdout is not None
    try:
        await process.stdin.send(f"{order}\n".encode())
        lines = b"".join([chunk async for chunk in process.stdout]).splitlines()
    finally:
        with anyio.CancelScope(shield=True):
            await process.stdin.aclose()
            async for _ in process.stdout:  # or a long report would keep it from ending
                pass
            await process.aclose()

    report = {key: value for line in lines for key, value in json.loads(line).items()}
    if "output" in report:
        return msgspec.convert(report, Result)
    if "pid" in report:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(report["pid"], signal.SIGKILL)
    raise RuntimeError(f"the job's supervisor ended early, with status {process.returncode}")


async def wait_for_leftovers(lock: Path) -> None:
    """Give the supervisors of a daemon that was killed the time to end their jobs."""
    with (
        suppress(FileNotFoundError),
        lock.open("rb") as file,
        anyio.move_on_after(supervisor.GRACE_SECONDS + 2),
    ):
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return
            except BlockingIOError:
                await anyio.sleep(0.05)
