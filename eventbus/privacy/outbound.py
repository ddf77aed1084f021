"""Thinner views of an event, for sinks that send it elsewhere. The event itself never changes."""

import re
from typing import Any

from msgspec.structs import replace

from eventbus.event import Event
from eventbus.privacy.bodies import input_without_bodies
from eventbus.session import Call, Session

_OUTPUT_KEYS = frozenset(("tool_response", "compact_summary", "output", "attachments"))
_HEREDOC = re.compile(r"""(?<!<)<<-?[ \t]*(?:'([^'\n]+)'|"([^"\n]+)"|\\?([A-Za-z_][\w.-]*))""")
_CUT = " characters cut]"
_EXIT_CODE = re.compile(r"Exit code \d{1,3}\b")
_TASK_RESULT = re.compile(r"<(?:result|event|system-reminder)>.*", re.DOTALL)

#: Fields whose text is an identifier, a name or one of the client's fixed words.
_LABELS = frozenset(
    """prompt_id tool_use_id agent_id agent_type task_id tool_name permission_mode model source
    trigger notification_type from_model to_model mcp_server_name mode action via outcome cause
    origin event job rule cwd file_path""".split()  # noqa: SIM905
)
#: Fields that hold a fixed word in these events, and free text in others.
_LABELS_OF = {"SessionEnd": "reason", "Interrupt": "reason", "StopFailure": "error"}


def without_output(event: Event) -> Event:
    """The event without anything that a tool read, wrote or printed."""
    data = _call_without_output(event.data)
    if event.type == "PostToolUseFailure" and "error" in data:
        status = _EXIT_CODE.match(event.text("error") or "")
        data["error"] = status[0] if status else "failed"
    elif event.type == "SubagentStop" and data.get("agent_type") == "":
        data.pop("last_assistant_message", None)  # the compaction's summary again
    elif type(prompt := data.get("prompt")) is str and prompt.startswith("<task-notification>"):
        data["prompt"] = _TASK_RESULT.sub("", prompt)
    for key in ("tool_calls", "background_tasks"):
        if type(calls := data.get(key)) is list:
            data[key] = [_call_without_output(one) if type(one) is dict else one for one in calls]
    session = event.session and _session_without_output(event.session)
    return replace(event, data=data, session=session)


def _call_without_output(call: dict[str, Any]) -> dict[str, Any]:
    call = call.copy()
    for key in _OUTPUT_KEYS:
        call.pop(key, None)
    if type(command := call.get("command")) is str:
        call["command"] = without_heredocs(command)
    if type(tool_input := call.get("tool_input")) is dict:
        tool_input = call["tool_input"] = input_without_bodies(tool_input)
        if type(command := tool_input.get("command")) is str and _may_hold_heredoc(command):
            call["tool_input"] = tool_input | {"command": without_heredocs(command)}
            call.pop("permission_suggestions", None)  # they quote the command
    return call


def _session_without_output(session: Session) -> Session:
    def thin(calls: list[Call]) -> list[Call]:
        return [Call(call.tool, without_heredocs(call.subject), call.failed) for call in calls]

    pending = session.pending
    return replace(
        session,
        commands=thin(session.commands),
        failures=thin(session.failures),
        pending=pending and replace(pending, subject=without_heredocs(pending.subject)),
        background=[
            replace(work, description=without_heredocs(work.description))
            for work in session.background
        ],
    )


def without_heredocs(command: str) -> str:
    """A shell command with `…` for each here-document's body. An unclosed one takes the rest."""
    if not _may_hold_heredoc(command):
        return command
    kept: list[str] = []
    lines = iter(command.split("\n"))
    for line in lines:
        kept.append(line)
        if line.endswith(_CUT):
            break  # a here-document may have begun in the part that intake cut
        for opening in _HEREDOC.finditer(line):
            # Only the exact word ends a body, as in the shell. `<<-` lets tabs lead it.
            indent = "\t" if opening[0].startswith("<<-") else ""
            word = opening[opening.lastindex or 0]
            for index, body_line in enumerate(lines):
                if body_line.lstrip(indent).rstrip("\r") == word:
                    kept.append(body_line)
                    break
                if index == 0:
                    kept.append("…")
    return "\n".join(kept)


def _may_hold_heredoc(command: str) -> bool:
    return "<<" in command or _CUT in command


def metadata_only(event: Event) -> Event:
    """What happened, when and to which file, without prompts, replies, commands or other text."""
    label = _LABELS_OF.get(event.type)
    data = {
        key: value
        for key, value in event.data.items()
        if type(value) in (int, float, bool)
        or (type(value) is str and (key in _LABELS or key == label))
    }
    if "tool_input" in event.data and (path := event.path):
        data["tool_input"] = {"file_path": path}
    return replace(event, data=data, session=event.session and _session_metadata(event.session))


def _session_metadata(session: Session) -> Session:
    return replace(
        session,
        requests=[replace(request, text="") for request in session.requests],
        pending=session.pending and replace(session.pending, subject="", choices=[]),
        last_reply=None,
        error=None,
        tasks=[replace(task, subject="") for task in session.tasks],
        commands=[],
        failures=[Call(call.tool, "", call.failed) for call in session.failures],
        subagents=[replace(subagent, result=None) for subagent in session.subagents],
        background=[replace(work, description="") for work in session.background],
    )
