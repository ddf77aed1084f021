"""The hooks that a config calls for."""

from eventbus.event import CLIENT_EVENTS, LIFECYCLE
from eventbus.gate.hooks import gate_hooks
from eventbus.home import Home
from eventbus.registration.command import Hook, hook_command
from eventbus.settings import Settings
from eventbus.settings.web import LONGEST_WAIT

#: Longer than all the shim's own waits together. It also lifts SessionEnd's budget of 1.5 s.
SHIM_TIMEOUT = 10

_ALWAYS = {*LIFECYCLE, "SubagentStart", "ElicitationResult", "PostToolUse", "PostToolUseFailure"}
#: The client does not wait for these. The others it must, as it ends async hooks when it exits.
_PER_TOOL_CALL = {"PreToolUse", "PostToolUse", "PostToolUseFailure", "PostToolBatch"}
#: A worktree hook replaces git's work, and MessageDisplay starts a process for every few lines.
_NEVER = {"WorktreeCreate", "WorktreeRemove", "MessageDisplay"}


def wanted_hooks(home: Home, settings: Settings) -> list[Hook]:
    """For the newest client. A wildcard in a sink's `events` adds nothing: each hook has a cost."""
    filters = (*settings.sinks.values(), settings.redis)
    named = {event for one in filters for event in one.events or ()}
    hooks = [
        Hook(event, hook_command(home), SHIM_TIMEOUT, is_async=event in _PER_TOOL_CALL)
        for event in sorted((_ALWAYS | named) & CLIENT_EVENTS - _NEVER)
    ]
    hooks += [
        Hook(event, hook_command(home, "gate"), gate.timeout, gate.matcher)
        for event, gate in gate_hooks(settings.rules).items()
    ]
    if settings.approvals.enabled:
        timeout = LONGEST_WAIT + 5  # the hook ends by itself, so `wait` can change with no install
        hooks.append(Hook("PermissionRequest", hook_command(home, "approve"), timeout))
    return hooks
