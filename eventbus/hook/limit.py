"""Stopping work that takes too long, a runaway regular expression included."""

import _signal  # type: ignore[import-not-found]
import posix

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


class Overdue(Exception):
    """Not a `TimeoutError`, which code that expects an `OSError` would swallow."""


class TimeLimit:
    def __init__(self, seconds: float, *, cpu: bool = False) -> None:
        self._seconds = seconds
        self._clock = _signal.ITIMER_VIRTUAL if cpu else _signal.ITIMER_REAL
        self._alarm = _signal.SIGVTALRM if cpu else _signal.SIGALRM

    def __enter__(self) -> None:
        self._handler = _signal.signal(self._alarm, self._interrupt)
        self._timer = _signal.setitimer(self._clock, self._seconds)

    def __exit__(self, *_: object) -> None:
        _signal.setitimer(self._clock, *self._timer)
        _signal.signal(self._alarm, self._handler)

    def _interrupt(self, *_: object) -> None:
        raise Overdue(f"it took longer than {self._seconds:.3g} s")


def holds_in_child(test: "Callable[[], bool]") -> bool:
    """Ask a process that can be killed: on long text, a pattern rarely looks for signals."""
    child = posix.fork()
    if not child:
        status = 2
        try:
            _signal.signal(_signal.SIGALRM, _signal.SIG_DFL)
            _signal.alarm(35)  # past any rule's limit, in case the parent is killed
            status = 0 if test() else 1
        finally:
            posix._exit(status)
    try:
        status = posix.waitstatus_to_exitcode(posix.waitpid(child, 0)[1])
    except Overdue:
        posix.kill(child, _signal.SIGKILL)
        raise
    return status == 0 if status in (0, 1) else test()  # once more, to raise its error here
