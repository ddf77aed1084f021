"""Which waiting events make a run, and when."""

from collections.abc import Container, Sequence
from datetime import datetime, timedelta

from eventbus import Event, Plan
from eventbus_sinks.command.options import CommandOptions

_DEBOUNCES_BEFORE_A_FORCED_RUN = 10


def key_of(event: Event, options: CommandOptions) -> str:
    """Events of one key are debounced together, and their runs never overlap."""
    if options.for_one_file and options.per != "project":
        return event.path or ""
    if options.per or options.debounce:
        return event.project or ""
    return event.id


def plan_runs(
    waiting: Sequence[Event], now: datetime, options: CommandOptions, running: Container[str]
) -> Plan:
    """At most one run for each key that has none. The end of a run brings a new plan."""
    bursts: dict[str, list[Event]] = {}
    for event in waiting:
        if (key := key_of(event, options)) not in running:
            bursts.setdefault(key, []).append(event)
    if not options.debounce:
        return Plan(send=[burst[:1] for burst in bursts.values()])

    pause = timedelta(seconds=options.debounce)
    patience = timedelta(seconds=options.max_wait or 0) or pause * _DEBOUNCES_BEFORE_A_FORCED_RUN
    plan = Plan()
    for burst in bursts.values():
        times = [event.time for event in burst]
        due = min(max(times) + pause, min(times) + patience)
        if due <= now or due > now + patience + pause:  # the latter if the clock was set back
            plan.send.append(burst)
        else:
            plan.again_at = min(due, plan.again_at or due)
    return plan
