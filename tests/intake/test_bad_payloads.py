import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eventbus.event import BUS_EVENTS, CLIENT_EVENTS
from eventbus.hook.shim import MAX_PAYLOAD
from eventbus.intake.envelope import Unreadable
from tests.intake.rig import Story
from tests.sandbox import CAPTURES, payload


def stop_with(value):
    return b'{"hook_event_name":"Stop","x":%s,"session_id":"s1"}' % value


@pytest.mark.parametrize(
    ("value", "expected", "repaired"),
    [
        (rb'"a\ud800b"', "a\ufffdb", ["text"]),
        (b'"a\xffb"', "a\ufffdb", ["text"]),
        (rb'"a\u0000b"', "a\ufffdb", ["text"]),
        (b'"a\0b"', "a\ufffdb", ["text"]),
        (rb'{"\udc00":"\ud83d\ude00"}', {"\ufffd": "😀"}, ["text"]),
        (rb'"\\u0000"', r"\u0000", None),
        ('"a\u2028b"'.encode(), "a\u2028b", None),
        (b"[NaN,-Infinity,1e999,1.5,-7]", ["NaN", "-Infinity", "1e999", 1.5, -7], ["number"]),
        (b"9" * 5000, "9" * 5000, ["number"]),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_odd_values_are_repaired_and_marked(story, value, expected, repaired):
    (event,) = story.tell(stop_with(value))
    assert (event.data["x"], event.data.get("_repaired")) == (expected, repaired)


def test_a_byte_order_mark_changes_nothing(story):
    (event,) = story.tell(b"\xef\xbb\xbf" + stop_with(b"1") + b"\r\n")
    assert event.data == {"x": 1}


@pytest.mark.parametrize("depth", [40, 900, 100_000])
@pytest.mark.parametrize(("opening", "closing"), [(b"[", b"]"), (b'{"}":', b"}")])
def test_deep_nesting_is_cut(story, depth, opening, closing):
    (event,) = story.tell(stop_with(opening * depth + b"1" + closing * depth))
    assert event.session_id == "s1"
    assert event.data.keys() & {"_truncated", "_repaired"}
    assert len(event.to_json()) < 2000


@pytest.mark.parametrize(
    "make",
    [
        lambda: b'"%s"' % (b"a, b " * (MAX_PAYLOAD // 5 - 20)),
        lambda: b"[%s0]" % (b"[]," * 1_100_000),
    ],
    ids=["text", "values"],
)
async def test_a_huge_payload_gives_a_bounded_event(rig, make):
    rig.put(stop_with(make()))
    rig.put(payload("Next"))
    huge, following = await rig.drain()
    assert (huge.session_id, huge.data["_truncated"], following.type) == ("s1", True, "Next")
    assert len(huge.to_json()) < 300_000


@pytest.mark.parametrize(("given_id", "expected"), [(7, "7"), ("", None), (["s1"], None)])
def test_odd_session_ids(story, given_id, expected):
    assert story.tell(payload("Stop", given_id))[0].session_id == expected


def test_overlong_session_ids_stay_apart(story):
    ids = {story.tell(payload("Stop", "s" * 9000 + end))[0].session_id for end in "ab"}
    assert [len(one) for one in ids] == [64, 64]


SAMPLES = [json.loads(path.read_bytes()) for path in sorted((CAPTURES / "payloads").iterdir())]
WORDS = st.sampled_from(["A", "B", "deny", "allow", "UserPromptSubmit", "Bash", "rm x", "", "/"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=3,
)


def spoil(value, rng, junk):
    """A copy in which some parts, at any depth, have another type."""
    if rng.random() < 0.15:
        return rng.choice(junk)
    if isinstance(value, dict):
        return {key: spoil(item, rng, junk) for key, item in value.items()}
    return [spoil(item, rng, junk) for item in value] if isinstance(value, list) else value


@given(st.randoms(use_true_random=True), st.lists(VALUES, min_size=1, max_size=5))
def test_any_order_of_wrongly_typed_events_folds_into_a_valid_summary(rng, junk):
    story = Story()
    types = sorted(CLIENT_EVENTS | BUS_EVENTS)
    for sample in rng.choices(SAMPLES, k=40):
        extra = {"event": "UserPromptSubmit", "action": "deny", "ended_at": "2001-01-01T00:00:00"}
        fields = sample | extra | {"prompt_id": rng.choice("AB")}
        body = {key: spoil(value, rng, junk) for key, value in fields.items()}
        name = rng.choice(types) if rng.random() < 0.3 else sample["hook_event_name"]
        story.tell(body | {"hook_event_name": name, "session_id": "s1"}, after=rng.uniform(-1, 3))
        session = story.session()
        assert (session.state == "waiting") == (session.pending is not None)
        assert min(session.counts.working_seconds, session.counts.waiting_seconds) >= 0
        assert session.in_turn or all(one.outcome != "working" for one in session.requests)


@given(st.sampled_from(SAMPLES), st.integers(0, 600), st.integers(0, 4), st.binary(max_size=6))
def test_damaged_bytes_give_a_valid_event_or_a_reason(sample, at, removed, inserted):
    text = json.dumps(sample).encode()
    with suppress(Unreadable):
        (event,) = Story().tell(text[:at] + inserted + text[at + removed :])
        assert json.loads(event.to_json())["type"] == event.type
