"""What `install`, `doctor`, `status` and the daemon ask of the gate."""

from eventbus.gate.compiler import keep_as_last_good, refresh
from eventbus.gate.hooks import GateHook, gate_hooks, unregistered
from eventbus.home import Home
from eventbus.settings import Settings

__all__ = ["GateHook", "after_install", "gate_hooks", "inactive_rules", "keep_as_last_good"]


def after_install(home: Home, settings: Settings) -> None:
    """Once the hooks are saved, compile, so that the first call is as fast as the others."""
    if settings.rules:
        refresh(home)


def inactive_rules(home: Home, settings: Settings) -> list[str]:
    """Sentences for the user about rules whose hook is not registered."""
    return unregistered(home, settings.rules)
