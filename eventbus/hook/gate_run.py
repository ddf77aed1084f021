"""Running a program from the gate, without the cost of importing `subprocess`."""

import _signal  # type: ignore[import-not-found]
import posix
from select import select


def run(
    words: list[str], folder: str, stdin: bytes, *, keep: int, with_errors: bool
) -> tuple[int, bytes]:
    """The exit status and up to `keep` bytes of output. An interruption kills what was started."""
    their_stdin, to_child = posix.pipe()
    from_child, their_stdout = posix.pipe()
    null = posix.open("/dev/null", posix.O_WRONLY)
    sources = (their_stdin, their_stdout, their_stdout if with_errors else null)
    child = posix.posix_spawn(
        "/bin/sh",
        ["sh", "-c", 'cd "$0" || exit 126; exec "$@"', folder, *words],
        posix.environ | {b"EVENTBUS_DISABLE": b"1"},  # a `claude` in there must not come back here
        file_actions=[(posix.POSIX_SPAWN_DUP2, source, n) for n, source in enumerate(sources)],
        setpgroup=0,
        setsigdef=[_signal.SIGPIPE],
    )
    for descriptor in (their_stdin, their_stdout, null):
        posix.close(descriptor)
    posix.set_blocking(to_child, False)
    readers, writers = [from_child], [to_child]
    unsent, output = memoryview(stdin), bytearray()
    ended = status = 0
    try:
        # Its end counts, not that of its output, which a background process may hold open.
        while not ended and (readers or writers):
            readable, writable, _ = select(readers, writers, [], 0.02)
            if writable:
                try:
                    unsent = unsent[posix.write(to_child, unsent) :]
                except BrokenPipeError:
                    unsent = unsent[:0]
                if not unsent:
                    posix.close(writers.pop())
            ended, status = posix.waitpid(child, posix.WNOHANG)
            if readable or (ended and select(readers, [], [], 0)[0]):
                chunk = posix.read(from_child, 1 << 20)
                output += chunk[: keep - len(output)]
                readers = readers if chunk else []
        if not ended:
            ended, status = posix.waitpid(child, 0)
    finally:
        for descriptor in (from_child, *writers):
            posix.close(descriptor)
        if not ended:
            posix.killpg(child, _signal.SIGKILL)
    return posix.waitstatus_to_exitcode(status), bytes(output)
