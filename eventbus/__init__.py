"""An async event bus for Claude Code hooks. These names are the public sink API."""

from eventbus.event import LIFECYCLE, Event
from eventbus.session import Session
from eventbus.sink import Bus, Plan, Reject, Retry, Sink, Skip, State

__all__ = [
    "LIFECYCLE",
    "Bus",
    "Event",
    "Plan",
    "Reject",
    "Retry",
    "Session",
    "Sink",
    "Skip",
    "State",
]
