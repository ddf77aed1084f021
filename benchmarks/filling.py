"""Seeded, realistic events in any number: in the inbox, or already in the queue."""

import asyncio
import json
import random
from collections.abc import Iterator
from itertools import islice

import msgspec

from eventbus import Event, client
from eventbus.home import Home
from eventbus.hook.shim import new_id
from eventbus.intake import Intake
from eventbus.privacy.redact import Redactor
from eventbus.privacy.scrub import Scrubber
from eventbus.queue.query import Query
from eventbus.queue.sqlite import SqliteQueue
from tests.sandbox import captured_payload

PAYLOAD_BYTES = 1500
SESSIONS_AT_ONCE = 4
TURNS, CALLS = 5, 12

_WORDS = """the cart total is now rounded per line and not at the end so that invoice rows add up
    src/cart.py tests/test_cart.py def return assert import self items price 42 0.19 in 0.31s
    collected running changed files warning build module value request""".split()  # noqa: SIM905
# One text in four has words that make redaction look closely, and one in fifty a secret.
_SUSPICIOUS = ("12 passed", "see https://example.com/docs", "token count: 512")
_SECRET = "export GITHUB_TOKEN=ghp_" + "a1B2c3D4e5" * 4
_GAP = "<text>"
_TEMPLATES = {
    name: captured_payload(name) | fields
    for name, fields in {
        "SessionStart-startup": {},
        "UserPromptSubmit": {"prompt": _GAP},
        "PostToolUse-Bash": {"tool_response": {"stdout": _GAP, "stderr": "", "interrupted": False}},
        "PostToolUse-Read": {"tool_response": {"type": "text", "file": {"content": _GAP}}},
        "PostToolUse-Edit": {"tool_response": {"originalFile": _GAP, "userModified": False}},
        "PostToolUseFailure-Bash": {"error": f"Exit code 1\n{_GAP}"},
        "Stop": {"last_assistant_message": _GAP},
        "SessionEnd-other": {},
    }.items()
}
_CALLS = (
    *["PostToolUse-Bash", "PostToolUse-Read", "PostToolUse-Edit"] * 3,
    "PostToolUseFailure-Bash",
)


def payloads(seed: int = 1) -> Iterator[bytes]:
    """Interleaved sessions without end: prompts, tool calls and stops of about 1.5 KB each."""
    chance = random.Random(seed)
    while True:
        ids = [f"{chance.getrandbits(128):032x}" for _ in range(SESSIONS_AT_ONCE)]
        for together in zip(*(_session(one, chance) for one in ids), strict=True):
            yield from together


def fill_inbox(home: Home, events: int, seed: int = 1) -> None:
    """No daemon is woken."""
    for payload in islice(payloads(seed), events):
        client.submit(home, payload, origin="hook")


def fill(home: Home, events: int) -> None:
    """A queue with this many events: a thousand that went through intake, and copies of them."""
    fill_inbox(home, min(events, 1000))
    asyncio.run(_take_and_copy(home, events))


async def _take_and_copy(home: Home, events: int) -> None:
    async with SqliteQueue.open(home.database) as queue:
        intake = Intake(home, queue, Scrubber(Redactor()))
        while await intake.take_batch():
            pass
        originals = [event async for event in queue.scan(Query())]
        for copy in range(1, events // len(originals)):
            await queue.append(
                [_copied(event, f"{copy:05d}-{event.session_id}") for event in originals]
            )


def _copied(event: Event, session_id: str) -> Event:
    session = event.session and msgspec.structs.replace(event.session, id=session_id)
    return msgspec.structs.replace(event, id=new_id(), session_id=session_id, session=session)


def _session(session_id: str, chance: random.Random) -> Iterator[bytes]:
    def payload(name: str, **fields: str) -> bytes:
        body = json.dumps(_TEMPLATES[name] | fields | {"session_id": session_id})
        return body.replace(_GAP, _text(PAYLOAD_BYTES - len(body), chance)).encode()

    yield payload("SessionStart-startup")
    for turn in range(TURNS):
        prompt_id = f"{session_id}-{turn}"
        yield payload("UserPromptSubmit", prompt_id=prompt_id)
        for call in range(CALLS):
            call_id = f"{prompt_id}-{call}"
            yield payload(chance.choice(_CALLS), prompt_id=prompt_id, tool_use_id=call_id)
        yield payload("Stop", prompt_id=prompt_id)
    yield payload("SessionEnd-other")


def _text(length: int, chance: random.Random) -> str:
    luck = chance.random()
    start = _SECRET if luck < 0.02 else chance.choice(_SUSPICIOUS) if luck < 0.27 else ""
    return " ".join([start, *chance.choices(_WORDS, k=length // 5)])[:length]
