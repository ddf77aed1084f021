import copy
import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eventbus.privacy.redact import REDACTED, Redactor
from eventbus.privacy.scrub import MAX_DEPTH, MAX_EVENT_BYTES, TRUNCATED, Scrubber
from tests.privacy.samples import GITHUB, MIXED, PRIVATE_KEY
from tests.sandbox import CAPTURES, captured_payload

BODY = "the body of a file"


def scrub(data, type="PostToolUse", **options):
    return Scrubber(Redactor(), **options).scrub(type, copy.deepcopy(data))


def depth_of(value):
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(depth_of, value.values() if isinstance(value, dict) else value), default=0)


def test_captured_payloads_lose_only_file_bodies():
    changed = set()
    for path in (CAPTURES / "payloads").iterdir():
        data = json.loads(path.read_bytes())
        assert scrub(data, data["hook_event_name"], file_contents=True) == data
        if scrub(data, data["hook_event_name"]) != data:
            changed.add(data["tool_name"])
    assert changed == {"Read", "Write", "Edit"}


def test_an_edit_keeps_its_path_and_the_size_of_its_text():
    clean = scrub(captured_payload("PostToolUse-Edit"))
    assert "return" not in json.dumps(clean)
    assert clean["tool_input"]["new_string"] == "[17 bytes omitted]"
    assert clean["tool_response"]["filePath"] == "/home/dev/shop/cart.py"
    assert scrub(clean) == clean


@pytest.mark.parametrize(
    ("tool", "fields"),
    [
        ("Write", {"tool_input": {"file_path": "a", "content": BODY}}),
        ("MultiEdit", {"tool_input": {"edits": [{"old_string": BODY}]}}),
        ("NotebookEdit", {"tool_input": {"new_source": BODY}, "tool_response": {"new": BODY}}),
        ("Read", {"tool_response": {"type": "notebook", "file": {"cells": [{"source": BODY}]}}}),
        ("Read", {"tool_response": {"type": "image", "file": {"base64": BODY}}}),
        ("Read", {"tool_response": f"1\t{BODY}"}),
        ("Grep", {"tool_response": {"mode": "content", "content": BODY}}),
        ("Edit", {"error": f"String to replace not found in file.\nString: {BODY}"}),
        ("Bash", {"tool_response": {"stdout": f"data:image/png;base64,{BODY}"}}),
        ("mcp__fs__write", {"tool_input": {"path": "a", "content": BODY}}),
        ("mcp__git__push", {"tool_input": {"files": [{"path": "a", "content": BODY}, None]}}),
        ("mcp__ide__create", {"tool_input": {"filePath": "a", "contents": BODY}}),
        ("mcp__web__shot", {"tool_response": [{"type": "image", "data": BODY}]}),
        ("mcp__web__shot", {"tool_response": [{"source": {"type": "base64", "data": BODY}}]}),
    ],
)
def test_bodies_become_their_size_unless_asked_for(tool, fields):
    call = {"tool_name": tool, **fields}
    for data in (call, {"tool_calls": [call, None]}):
        text = json.dumps(scrub(data))
        assert BODY not in text
        assert "bytes omitted]" in text
        assert scrub(data, file_contents=True) == data


def test_values_go_by_the_name_of_their_key():
    arguments = {
        "password": "a",
        "credentials": {"blob2": ["abcdefgh"]},
        "env": [{"name": "DB_PASSWORD", "value": "swordfish"}, {"name": "TZ", "value": "UTC"}],
        "argv": ["deploy", "--token", "abcdefgh", "now"],
        "db_password": 123456,
        "max_tokens": 100,
        "token": "$TOKEN",
        GITHUB: True,
    }
    assert scrub({"tool_input": arguments})["tool_input"] == {
        "password": REDACTED,
        "credentials": {"blob2": [REDACTED]},
        "env": [{"name": "DB_PASSWORD", "value": REDACTED}, {"name": "TZ", "value": "UTC"}],
        "argv": ["deploy", "--token", REDACTED, "now"],
        "db_password": REDACTED,
        "max_tokens": 100,
        "token": "$TOKEN",
        REDACTED: True,
    }


def test_a_configured_secret_with_json_escapes_is_found():
    scrubber = Scrubber(Redactor(literals=['o"dd\\öne']))
    assert scrubber.scrub("Stop", {"a": 'x o"dd\\öne'}) == {"a": f"x {REDACTED}"}


def test_own_patterns_spare_the_paths_and_ids_that_the_bus_needs():
    data = {"cwd": "/home/dev", "transcript_path": "/home/dev/t.jsonl", "prompt": "I am dev"}
    clean = Scrubber(Redactor(["dev"])).scrub("UserPromptSubmit", dict(data))
    assert clean == data | {"prompt": f"I am {REDACTED}"}


def test_the_answers_to_a_form_are_never_kept():
    clean = scrub({"action": "accept", "content": {"pin": 1234}}, "ElicitationResult")
    assert clean == {"action": "accept", "content": {"pin": REDACTED}}


@pytest.mark.parametrize("secret", [GITHUB, f"https://ann:{MIXED[:30]}@db", PRIVATE_KEY])
def test_no_piece_of_a_secret_survives_at_either_cut(secret):
    for shift in range(0, 200, 3):
        for text in (
            f"{'.' * shift} {secret} {'.' * 20_000}",
            f"{'.' * 20_000} {secret} {'.' * shift}",
        ):
            clean = scrub({"error": text}, max_text=200)
            assert not any(MIXED[at : at + 3] in clean["error"] for at in range(20))
            assert clean[TRUNCATED]


def test_long_text_keeps_its_start_and_its_end():
    error = scrub({"error": "Exit code 1\n" + "x" * 50_000 + "\n3 failed"})["error"]
    assert error.startswith("Exit code 1\n")
    assert error.endswith("\n3 failed")
    assert "characters cut]" in error
    assert len(error) <= 16384


@pytest.mark.parametrize(
    "make",
    [
        lambda: "x" * 2**26,
        lambda: [0] * 2**21,
        lambda: [[]] * 2**20,
        lambda: ["\0😀" * 8000] * 100,
        lambda: {str(number): "" for number in range(200_000)},
        lambda: {"k" * 2**20: 1},
    ],
)
def test_a_huge_event_is_bounded_and_still_says_what_it_is(make):
    data = {"tool_input": make(), "tool_name": "Odd", "tool_use_id": "t1"}
    clean = Scrubber(Redactor()).scrub("PreToolUse", data)
    assert len(msgspec.json.encode(clean)) < 1.4 * MAX_EVENT_BYTES
    assert (clean["tool_name"], clean["tool_use_id"], clean[TRUNCATED]) == ("Odd", "t1", True)


@pytest.mark.parametrize("levels", [MAX_DEPTH, 100_000])
def test_deep_nesting_is_cut(levels):
    nested = []
    for _ in range(levels - 1):
        nested = [nested]
    clean = Scrubber(Redactor()).scrub("X", {"a": nested})
    assert (depth_of(clean), clean[TRUNCATED]) == (MAX_DEPTH, True)


def test_prompts_can_be_kept_as_hashes():
    def hashed(prompt):
        return scrub({"prompt": prompt}, "UserPromptSubmit", hash_prompts=True)["prompt"]

    assert hashed("abc") == "sha256:ba7816bf8f01cfea"
    assert hashed("<task-notification>\n<summary>").startswith("<task-notification>sha256:")
    expansion = captured_payload("UserPromptExpansion")
    assert "v1" not in json.dumps(scrub(expansion, "UserPromptExpansion", hash_prompts=True))


keys = st.sampled_from(
    """tool_name tool_input tool_response tool_calls content file file_path error name value
    password type data prompt cwd edits""".split()  # noqa: SIM905
)
leaves = st.sampled_from(["Read", "Edit", "image", f"a {GITHUB}", "\ud800", None, True, 1, 1.5])
values = st.recursive(
    leaves | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=4),
    max_leaves=10,
)


@given(
    st.sampled_from(["PostToolUse", "UserPromptSubmit", "ElicitationResult"]),
    st.dictionaries(keys.filter(lambda key: key != "cwd"), values, max_size=6),
    st.booleans(),
)
def test_any_shape_comes_out_as_json_without_the_secret(type, data, flag):
    clean = scrub(data, type, file_contents=flag, hash_prompts=flag)
    assert GITHUB.encode() not in msgspec.json.encode(clean)
