"""Sending a payload through the registered command, as the client would."""

import json
import os
import secrets
import subprocess
import time
from contextlib import suppress

import anyio
import psutil

from eventbus import client
from eventbus.errors import UserError, describe
from eventbus.home import Home
from eventbus.hook.launch import start_daemon
from eventbus.intake.normalize import PROBE
from eventbus.queue.interface import QueueUnavailable
from eventbus.queue.sqlite import DatabaseDamaged, SqliteQueue
from eventbus.setup.doctor.finding import Finding
from eventbus.words import count

PATIENCE_SECONDS = 15.0
_LOG_TAIL = 16_000


async def probe(home: Home, command: list[str]) -> Finding:
    token, started = secrets.token_hex(8), time.monotonic()
    old_log = _log_tail(home)
    if failure := _run_hook(command, token):
        return Finding("probe", "fault", f"the hook failed: {failure}", "Run `eventbus install`.")
    # Hooks pause after a failed start. This does nothing if the hook has found or started a daemon.
    with suppress(OSError):  # a lock that cannot be opened: the probe does not arrive
        start_daemon(str(home.root), str(home.config), insist=True)

    log = old_log
    while not await _arrived(home, token):
        if pid := _suspended_daemon(home):
            return Finding("daemon", "fault", "it is suspended", f"Run `kill -CONT {pid}`.")
        running, earlier_log, log = client.is_running(home), log, _log_tail(home)
        said_its_last = not running and old_log != log == earlier_log
        if said_its_last or time.monotonic() - started > PATIENCE_SECONDS:
            return _why_not(home, running, log)
        await anyio.sleep(0.05 if running else 0.2)
    took = (time.monotonic() - started) * 1000
    return Finding("probe", "ok", f"passed the hook and reached the daemon in {took:,.0f} ms")


def _run_hook(command: list[str], token: str) -> str | None:
    """Why it failed, or None."""
    payload = json.dumps({"hook_event_name": PROBE, "token": token}).encode()
    env = {name: value for name, value in os.environ.items() if name != "EVENTBUS_DISABLE"}
    try:
        done = subprocess.run(
            command, input=payload, env=env, capture_output=True, timeout=PATIENCE_SECONDS
        )
    except subprocess.TimeoutExpired:
        return "it did not end"
    except OSError as error:
        return describe(error)
    if done.returncode:
        return _cause(done.stderr.decode(errors="replace")) or f"exit status {done.returncode}"
    return None


async def _arrived(home: Home, token: str) -> bool:
    with suppress(QueueUnavailable, DatabaseDamaged, UserError, OSError):  # the daemon logs these
        if home.database.exists():
            async with SqliteQueue.open(home.database) as queue:
                return bool(await queue.recall("probe") == token)
    return False


def _suspended_daemon(home: Home) -> int | None:
    with suppress(psutil.Error, OSError):
        if pid := client.daemon_pid(home):
            process = psutil.Process(pid)
            if "eventbus.daemon" in process.cmdline() and process.status() == psutil.STATUS_STOPPED:
                return pid
    return None


def _why_not(home: Home, running: bool, log: str) -> Finding:
    said = f". Its log says: {cause}" if (cause := _cause(log)) else ""
    if running:
        waiting = count(client.inbox_size(home), "event")
        detail = f"it has not taken the probe, and its inbox holds {waiting}{said}"
        fix = "If that number does not fall, run `eventbus stop`: the next event starts a new one."
    else:
        detail = f"it does not come up{said}"
        fix = f"Mend that, or reinstall the package. Events wait meanwhile. The log: {home.log}"
    return Finding("daemon", "fault", detail, fix)


def _log_tail(home: Home) -> str:
    with suppress(OSError), home.log.open("rb") as file:
        file.seek(max(home.log.stat().st_size - _LOG_TAIL, 0))
        return file.read().decode(errors="replace")
    return ""


def _cause(log: str) -> str:
    """The last line with words in it, which in a traceback is the exception."""
    lines = (line.strip(" |") for line in reversed(log.split("\n")))
    return next((line for line in lines if any(map(str.isalpha, line))), "")
