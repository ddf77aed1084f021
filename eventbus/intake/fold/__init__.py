"""The session summary: a fold over a session's events that reads no clock and no file."""

from collections.abc import Callable

from eventbus.event import Event
from eventbus.intake.fold import dialogs, tasks, turns, work
from eventbus.intake.fold.bounds import NAME, PATH, text_at
from eventbus.intake.memo import Memo
from eventbus.session import Session, SessionState

#: Returns True if it changed the tasks or the requests.
Step = Callable[[Session, Memo, Event], bool | None]

_STEPS: dict[str, tuple[Step, ...]] = {
    "SessionStart": (turns.start_session,),
    "SessionEnd": (turns.end_session,),
    "SessionDied": (turns.end_session,),
    "UserPromptSubmit": (turns.take_prompt,),
    "Stop": (turns.notice_turn, work.note_background, turns.end_turn),
    "StopFailure": (turns.notice_turn, turns.end_turn),
    "Interrupt": (turns.notice_turn, turns.end_turn),
    "TurnAbandoned": (turns.end_turn,),
    "PreToolUse": (turns.notice_turn, dialogs.close_by_call),
    "PostToolUse": (turns.notice_turn, dialogs.close_by_call, work.note_call, tasks.follow_tool),
    "PostToolUseFailure": (turns.notice_turn, dialogs.close_by_call, work.note_call),
    "PostToolBatch": (dialogs.close_by_batch,),
    "PermissionRequest": (turns.notice_turn, dialogs.ask_permission),
    "PermissionDenied": (dialogs.close_by_call,),
    "Elicitation": (dialogs.elicit,),
    "ElicitationResult": (dialogs.close_elicitation,),
    "RuleDecided": (dialogs.close_by_decision, turns.refuse_prompt),
    "ApprovalDecided": (dialogs.close_by_decision,),
    "Notification": (work.count_notification,),
    "SubagentStart": (work.start_subagent,),
    "SubagentStop": (work.stop_subagent, dialogs.close_agent),
    "TaskCreated": (tasks.follow_event,),
    "TaskCompleted": (tasks.follow_event,),
    "PreCompact": (work.count_compaction,),
    "PostModelSwitch": (work.switch_model,),
}
# Sinks raise these long after the fact, so they are no sign that the session is active.
_AFTERMATH = frozenset({"FilesDeleted", "TempCleared", "JobFinished"})


def fold(session: Session, memo: Memo, event: Event) -> bool:
    """Apply an event. True if it changed the state, what is pending, the tasks or the requests."""
    if event.type in _AFTERMATH:
        return False
    state, pending = session.state, session.pending
    _count_time(session, event)
    _note_whereabouts(session, event)
    changed = False
    for step in _STEPS.get(event.type, ()):
        changed = step(session, memo, event) or changed
    session.pending = memo.asks[-1].pending if memo.asks else None
    session.state = _state(session, memo)
    return changed or session.state != state or session.pending is not pending


def _state(session: Session, memo: Memo) -> SessionState:
    if session.ended_at:
        return "ended"
    if session.pending:
        return "waiting"
    return "working" if session.in_turn else memo.outcome or "idle"


def _count_time(session: Session, event: Event) -> None:
    until = turns.moment_of(event) if event.type == "TurnAbandoned" else event.time
    if (seconds := (until - session.updated_at).total_seconds()) > 0:
        if session.state == "working":
            session.counts.working_seconds += seconds
        elif session.state == "waiting":
            session.counts.waiting_seconds += seconds
    session.updated_at = max(session.updated_at, event.time)


def _note_whereabouts(session: Session, event: Event) -> None:
    data = event.data
    if "agent_id" in data:
        return  # a subagent can have a model and a worktree of its own
    if data.get("cwd") != session.cwd:
        session.cwd = text_at(event, PATH, "cwd") or session.cwd
    if data.get("model") != session.model:
        session.model = text_at(event, NAME, "model") or session.model
    if data.get("transcript_path") != session.transcript_path:
        session.transcript_path = text_at(event, PATH, "transcript_path") or session.transcript_path
