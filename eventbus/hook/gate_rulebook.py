"""Reading compiled rules. `eventbus.gate.compiler` writes them.

The file is a row of marshalled byte strings: a head, then each rule. The head has an index of words
that a call must hold for a rule to match, so only the few rules that could apply are ever loaded.
"""

import marshal
import posix
import sys
from _io import BytesIO

from .limit import TimeLimit
from .matcher import COMMAND, Call

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from io import BufferedIOBase
    from typing import Any

    CompiledRule = dict[str, Any]

FORMAT = 1
COMPILE_SECONDS = 20
_INDEX_SECONDS = 5


class Rulebook:
    def __init__(self, file: "BufferedIOBase") -> None:
        self._file = file
        self.stamp, self.warnings, self._index = marshal.loads(marshal.load(file))
        self._start = file.tell()

    def candidates(self, call: Call) -> "Iterator[CompiledRule]":
        """The rules that could match, in the order in which they are to be tried."""
        offsets = set()
        for key, words, places in self._index.get(call.event, ()):
            try:
                with TimeLimit(_INDEX_SECONDS):
                    text = searchable(call, key)
                    offsets.update([places[n] for n, word in enumerate(words) if word in text])
            except Exception:  # each of these rules will meet the same failure, and say what to do
                offsets.update(places)
        for offset in sorted(offsets):
            self._file.seek(self._start + offset)
            yield marshal.loads(marshal.load(self._file))


def searchable(call: Call, key: str) -> str:
    texts = [form for value in call.values(key) for form in value]
    if key == COMMAND:
        texts += call.field("tool_input.command")
    # A pattern that ignores case also takes the two Turkish letters i for the ASCII one.
    return "\n".join(texts).casefold().replace("ı", "i").replace("\u0307", "")


def cache_path(home: str) -> str:
    """Compiled patterns fit one version of the interpreter only."""
    return f"{home}/gate/rules-{FORMAT}-{sys.hexversion:x}.cache"


def current_stamp(config: str) -> list[object]:
    """It changes with the config, and when eventbus is upgraded."""
    stamp: list[object] = []
    for path in (config, __file__):
        try:
            status = posix.stat(path)
            stamp += status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        except OSError as error:
            stamp.append(error.errno)
    return stamp


def load(home: str, config: str) -> Rulebook:
    """The rules as the config has them now, compiled first if it has changed."""
    try:
        cached = Rulebook(open(cache_path(home), "rb"))  # noqa: SIM115 (it is read bit by bit)
    except (OSError, EOFError, ValueError, TypeError):
        cached = None
    if cached and cached.stamp == current_stamp(config):
        return cached

    from .gate_run import run

    # -E: the session's PYTHONPATH and the like are meant for its project.
    compiler = [sys.executable, "-EP", "-Xutf8", "-m", "eventbus.gate.compiler", home, config]
    try:
        with TimeLimit(COMPILE_SECONDS):
            status, output = run(compiler, "/", b"", keep=1 << 30, with_errors=False)
        if status:
            raise OSError(f"{sys.executable} -m eventbus.gate.compiler exited with {status}")
        return Rulebook(BytesIO(output))  # so rules hold even if the state folder is full
    except Exception as error:
        if cached is None:
            raise
        cached.warnings.append(f"The edited rules could not be read, so the old ones hold: {error}")
        return cached
