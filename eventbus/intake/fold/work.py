"""What the session has done: calls, changed files, subagents and background work."""

from datetime import timedelta

from eventbus.event import Event
from eventbus.intake.fold import bounds
from eventbus.intake.fold.bounds import LINE, NAME, PATH, objects_at, push, text_at, text_of
from eventbus.intake.memo import Memo
from eventbus.session import EDITING_TOOLS, Background, Call, Session, Subagent
from eventbus.words import clip

_SHELL_TOOLS = ("Bash", "PowerShell")


def note_call(session: Session, memo: Memo, event: Event) -> None:
    tool = event.data.get("tool_name")
    session.counts.tool_calls += 1
    if has_failed(event):
        session.counts.tool_failures += 1
        output = _both_ends(event.text("error") or event.text("tool_response", "error") or "")
        call = Call(text_of(tool, NAME), clip(event.subject, LINE), True, output or None)
        push(session.failures, call, bounds.FAILURES)
        if tool in _SHELL_TOOLS:
            push(session.commands, call, bounds.COMMANDS)
    elif tool in _SHELL_TOOLS:
        push(session.commands, Call(tool, clip(event.subject, LINE)), bounds.COMMANDS)
    elif tool in EDITING_TOOLS and (path := clip(event.path or "", PATH)):
        _touch(session.files, path, bounds.FILES)
        if request := session.request:
            _touch(request.files, path, bounds.FILES_OF_REQUEST)


def has_failed(event: Event) -> bool:
    """Older clients have no PostToolUseFailure, and say so in the result."""
    return event.type == "PostToolUseFailure" or event.get("tool_response", "success") is False


def note_background(session: Session, memo: Memo, event: Event) -> None:
    session.background = [
        Background(
            text_of(work.get("id"), NAME),
            text_of(work.get("type"), NAME),
            text_of(work.get("description") or work.get("command"), LINE),
        )
        for work in objects_at(event, "background_tasks")[: bounds.BACKGROUND]
        if work.get("status") not in ("completed", "failed", "killed")
    ]


def start_subagent(session: Session, memo: Memo, event: Event) -> None:
    if subagent := _subagent(session, event):
        subagent.started_at = subagent.started_at or event.time
        if subagent.ended_at and (event.time - subagent.ended_at).total_seconds() > 1:
            subagent.ended_at = None  # given more work; any sooner, it is only a late hook


def stop_subagent(session: Session, memo: Memo, event: Event) -> None:
    if subagent := _subagent(session, event):
        subagent.ended_at = event.time
        if not subagent.started_at and (ran := bounds.run_seconds(event)):  # an older client
            subagent.started_at = event.time - timedelta(seconds=ran)
        said = text_at(event, LINE, "last_assistant_message")
        subagent.result = said or text_at(event, LINE, "result_summary") or None


def count_notification(session: Session, memo: Memo, event: Event) -> None:
    counts = session.counts.notifications
    kind = text_at(event, NAME, "notification_type")
    if not kind or (kind not in counts and len(counts) >= bounds.NOTIFICATION_TYPES):
        kind = "other"
    counts[kind] = counts.get(kind, 0) + 1


def count_compaction(session: Session, memo: Memo, event: Event) -> None:
    session.counts.compactions += 1


def switch_model(session: Session, memo: Memo, event: Event) -> None:
    session.model = text_at(event, NAME, "to_model") or session.model


def _subagent(session: Session, event: Event) -> Subagent | None:
    """The event's subagent, added if it is new. Compaction runs one that has an empty type."""
    agent_id = text_at(event, NAME, "agent_id")
    if not agent_id or event.data.get("agent_type") == "":
        return None
    subagent = next((one for one in session.subagents if one.id == agent_id), None)
    if not subagent:
        subagent = Subagent(agent_id, text_at(event, NAME, "agent_type"))
        push(session.subagents, subagent, bounds.SUBAGENTS)
        session.counts.subagents += 1
    return subagent


def _touch(paths: list[str], path: str, limit: int) -> None:
    if path in paths:
        paths.remove(path)
    push(paths, path, limit)


def _both_ends(output: str) -> str:
    """The exit code comes first, and a test run's verdict last."""
    return output if len(output) <= LINE else f"{output[:100]}…{output[101 - LINE :]}"
