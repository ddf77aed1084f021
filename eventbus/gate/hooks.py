"""The hooks that rules need, and the rules that lack one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from eventbus.home import Home
from eventbus.hook.gate_decide import HOOK_SECONDS
from eventbus.registration.registered import registered_hooks
from eventbus.settings.filters import CLIENT_TOOLS
from eventbus.settings.rules import Rule

_EVERY_TOOL = "*"


class GateHook(NamedTuple):
    matcher: str | None
    timeout: int


def gate_hooks(rules: Sequence[Rule]) -> dict[str, GateHook]:
    """By event. A tool that no rule names does not start the gate."""
    wanted: dict[str, set[str]] = defaultdict(set)
    for rule in rules:
        for event, tools in _needs(rule):
            wanted[event] |= tools
    return {
        event: GateHook(None if _EVERY_TOOL in tools else "|".join(sorted(tools)), HOOK_SECONDS)
        for event, tools in wanted.items()
    }


def lacking_hooks(home: Home, rules: Sequence[Rule]) -> list[int]:
    """The positions of the rules that the client would not ask the gate about, or not always."""
    covered: dict[str, set[str]] = defaultdict(set)
    for hook in registered_hooks(home) if rules else ():
        if hook.module == "gate":
            covered[hook.event].update((hook.matcher or _EVERY_TOOL).split("|"))
    return [
        index
        for index, rule in enumerate(rules)
        if any(
            _EVERY_TOOL not in covered[event] and not tools <= covered[event]
            for event, tools in _needs(rule)
        )
    ]


def unregistered(home: Home, rules: Sequence[Rule]) -> list[str]:
    names = [rules[index].label(index) for index in lacking_hooks(home, rules)]
    if not names:
        return []
    listed = ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if len(names) > 5 else "")
    subject = f"Rule {listed} is" if len(names) == 1 else f"Rules {listed} are"
    return [f"{subject} not active, for lack of a hook. Run `eventbus install`."]


def _needs(rule: Rule) -> Iterator[tuple[str, set[str]]]:
    for event in rule.hook_events:
        yield event, {_client_matcher(tool) for tool in rule.tools or [_EVERY_TOOL]}
    if rule.action == "context":  # to learn of a compaction, after which it is given again
        yield "SessionStart", {_EVERY_TOOL}


def _client_matcher(tool: str) -> str:
    """The client minds letter case and rules do not, so only known names are passed on."""
    if tool in CLIENT_TOOLS:
        return tool
    return "mcp__.*" if tool.lower().startswith("mcp__") else _EVERY_TOOL
