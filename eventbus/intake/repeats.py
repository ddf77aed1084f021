"""Knowing the second copy of an event, which a hook that is registered twice sends."""

import zlib

from eventbus.intake.envelope import Envelope, microseconds_of
from eventbus.intake.memo import Memo

_CALL_MICROSECONDS = 5_000_000
_OTHER_MICROSECONDS = 1_000_000
_CALLS_KEPT = 64


def is_repeat(memo: Memo, envelope: Envelope, tool_use_id: object) -> bool:
    """Whether the payload was just seen. If it was not, it is remembered."""
    if envelope.stamp.origin not in ("hook", "http"):
        return False
    now = microseconds_of(envelope.id)
    payload = envelope.payload.rstrip()  # a command hook gets a final newline, an HTTP hook none
    fingerprint = f"{zlib.crc32(payload):x}-{len(payload)}"
    if type(tool_use_id) is not str:
        # Only the latest counts: the same words after something else are a new event.
        previous, at = memo.previous
        if fingerprint == previous and abs(now - at) <= _OTHER_MICROSECONDS:
            return True
        memo.previous = (fingerprint, now)
        return False

    calls = memo.calls
    fingerprint += tool_use_id[-8:]
    if abs(now - calls.get(fingerprint, -2 * _CALL_MICROSECONDS)) <= _CALL_MICROSECONDS:
        return True
    calls[fingerprint] = now
    if len(calls) > _CALLS_KEPT:
        del calls[next(iter(calls))]
    return False
