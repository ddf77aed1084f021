"""One message that stands for many."""

from collections import Counter
from collections.abc import Sequence

from eventbus.words import count
from eventbus_sinks.notify.message import TEXT_BYTES, Message, rank

_DIGEST_LINES = 10
_TALLY = {
    "input": "waiting for you",
    "declined": "declined",
    "failed": "failed",
    "finished": "finished",
}


def digest(messages: Sequence[Message]) -> Message:
    """Questions come first, then the gravest, then the newest."""
    ordered = sorted(messages, key=lambda one: (one.needs_input, rank(one.severity)))[::-1]
    sessions = {message.session_id for message in messages}
    shared = messages[-1] if len(sessions) == 1 else None
    entries: list[str] = []
    for message in ordered[:_DIGEST_LINES]:
        lines = [message.gist] if shared else [message.gist, message.origin, message.resume]
        entry = "\n   ".join([f"• {message.title}", *filter(None, lines)])
        if len("\n".join([*entries, entry]).encode()) > TEXT_BYTES - 200:
            break
        entries.append(entry)
    if rest := ordered[len(entries) :]:
        entries.append(f"…and {len(rest):,} more: {_tally(rest)}")
    return Message(
        kind="digest",
        severity=max((message.severity for message in messages), key=rank),
        title=f"{count(len(messages), 'update')} from Claude: {_tally(ordered)}",
        text="\n".join(entries),
        origin=shared.origin if shared else "",
        resume=shared.resume if shared else "",
        needs_input=ordered[0].needs_input,
        session_id=shared.session_id if shared else None,
        event_ids=[event_id for message in messages for event_id in message.event_ids],
    )


def _tally(messages: Sequence[Message]) -> str:
    kinds = Counter(_TALLY.get(message.kind, "other") for message in messages)
    return ", ".join(f"{number:,} {kind}" for kind, number in kinds.items())
