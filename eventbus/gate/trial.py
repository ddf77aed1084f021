"""What the rules would do, found by the gate's own code but without touching a session."""

import json
import tempfile
from collections.abc import Callable, Sequence
from io import BytesIO
from typing import Any

from msgspec import Struct

from eventbus.event import Event
from eventbus.gate.compiler import compile_rules
from eventbus.hook.gate_actions import perform
from eventbus.hook.gate_decide import Decision, decide
from eventbus.hook.gate_rulebook import Rulebook
from eventbus.hook.limit import TimeLimit
from eventbus.hook.matcher import Call, Matcher
from eventbus.settings.rules import Rule

#: The event that the gate would have seen, by the type of a stored one.
GATE_EVENT_OF = {
    "PreToolUse": "PreToolUse",
    "PostToolUse": "PreToolUse",
    "PostToolUseFailure": "PreToolUse",
    "PermissionRequest": "PermissionRequest",
    "UserPromptSubmit": "UserPromptSubmit",
    "SessionStart": "SessionStart",
}
Act = Callable[[dict[str, Any]], Decision | None]


class Outcome(Struct):
    event: str
    #: The rule's action, or `failed` if it could not be evaluated and let the call go on.
    action: str
    rule: str = ""
    reason: str = ""
    text: str = ""


class Trial:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = rules
        self._rulebook = Rulebook(BytesIO(compile_rules(rules)))

    def sample(self, calls: Sequence[Call]) -> list[Outcome]:
        """The hooks of one call in turn. Commands do run; backups and marks go nowhere."""
        outcomes: list[Outcome] = []
        with tempfile.TemporaryDirectory() as scratch:
            for call in calls:
                payload = json.dumps(call.data).encode()

                def act(rule: Any, call: Call = call, payload: bytes = payload) -> Decision | None:
                    if rule["action"] == "backup":
                        return Decision(rule, "backup")
                    return perform(rule, call, scratch, payload)

                outcomes += self._outcomes(call, act)
                if any(outcome.action == "deny" for outcome in outcomes):
                    break
        return outcomes

    def replay(self, event: Event) -> list[Outcome]:
        """Nothing runs, and rules on content are left out where the content was not stored."""
        call = Call(GATE_EVENT_OF[event.type], event.data, event.project, follow_links=True)
        omitted = any(text.endswith(" bytes omitted]") for text in call.field("tool_input"))
        return self._outcomes(call, lambda rule: Decision(rule, rule["action"]), omitted)

    def why_not(self, calls: Sequence[Call]) -> list[tuple[str, str]]:
        """Each rule for one of these events that does not match, with the cause."""
        causes = []
        for index, rule in enumerate(self._rules):
            for call in (call for call in calls if call.event in rule.hook_events):
                try:
                    with TimeLimit(rule.timeout):
                        cause = Matcher(*rule.plan(strict=rule.action == "allow")).mismatch(call)
                except Exception:
                    continue  # it is among the outcomes
                causes += [(rule.label(index), cause)] if cause else []
        return causes

    def _outcomes(self, call: Call, act: Act, without_content: bool = False) -> list[Outcome]:
        rules = [
            rule
            for rule in self._rulebook.candidates(call)
            if not (without_content and _reads_content(rule["plan"]))
        ]
        decisions, warnings = decide(rules, call, act)
        return [
            Outcome(call.event, made.action, made.rule["name"], made.reason, made.text)
            for made in decisions
        ] + [Outcome(call.event, "failed", reason=warning) for warning in warnings]


def _reads_content(plan: Any) -> bool:
    keys = (key for table in (plan[0], *plan[1]) for key, _ in table)
    return any(key.endswith(("content", "_string", "_source")) for key in keys)
