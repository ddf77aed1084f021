"""What to say about one alert."""

import re
import shlex
from collections.abc import Sequence
from datetime import datetime
from pathlib import PurePath
from typing import Any

from msgspec.structs import asdict

from eventbus import Event
from eventbus.words import count, duration, size
from eventbus_sinks.notify.alerts import Alert, request_seconds
from eventbus_sinks.notify.message import RESUME_BYTES, Message, fit, fit_line
from eventbus_sinks.notify.options import NotifyOptions
from eventbus_sinks.notify.template import as_text, fill

_REPLY_BYTES = 600
_LATE_SECONDS = 300


def word(alert: Alert, options: NotifyOptions, now: datetime) -> Message:
    event, session = alert.event, alert.event.session
    project = PurePath(event.project or "").name
    draft = Message(
        kind=alert.kind,
        severity=alert.severity,
        title="",
        needs_input=alert.kind == "input",
        session_id=event.session_id,
        event_ids=[event.id],
    )
    _WORDERS.get(alert.kind, _other)(draft, event)
    if project:
        draft.title = f"{fit_line(project, 50)}: {draft.title}"
    age = (now - event.time).total_seconds()
    places = [project, session and session.branch, event.host]
    places.append(f"{duration(age)} ago" if age >= _LATE_SECONDS else None)
    origin = " · ".join(fit_line(place, 55) for place in places if place)
    message = _checked(draft, origin=origin, resume=_resume(event))

    own: dict[str, object] = {}
    if options.title is not None:
        own["title"] = fill(options.title, event, message)
    if options.template is not None:
        own |= {"text": fill(options.template, event, message), "code": "", "facts": {}}
    return _checked(message, **own)


def _checked(message: Message, **changes: Any) -> Message:
    """A changed copy, cut to size again."""
    return Message(**asdict(message) | changes)


def _resume(event: Event) -> str:
    """Made to be pasted into a shell, so it is left out if it cannot be shown whole."""
    if not re.fullmatch(r"\w[\w.-]{0,99}", event.session_id or "", re.ASCII):
        return ""
    resume = f"claude --resume {event.session_id}"
    whole = f"cd {shlex.quote(event.project or '')} && {resume}"
    return whole if event.project and fit_line(whole, RESUME_BYTES) == whole else resume


def _input(draft: Message, event: Event) -> None:
    pending = event.session.pending if event.session else None
    tool = event.tool or (pending.tool if pending else "")
    subject = (pending.subject if pending else "") or event.subject
    if event.type == "Elicitation":
        draft.title = f"{event.text('mcp_server_name') or 'An MCP server'} needs your input"
        draft.text = event.text("message") or subject
    elif tool == "AskUserQuestion":
        draft.title = "Claude has a question"
        choices = pending.choices if pending else []
        draft.text = "\n".join([subject, *(f"{n}. {one}" for n, one in enumerate(choices, 1))])
        if isinstance(questions := event.get("tool_input", "questions"), list) and questions[1:]:
            draft.facts["After that"] = count(len(questions) - 1, "more question")
    elif tool == "ExitPlanMode":
        draft.title = "Claude has a plan for you to approve"
        draft.text = fit(event.text("tool_input", "plan") or "", _REPLY_BYTES)
    elif tool and event.text("notification_type") != "elicitation_dialog":
        draft.title = f"Claude needs permission to use {tool}"
        description = event.text("tool_input", "description") or ""
        draft.text = description if description != subject else ""
        draft.code = subject or as_text(event.get("tool_input") or None)
    else:
        draft.title = "Claude needs your input"
        draft.text = subject or event.text("message") or ""


def _declined(draft: Message, event: Event) -> None:
    draft.title = f"An unattended run had nobody to ask about {event.tool or 'a form'}"
    draft.text = event.text("message") or "The client declines what is not allowed beforehand."
    draft.code = event.subject


def _finished(draft: Message, event: Event) -> None:
    took, session = request_seconds(event), event.session
    draft.title = "Claude finished" + ("" if took is None else f" in {duration(took)}")
    reply = event.text("last_assistant_message") or (session and session.last_reply)
    draft.text = fit(reply or "", _REPLY_BYTES)
    _add_progress(draft, event)


def _failed(draft: Message, event: Event) -> None:
    if event.type == "SessionDied" or event.text("cause") == "died":
        draft.title = "The session died in mid-work"
    elif event.type == "TurnAbandoned" and event.get("outcome") != "failed":
        draft.title = "The run was stopped in mid-work"
    else:
        error = event.text("error")
        draft.title = "Claude stopped on an error" + (f" ({error})" if error else "")
        cause = event.text("last_assistant_message") or (event.session and event.session.error)
        draft.text = fit(cause or "", _REPLY_BYTES)
    _add_progress(draft, event)


def _add_progress(draft: Message, event: Event) -> None:
    if session := event.session:
        request = session.request
        files = [_relative(path, event) for path in request.files] if request else []
        draft.facts = {
            "Request": request.text if request else "",
            "Files changed": _some(files),
            "Tasks left open": _some([task.subject for task in session.open_tasks]),
            "Still running": _some([job.description or job.type for job in session.background]),
        }


def _notice(draft: Message, event: Event) -> None:
    draft.title = event.text("title") or "Claude Code has a notice"
    draft.text = event.text("message") or event.text("notification_type") or ""


def _other(draft: Message, event: Event) -> None:
    def get(key: str) -> str:
        return as_text(event.get(key))

    draft.code = event.subject or event.path or ""
    match event.type:
        case "FilesDeleted":
            paths = event.get("paths") if isinstance(event.get("paths"), list) else []
            draft.title = f"Claude deleted {count(len(paths), 'path')}"
            draft.code = "\n".join(_relative(as_text(path), event) for path in paths)
        case "JobFinished":
            outcome = "timed out" if event.get("timed_out") else "failed"
            draft.title = f"Job {get('job')} {'passed' if event.get('ok') else outcome}"
            command, seconds = event.get("command"), event.get("seconds")
            line = shlex.join(map(str, command)) if isinstance(command, list) else get("command")
            # Output is here only with `tool_output = true`. Its end says what went wrong.
            output = (event.text("output") or "")[-_REPLY_BYTES:]
            draft.code = f"{fit_line(line)}\n{output}"
            took = duration(seconds) if isinstance(seconds, int | float) else ""
            draft.facts = {"Exit code": get("exit_code"), "Took": took}
        case "RuleDecided" | "ApprovalDecided":
            who = "A rule" if event.type == "RuleDecided" else "A remote answer"
            verbs = {"deny": "blocked", "allow": "allowed", "ask": "asked about"}
            verb = verbs.get(get("action"), f"applied {get('action')} to")
            draft.title = f"{who} {verb} {event.tool or get('event')}"
            draft.text, draft.facts = get("reason"), {"Rule": get("rule"), "From": get("origin")}
        case "TempCleared" if isinstance(freed := event.get("bytes"), int):
            draft.title = f"Cleared {size(freed)} of temporary files"
        case _:
            draft.title = " ".join(filter(None, [event.type, event.tool]))
            draft.text = fit(next(filter(None, map(event.text, _TELLING_KEYS)), ""), _REPLY_BYTES)


def _relative(path: str, event: Event) -> str:
    return path.removeprefix(f"{event.project}/")


def _some(names: Sequence[str], shown: int = 3) -> str:
    listed = ", ".join(fit_line(name, 56) for name in names[:shown])
    return f"{listed} and {len(names) - shown} more" if names[shown:] else listed


_TELLING_KEYS = (
    "message",
    "prompt",
    "last_assistant_message",
    "task_subject",
    "error",
    "reason",
    "cause",
    "source",
    "trigger",
)
_WORDERS = {
    "input": _input,
    "declined": _declined,
    "finished": _finished,
    "failed": _failed,
    "notice": _notice,
}
