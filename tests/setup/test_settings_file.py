import json
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eventbus.errors import UserError
from eventbus.home import Home
from eventbus.registration.command import Hook, hook_command
from eventbus.registration.settings_file import MAX_BYTES, SettingsFile

PATH = Path("/home/dev/.claude/settings.json")
HOME = Home(Path('/home/dev/it\'s "é" state'), Path("/home/dev/config.toml"))
STOP = Hook("Stop", hook_command(HOME), 10)
TOOL = Hook("PostToolUse", hook_command(HOME), 10, is_async=True)
GATE = Hook("PostToolUse", hook_command(HOME, "gate"), 5, "Edit|Write")
THEIRS = {"type": "command", "command": "say done"}

words = st.text('a"\\{}[],: \né\u2028#', max_size=5)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | words,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=2),
    max_leaves=4,
)
groups = values | st.fixed_dictionaries({"hooks": st.lists(st.just(THEIRS) | values, max_size=2)})
events = st.dictionaries(
    st.sampled_from(["Stop", "PostToolUse", "Other"]),
    st.lists(groups, min_size=1, max_size=2),
    min_size=1,
)
our_hooks = st.lists(st.sampled_from([STOP, TOOL, GATE]), unique_by=id)


@st.composite
def settings_texts(draw):
    pairs = [*draw(st.dictionaries(words, values, min_size=1, max_size=2)).items()]
    if draw(st.booleans()):
        pairs.insert(draw(st.integers(0, 2)), ("hooks", draw(events)))
    text = json.dumps(
        dict(pairs),
        indent=draw(st.sampled_from([None, 0, 2, 4, "\t"])),
        separators=draw(st.sampled_from([(",", ":"), (",", ": "), (" , ", " : ")])),
        ensure_ascii=draw(st.booleans()),
    )
    text = draw(st.sampled_from(["", "\ufeff", "\n"])) + text + draw(st.sampled_from(["", "\n"]))
    return text.replace("\n", draw(st.sampled_from(["\n", "\r\n"])))


@given(settings_texts(), our_hooks, our_hooks)
def test_any_series_of_installs_can_be_undone_to_the_character(text, first, second):
    installed = SettingsFile(PATH, text).with_hooks(first).with_hooks(second)

    assert sorted(installed.hooks, key=repr) == sorted(second, key=repr)
    assert installed.with_hooks(second).text == installed.text
    assert installed.with_hooks([]).text == text
    if "\r\n" in text:
        assert "\n" not in installed.text.replace("\r\n", "")


@given(settings_texts(), st.integers(0, 200), st.integers(0, 3), words)
def test_damaged_text_is_edited_or_refused_with_a_line(text, at, cut, junk):
    try:
        outcome = SettingsFile(PATH, text[:at] + junk + text[at + cut :]).with_hooks([STOP]).hooks
    except UserError as error:
        outcome = str(error).startswith(f"{PATH}, line ")
    assert outcome in ([STOP], True)


@pytest.mark.parametrize("indent", [2, 4, "\t"])
def test_new_entries_are_laid_out_like_the_rest(indent):
    before = {"model": "opus", "hooks": {"Stop": [{"hooks": [THEIRS]}]}}
    text = SettingsFile(PATH, json.dumps(before, indent=indent)).with_hooks([STOP, TOOL]).text
    assert text == json.dumps(json.loads(text), indent=indent, ensure_ascii=False)


def test_a_handler_that_the_user_put_into_our_group_stays():
    group = STOP.as_group()
    group["hooks"].append(THEIRS)
    settings = SettingsFile(PATH, json.dumps({"hooks": {"Stop": [group]}}))
    assert settings.with_hooks([]).values == {"hooks": {"Stop": [{"hooks": [THEIRS]}]}}


def test_doubled_hooks_and_those_of_another_installation_are_replaced():
    old = Hook("Stop", ["/gone/python", *STOP.command[1:]], 10)
    text = json.dumps({"hooks": {"Stop": [hook.as_group() for hook in (old, STOP, STOP)]}})
    assert SettingsFile(PATH, text).with_hooks([STOP]).hooks == [STOP]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{\n  // mine\n  "a": 1}', "line 2: comments are not allowed"),
        (b'{\n  "a": 1,\n}', "line [23]: .*trailing comma"),
        (b'{"a": "NaN",\n"b": NaN}', "line 2: NaN is not allowed"),
        (b'{\n"env": {"KEY": "hunter2}}', "line 2: invalid JSON .Unterminated string"),
        (b"[]", "line 1: expected an object"),
        (b'{\n"hooks": null}', 'line 2: "hooks" must be an object'),
        (b'{"hooks": {\n"Stop": {}}}', 'line 2: "Stop" must be a list'),
        (b'{"hooks": {},\n"hooks": {}}', 'line 2: "hooks" appears twice'),
        (b'{"hooks": {"Stop": [],\n"Stop": []}}', 'line 2: "Stop" appears twice'),
        (b'{\n"a": "caf\xe9"}', "line 2: not UTF-8"),
        ("{}".encode("utf-16"), "line 1: not UTF-8"),
        pytest.param(b"[" * 200_000, "nested too deeply", id="deep"),
        pytest.param(b" " * (MAX_BYTES + 1), "larger than 5.0 MB", id="large"),
    ],
)
def test_invalid_settings_are_refused_with_line_and_cause(tmp_path, content, message):
    (tmp_path / "settings.json").write_bytes(content)
    with pytest.raises(UserError, match=message) as refusal:
        SettingsFile.read(tmp_path / "settings.json")
    assert "hunter2" not in str(refusal.value)


def test_a_pipe_is_refused_without_waiting_on_it(tmp_path):
    os.mkfifo(tmp_path / "settings.json")
    with pytest.raises(UserError, match="is not a file"):
        SettingsFile.read(tmp_path / "settings.json")
