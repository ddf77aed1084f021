"""The gate: the hook that applies the user's rules before Claude goes on."""

import posix
import sys

from . import gate_rulebook
from .gate_decide import Decision, decide
from .matcher import Call
from .payload import parse, quote
from .shim import MAX_PAYLOAD, new_id, publish, read_stdin

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .gate_rulebook import CompiledRule

# What a RuleDecided event repeats of the call: enough to name it, and no prompt or file content.
_REPEATED = ("session_id", "cwd", "prompt_id", "agent_id", "tool_name", "tool_use_id")
_REPEATED_INPUT = ("command", "file_path", "notebook_path", "path", "url", "pattern", "query")


class _UnreadableCall(Call):
    """Only the start of its payload could be read, so rules that need more of it fail."""

    def field(self, dotted: str) -> list[str]:
        if dotted.partition(".")[0] not in self.data:
            raise ValueError("the call is over 64 MiB, nested too deeply, or not JSON")
        return super().field(dotted)


def main() -> None:
    """Arguments: the folder that holds this package, the state folder, the config file."""
    try:
        if posix.environ.get(b"EVENTBUS_DISABLE", b"") in (b"", b"0"):
            _guard(*sys.argv[2:4])
    except Exception as error:
        _reply({"systemMessage": f"eventbus: no rules were applied. {error}"})
    finally:
        posix._exit(0)  # a refusal is always an answer on stdout, never an exit status


def read_call(payload: bytes, project: str | None) -> Call | None:
    kind = Call
    data = parse(payload) if len(payload) <= MAX_PAYLOAD else None
    if data is None:  # the client sends the event's and the tool's name before anything large
        start = payload[:65536].partition(b'"tool_input":')[0].partition(b'"prompt":')[0]
        kind, data = _UnreadableCall, parse(start.rstrip(b", ") + b"}")
    if data is None or not isinstance(event := data.get("hook_event_name"), str):
        return None
    cwd = data.get("cwd")
    return kind(event, data, project or (cwd if isinstance(cwd, str) else None), follow_links=True)


def _guard(home: str, config: str) -> None:
    payload = read_stdin()
    project = posix.environ.get(b"CLAUDE_PROJECT_DIR", b"").decode(errors="surrogateescape")
    if (call := read_call(payload, project)) is None:
        return
    if call.event == "SessionStart" and call.data.get("source") == "compact":
        from .gate_context import Marks

        Marks(home, call).forget()

    def act(rule: "CompiledRule") -> Decision | None:
        from .gate_actions import perform

        return perform(rule, call, home, payload)

    rulebook = gate_rulebook.load(home, config)
    decisions, warnings = decide(rulebook.candidates(call), call, act, len(payload))
    warnings += rulebook.warnings
    context = ""
    if warnings or any(made.action == "context" for made in decisions):
        from .gate_context import Marks, join_within_limit

        marks = Marks(home, call)
        warnings = [warning for warning in warnings if marks.claim(warning)]
        decisions = [made for made in decisions if not made.mark or marks.claim(made.mark)]
        context = join_within_limit([made.text for made in decisions if made.action == "context"])
    _reply(_answer(call.event, decisions, context, warnings))
    try:
        if call.event == "UserPromptSubmit" and any(made.action == "deny" for made in decisions):
            from .handback import mark_blocked

            mark_blocked(home, str(call.data.get("session_id")), str(call.data.get("prompt_id")))
        for decision in decisions:
            publish(home, config, new_id(), b"bus", _to_json(_event(call, decision)).encode())
    except OSError:
        pass  # the answer is out, and a second one would spoil it


def _answer(
    event: str, decisions: list[Decision], context: str, warnings: list[str]
) -> "dict[str, Any]":
    answer: dict[str, Any] = {}
    specific: dict[str, Any] = {"additionalContext": context} if context else {}
    for made in decisions:
        if made.action not in ("deny", "ask", "allow"):
            continue
        reason = f"{made.reason} (eventbus rule {made.rule['name']})\n{made.text}".strip()
        if event == "PreToolUse":
            specific |= {"permissionDecision": made.action, "permissionDecisionReason": reason}
        elif event == "PermissionRequest":
            message = {"message": reason} if made.action == "deny" else {}
            specific["decision"] = {"behavior": made.action} | message
        else:
            answer |= {"decision": "block", "reason": reason}
    if specific:
        answer["hookSpecificOutput"] = {"hookEventName": event} | specific
    if warnings:
        answer["systemMessage"] = "\n".join(f"eventbus: {warning}" for warning in warnings)
    return answer


def _event(call: Call, decision: Decision) -> "dict[str, Any]":
    def pick(table: object, keys: tuple[str, ...]) -> "dict[str, Any]":
        found = table if isinstance(table, dict) else {}
        return {key: found[key] for key in keys if isinstance(found.get(key), str)}

    event = pick(call.data, _REPEATED) | {
        "hook_event_name": "RuleDecided",
        "event": call.event,
        "action": decision.action,
        "rule": decision.rule["name"],
        "reason": decision.reason,
    }
    if "tool_name" in event:
        event["tool_input"] = pick(call.data.get("tool_input"), _REPEATED_INPUT)
    return event


def _to_json(value: "dict[str, Any] | str") -> str:
    if isinstance(value, str):
        return quote(value)
    return "{" + ",".join(f"{quote(key)}:{_to_json(item)}" for key, item in value.items()) + "}"


def _reply(answer: "dict[str, Any]") -> None:
    if answer:
        with open(1, "wb", closefd=False) as stdout:
            stdout.write(_to_json(answer).encode() + b"\n")
