"""The actions that do work: `check`, `context` and `backup`."""

import posix
from _stat import S_ISREG

from .gate_decide import Decision
from .matcher import Call, resolve

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .gate_rulebook import CompiledRule

_CHECK_OUTPUT_BYTES = 2000
_CONTEXT_BYTES = 40_000  # as many characters as the client takes, at their longest
_FOLDER = "{folder}"


def perform(rule: "CompiledRule", call: Call, home: str, payload: bytes) -> Decision | None:
    if rule["action"] == "context":
        return _context(rule, call, home, payload)
    if rule["action"] == "check":
        status, output = _run(rule, call, payload, _CHECK_OUTPUT_BYTES)
        reason = rule["reason"] or f"The check failed with exit status {status}."
        return Decision(rule, "deny", reason, output) if status else None

    from .gate_backup import back_up

    session_id = "".join(call.field("session_id"))
    saved = [back_up(home, path, session_id) for path in _real_paths(call)]
    ids = [backup_id for backup_id in saved if backup_id]
    return Decision(rule, "backup", f"Saved as {', '.join(ids)}.") if ids else None


def _context(rule: "CompiledRule", call: Call, home: str, payload: bytes) -> Decision | None:
    from .gate_context import Marks

    folders = [path.rpartition("/")[0] for path in _real_paths(call)] if rule["files"] else []
    files = [found for name in rule["files"] for found in _locate(name, folders, call.project)]
    # A subagent has a context of its own.
    mark = str([rule["id"], call.data.get("agent_id"), files]) if rule["once"] else ""
    if mark and Marks(home, call).has(mark):
        return None
    parts = [rule["text"] or "", *map(_quote_file, files)]
    if rule["run"]:
        status, output = _run(rule, call, payload, _CONTEXT_BYTES)
        if status:
            raise OSError(f"its command exited with {status}")
        parts.append(output)
    text = "\n\n".join(part.strip() for part in parts if part.strip())
    decision = Decision(rule, "context", text=text)
    decision.mark = mark
    return decision if text else None


def _locate(name: str, folders: list[str], project: str | None) -> list[str]:
    """A repository must not be able to link its README to one of the user's private files."""
    if name.startswith("/"):
        return [name]
    roots = [resolve(project)] if project else []
    starts = folders if name.startswith(_FOLDER) else roots
    return [
        path
        for start in starts
        if (path := resolve(f"{start}/{name.removeprefix(_FOLDER)}")).startswith(
            tuple(f"{inside}/" for inside in (start, *roots))
        )
    ]


def _quote_file(path: str) -> str:
    try:
        if not S_ISREG(posix.stat(path).st_mode):
            raise OSError(f"{path} is not a file")
        with open(path, "rb") as file:
            text = file.read(_CONTEXT_BYTES).decode(errors="replace")
    except (FileNotFoundError, NotADirectoryError):
        return ""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").strip()
    return f"From {path}:\n{text}" if text else ""


def _real_paths(call: Call) -> list[str]:
    return list(dict.fromkeys(resolve(forms[0]) for forms in call.values("paths")))


def _run(rule: "CompiledRule", call: Call, payload: bytes, keep: int) -> tuple[int, str]:
    from .gate_run import run

    is_check = rule["action"] == "check"
    project = call.project or "/"
    places = {
        "{project}": [project],
        "{file}": _real_paths(call) if "{file}" in rule["run"] else [],
    }
    words = [filled for word in rule["run"] for filled in places.get(word, [word])]
    status, output = run(words, project, payload, keep=keep, with_errors=is_check)
    if status in (126, 127):
        raise OSError(f"its command was not found or cannot be run (exit status {status})")
    if status < 0:
        raise OSError(f"its command was ended by signal {-status}")
    return status, output.decode(errors="replace")
