from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eventbus import Event, Session
from eventbus.privacy.outbound import metadata_only, without_heredocs, without_output
from eventbus.session import Background, Call, Pending, Request, Subagent, Task
from tests.privacy.test_scrub import keys, scrub, values
from tests.sandbox import captured_payload

NOW = datetime(2027, 1, 2, tzinfo=UTC)
HEREDOC = "cat > TEXT <<'EOF'\nOUTPUT\nEOF"
SESSION = Session(
    id="s1",
    started_at=NOW,
    updated_at=NOW,
    requests=[Request("p1", "TEXT", NOW)],
    pending=Pending("Bash", HEREDOC, NOW, ["TEXT"]),
    last_reply="TEXT",
    error="TEXT",
    tasks=[Task("1", "TEXT")],
    commands=[Call("Bash", HEREDOC, output="OUTPUT")],
    failures=[Call("Bash", "TEXT", True, "OUTPUT")],
    subagents=[Subagent("a1", "Explore", result="TEXT")],
    background=[Background("b1", "shell", HEREDOC)],
)


def event(type, data, session=None):
    return Event(id="e1", type=type, time=NOW, host="h", data=data, session=session)


@pytest.mark.parametrize(
    ("type", "data"),
    [
        ("PostToolUse", {"tool_input": {"command": HEREDOC}, "tool_response": "OUTPUT"}),
        ("PreToolUse", {"tool_input": {"file_path": "a", "content": "OUTPUT"}}),
        ("PostToolUseFailure", {"error": "Exit code 1\nOUTPUT"}),
        ("PostToolUseFailure", {"error": "OUTPUT"}),
        ("PostToolBatch", {"tool_calls": [{"tool_input": {"new_string": "OUTPUT"}}]}),
        ("PostToolBatch", {"tool_calls": [{"tool_response": "OUTPUT"}]}),
        (
            "PermissionRequest",
            {"tool_input": {"command": HEREDOC}, "permission_suggestions": [HEREDOC]},
        ),
        ("PostCompact", {"compact_summary": "OUTPUT"}),
        ("SubagentStop", {"agent_type": "", "last_assistant_message": "OUTPUT"}),
        ("Stop", {"last_assistant_message": "TEXT", "background_tasks": [{"command": HEREDOC}]}),
        ("UserPromptSubmit", {"prompt": "<task-notification>TEXT<result>OUTPUT</result>"}),
        ("JobFinished", {"command": ["TEXT"], "output": "OUTPUT"}),
        ("RuleDecided", {"reason": "TEXT", "tool_input": {"command": HEREDOC}}),
    ],
)
def test_each_view_drops_its_part_and_leaves_the_event_alone(type, data):
    full = event(type, data, SESSION)
    before = full.to_json()
    thin = without_output(full).to_json()
    assert b"OUTPUT" not in thin
    assert b"TEXT" in thin
    bare = metadata_only(full).to_json()
    assert b"OUTPUT" not in bare
    assert b"TEXT" not in bare
    assert full.to_json() == before


def test_what_happened_is_still_told():
    failure = event("PostToolUseFailure", captured_payload("PostToolUseFailure-Bash"))
    assert without_output(failure).data == failure.data | {"error": "Exit code 1"}
    edit = metadata_only(event("PostToolUse", captured_payload("PostToolUse-Edit")))
    assert (edit.tool, edit.path, edit.get("duration_ms")) == ("Edit", "/home/dev/shop/cart.py", 2)
    limited = event("StopFailure", captured_payload("StopFailure-rate_limit"))
    assert metadata_only(limited).get("error") == "rate_limit"


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("cat <<EOF >a\nx\n EOF\ny\nEOF\nls", "cat <<EOF >a\n…\nEOF\nls"),
        ('cat <<-"E F"\n\tx\n\tE F\nls', 'cat <<-"E F"\n…\n\tE F\nls'),
        ("paste <<A <<\\B\nx\nA\ny\nB", "paste <<A <<\\B\n…\nA\n…\nB"),
        ("cat <<EOF\r\nx\r\nEOF\r\nls", "cat <<EOF\r\n…\nEOF\r\nls"),
        ("cat <<EOF\nx\ny", "cat <<EOF\n…"),
        ("cat <<<word\necho $((1 << 2))\nls", "cat <<<word\necho $((1 << 2))\nls"),
    ],
)
def test_heredoc_bodies(command, expected):
    assert without_heredocs(command) == expected
    assert without_heredocs(expected) == expected


def test_a_heredoc_whose_start_was_cut_away():
    command = "true\n" * 200 + "cat <<EOF\n" + "OUTPUT\n" * 200 + "EOF"
    stored = scrub({"tool_input": {"command": command}}, max_text=256)
    assert "OUTPUT" in stored["tool_input"]["command"]
    assert b"OUTPUT" not in without_output(event("PreToolUse", stored)).to_json()


@given(st.dictionaries(keys | st.just("background_tasks"), values, max_size=6))
def test_any_shape_is_taken_and_left_unchanged(data):
    before = repr(data)
    for view in (without_output, metadata_only):
        assert "tool_response" not in view(event("PostToolUseFailure", data)).data
    assert repr(data) == before
