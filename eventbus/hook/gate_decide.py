"""Which rules apply to a call, and which of them has the say."""

import time

from .limit import TimeLimit, holds_in_child
from .matcher import Call, Matcher

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from .gate_rulebook import CompiledRule

#: The client lets a call through when a hook overruns this, so the gate gives up well before.
HOOK_SECONDS = 90
_ALL_RULES_SECONDS = 40
_LONG_PAYLOAD = 50_000


class Decision:
    def __init__(self, rule: "CompiledRule", action: str, reason: str = "", text: str = "") -> None:
        self.rule, self.action, self.reason = rule, action, reason
        #: What a command or file gave. It is for Claude, and is never put on the bus.
        self.text = text
        #: The name under which context is remembered as given.
        self.mark = ""


def decide(
    rules: "Iterable[CompiledRule]",
    call: Call,
    act: "Callable[[CompiledRule], Decision | None]",
    payload_size: int = 0,
) -> tuple[list[Decision], list[str]]:
    """The decisions, and warnings about rules that failed. `act` does a matching rule's work."""
    decisions: list[Decision] = []
    warnings: list[str] = []
    deadline = time.monotonic() + _ALL_RULES_SECONDS
    for rule in rules:
        action = rule["action"]
        if action != "context" and any(_settles(action, made.action) for made in decisions):
            continue
        try:
            with TimeLimit(min(rule["timeout"], max(deadline - time.monotonic(), 0.01))):
                if not _matches(rule, call, payload_size > _LONG_PAYLOAD):
                    continue
                is_verdict = action in ("deny", "ask", "allow")
                decision = Decision(rule, action, rule["reason"] or "") if is_verdict else act(rule)
        except Exception as error:
            failure = f"Rule {rule['name']} could not be evaluated: {error}"
            if not rule["block"]:
                warnings.append(failure)
                continue
            decision = Decision(rule, "deny", failure)
        if decision and decision.action == "deny":
            return [decision], warnings
        if decision:
            decisions.append(decision)
    if call.event == "PermissionRequest":  # an `ask` has had its effect: the dialog stays open
        decisions = [made for made in decisions if made.action != "ask"]
    return decisions, warnings


def _settles(action: str, earlier: str) -> bool:
    return earlier == action or (earlier, action) == ("ask", "allow")


def _matches(rule: "CompiledRule", call: Call, is_long: bool) -> bool:
    def test() -> bool:
        return Matcher(*rule["plan"]).mismatch(call) is None

    return holds_in_child(test) if is_long else test()
