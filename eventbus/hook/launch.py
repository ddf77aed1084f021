"""Starting the one daemon of a state folder, fully detached."""

import _signal  # type: ignore[import-not-found]
import fcntl
import posix
import sys
import time

from .shim import create

#: A daemon finds its lock, already held, at this descriptor.
LOCK_DESCRIPTOR = 3
#: After a start that never came up, hooks wait this long before they try another.
RESTART_SECONDS = 10
DAEMON_COMMAND = [sys.executable, "-P", "-Xutf8", "-m", "eventbus.daemon"]

_PASSED_PREFIXES = (b"EVENTBUS_", b"LC_", b"XDG_", b"SSL_CERT_")
_PASSED = b"""PATH HOME USER LOGNAME LANG LANGUAGE TZ TMPDIR HTTP_PROXY HTTPS_PROXY ALL_PROXY
NO_PROXY REQUESTS_CA_BUNDLE CURL_CA_BUNDLE DISPLAY WAYLAND_DISPLAY DBUS_SESSION_BUS_ADDRESS
CLAUDE_CONFIG_DIR""".split()


def take_lock(home: str) -> int | None:
    """The descriptor that holds the daemon's lock, or None if another process has it."""
    descriptor = create(f"{home}/daemon.lock")
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        posix.close(descriptor)
        return None
    return descriptor


def start_daemon(home: str, config: str, *, insist: bool = False) -> bool:
    """Start a daemon and hand it the lock, so that of many hooks only one gets this far."""
    lock = take_lock(home)
    if lock is None:
        return False
    try:
        # The lock file says "starting" until a daemon is up and writes its process id there.
        status = posix.fstat(lock)
        with open(f"{home}/daemon.lock", "rb") as file:
            failed = file.read() == b"starting"
        if failed and not insist and abs(time.time() - status.st_mtime) < RESTART_SECONDS:
            return False
        try:  # noqa: SIM105
            posix.ftruncate(lock, posix.write(lock, b"starting"))
        except OSError:
            pass  # a full disk is when a daemon has to count losses and wait for room
        if child := posix.fork():
            posix.waitpid(child, 0)
            return True
        try:
            posix.setsid()
            if not posix.fork():  # the client also ends a hook's children in other sessions
                _become_daemon(home, config, lock)
        finally:
            posix._exit(0)
    finally:
        posix.close(lock)


def _become_daemon(home: str, config: str, lock: int) -> None:
    posix.chdir("/")
    _signal.signal(_signal.SIGTERM, _signal.SIG_DFL)
    lock = fcntl.fcntl(lock, fcntl.F_DUPFD, 10)
    null = posix.open("/dev/null", posix.O_RDWR)
    log = posix.open(f"{home}/daemon.log", posix.O_WRONLY | posix.O_CREAT | posix.O_APPEND, 0o600)
    for source, target in ((null, 0), (null, 1), (log, 2), (lock, LOCK_DESCRIPTOR)):
        posix.dup2(source, target)
    for name in posix.listdir("/dev/fd"):
        if int(name) > LOCK_DESCRIPTOR:
            posix.closerange(int(name), int(name) + 1)
    env = {
        name: value
        for name, value in posix.environ.items()
        if name.startswith(_PASSED_PREFIXES) or name.upper() in _PASSED
    }
    encoding = sys.getfilesystemencoding()
    env[b"EVENTBUS_HOME"] = home.encode(encoding, "surrogateescape")
    env[b"EVENTBUS_CONFIG"] = config.encode(encoding, "surrogateescape")
    posix.execve(sys.executable, DAEMON_COMMAND, env)
