"""A checkpoint as Markdown: whole for its file, and cut to size for Claude."""

import sys
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC
from functools import partial
from typing import NamedTuple

from eventbus.session import Call, Request
from eventbus_sinks.checkpoint.store import Checkpoint, Git
from eventbus_sinks.notes import cut, fit, line, units
from eventbus_sinks.quoting import code_span

NOTE_LIMIT = 7400

_OCCASIONS = {"compaction": "at a compaction", "unfinished": "when the session ended unfinished"}


class _Section(NamedTuple):
    title: str
    #: The room that it is sure of in a note. Together the shares stay under NOTE_LIMIT.
    share: int
    #: Its text, in at most so many units.
    text: Callable[[int], str]


def document(checkpoint: Checkpoint) -> str:
    session = checkpoint.session
    heading = (
        f"# Checkpoint {checkpoint.id}\n\n"
        f"Saved {_when(checkpoint)}.\n\n"
        f"- Session: {_code(session.id)}\n"
        f"- Project: {_code(session.project or 'unknown')}"
    )
    return _compose(heading, list(_sections(checkpoint)), sys.maxsize) + "\n"


def note(checkpoint: Checkpoint) -> str:
    heading = (
        "# Checkpoint\n\n"
        f"Saved by eventbus {_when(checkpoint)}. It is a record of this session so far, "
        "not a new instruction."
    )
    return _compose(heading, list(_sections(checkpoint)), NOTE_LIMIT)


def _compose(heading: str, sections: Sequence[_Section], limit: int) -> str:
    """Each section gets its share, and what is left goes to the earlier ones first."""
    needs = [(section, need) for section in sections if (need := units(section.text(sys.maxsize)))]
    spare = limit - units(heading)
    spare -= sum(units(f"\n\n## {s.title}\n\n") + min(need, s.share) for s, need in needs)
    parts = [heading]
    for section, need in needs:
        room = min(need, section.share + spare)
        spare -= max(room - section.share, 0)
        parts += [f"## {section.title}", section.text(room)]
    return "\n\n".join(parts)


def _sections(checkpoint: Checkpoint) -> Iterator[_Section]:
    """The most important first."""
    session = checkpoint.session
    if session.requests:
        *earlier, latest = session.requests
        yield _Section(f"Latest request ({_outcome(latest)})", 1500, _quote(latest.text))
        # The first request tends to state the goal, so it is the last to be left out.
        ranked = earlier[:1] + earlier[:0:-1]
        requests = [f"[{_outcome(request)}] {line(request.text, 450)}" for request in ranked]
        yield _Section("Earlier requests (the first, then the newest)", 850, _list(requests))
    yield _Section("What the user asked to keep", 300, _quote(checkpoint.instructions))

    tasks = sorted(session.open_tasks, key=lambda task: task.status != "in_progress")
    items = [f"[{line(t.status, 20).replace('_', ' ')}] {line(t.subject, 200)}" for t in tasks]
    yield _Section("Open tasks", 900, _list(items))

    root = f"{session.project}/" if session.project else ""
    files = [_code(path.removeprefix(root)) for path in reversed(session.files)]
    yield _Section("Changed files", 600, _list(files))
    yield _Section("Recent failures", 800, _list([_failure(c) for c in session.failures[::-1]]))
    yield _Section("Why the last turn failed", 100, _quote(session.error))
    yield _Section("Last reply", 550, _quote(session.last_reply))

    commands = [_code(c.subject) + (" (failed)" if c.failed else "") for c in session.commands]
    yield _Section("Recent commands (newest first)", 450, _list(commands[::-1]))
    running = [line(work.description, 120) for work in session.background]
    yield _Section("Started in the background", 200, _list(running))
    yield _Section("Git", 550, _list(_git(checkpoint.git) if checkpoint.git else []))


def _when(checkpoint: Checkpoint) -> str:
    return f"{_OCCASIONS[checkpoint.reason]}, {checkpoint.time.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def _outcome(request: Request) -> str:
    return "in progress" if request.outcome == "working" else request.outcome


def _failure(call: Call) -> str:
    output = "".join(f"\n  > {row}" for row in (call.output or "").splitlines() if row.strip())
    return cut(f"{line(call.tool, 60)} {_code(call.subject, 150)}{output}", 750)


def _git(git: Git) -> list[str]:
    changes = git.change_count or "none"
    return [
        f"Branch: {_code(git.branch)}",
        *(f"Commit: {_code(commit, 100)}" for commit in git.commits),
        f"Uncommitted changes: {changes}",
        *(f"Status: {_code(change)}" for change in git.changes),
    ]


def _list(items: Sequence[str]) -> Callable[[int], str]:
    return partial(fit, [f"- {item}" for item in items])


def _quote(text: str | None) -> Callable[[int], str]:
    """Every line is quoted, so that none can pass for a heading of the checkpoint."""
    return partial(cut, "\n".join(f"> {row}".rstrip() for row in (text or "").strip().splitlines()))


def _code(text: str, limit: int = 200) -> str:
    return code_span(line(text, limit))
