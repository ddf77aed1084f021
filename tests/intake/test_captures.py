"""Recorded sessions. What is expected is read from each stream, without the fold."""

import json
from collections import Counter

import pytest

from eventbus.event import LIFECYCLE
from tests.sandbox import CAPTURES, captured_session, read_json_lines

STREAMS = sorted(p.stem for p in (CAPTURES / "sessions").iterdir() if "transcript" not in p.name)
NOT_REGISTERED = ("PreToolUse", "PostToolBatch", "MessageDisplay", "TaskCreated", "TaskCompleted")
ENDINGS = {"Stop": "done", "Interrupt": "interrupted", "SessionEnd": "interrupted"}


def of_type(rows, *types):
    return [row for row in rows if row["hook_event_name"] in types]


def expected_requests(rows):
    found = []
    for index, row in enumerate(rows):
        if row["hook_event_name"] == "UserPromptSubmit" and not row["prompt"].startswith("<"):
            ends = of_type(rows[index:], *ENDINGS)
            found.append(
                (row["prompt"], ENDINGS[ends[0]["hook_event_name"]] if ends else "working")
            )
    return found


def expected_tasks(rows):
    """The client's own last listing."""
    tasks = []
    for row in of_type(rows, "PostToolUse"):
        if row["tool_name"] == "TaskList":
            tasks = [(task["subject"], task["status"]) for task in row["tool_response"]["tasks"]]
        elif row["tool_name"] == "TodoWrite":
            tasks = [(todo["content"], todo["status"]) for todo in row["tool_response"]["newTodos"]]
    return tasks


@pytest.mark.parametrize("left_out", [(), NOT_REGISTERED], ids=["all hooks", "usual hooks"])
@pytest.mark.parametrize("name", STREAMS)
async def test_summary_agrees_with_the_stream(rig, name, left_out):
    stream = [row for row in captured_session(name) if row["hook_event_name"] not in left_out]
    for row in stream:
        if row.get("tool_name") != "TaskList":  # it is the answer key
            rig.put(row, CLAUDE_PROJECT_DIR="/home/dev/shop", CLAUDE_CODE_SESSION_ATTENDED=1)
    events = await rig.drain()

    told = [row for row in stream if row.get("tool_name") != "TaskList"]
    assert [e.type for e in events if e.type != "TurnAbandoned"] == [
        row["hook_event_name"] for row in told
    ]
    assert all(event.session for event in events if event.type in LIFECYCLE)
    for session_id in {row["session_id"] for row in stream}:
        rows = [row for row in told if row["session_id"] == session_id]
        session = await rig.queue.session(session_id)
        calls = of_type(rows, "PostToolUse", "PostToolUseFailure")
        stops, last = of_type(rows, "Stop"), rows[-1]

        assert [(one.text, one.outcome) for one in session.requests] == expected_requests(rows)
        assert [(task.subject, task.status) for task in session.tasks] == expected_tasks(stream)
        assert session.state == ("ended" if last["hook_event_name"] == "SessionEnd" else "working")
        assert session.end_reason == last.get("reason")
        assert session.last_reply == (stops[-1]["last_assistant_message"] if stops else None)
        assert set(session.files) == {
            row["tool_input"]["file_path"] for row in calls if row["tool_name"] in ("Write", "Edit")
        }
        assert [(call.subject, call.failed) for call in session.commands] == [
            (row["tool_input"]["command"], "error" in row)
            for row in calls
            if row["tool_name"] == "Bash"
        ]
        assert [call.output for call in session.failures] == [
            row["error"] for row in calls if "error" in row
        ]
        assert [(one.id, one.result) for one in session.subagents] == [
            (row["agent_id"], row["last_assistant_message"])
            for row in of_type(rows, "SubagentStop")
            if row["agent_type"]
        ]
        counts = session.counts
        assert (counts.prompts, counts.tool_calls) == (len(session.requests), len(calls))
        assert counts.compactions == len(of_type(rows, "PreCompact"))
        assert counts.notifications == Counter(
            row["notification_type"] for row in of_type(rows, "Notification")
        )
        assert (session.project, session.cwd) == ("/home/dev/shop", last["cwd"])
        assert (session.pending, session.start_seen, session.attended) == (None, True, True)


def test_dialogs_of_the_interactive_session(story):
    for row in captured_session("interactive"):
        story.tell(row)
    changes = [event for event in story.events if event.session]
    waits = [
        (one.session.pending.subject, one.session.pending.choices, then.type, then.session.state)
        for one, then in zip(changes, changes[1:], strict=False)  # noqa: RUF007
        if one.session.state == "waiting" and then.session.state != "waiting"
    ]
    assert waits == [
        ("mkdir build && touch build/x", [], "PostToolUse", "working"),
        ("rm -r build", [], "Interrupt", "interrupted"),
        ("Which database?", ["SQLite", "Redis"], "PostToolUse", "working"),
    ]
    assert "FilesDeleted" not in story.types


def test_background_work_stretches_one_request(story):
    for row in captured_session("background"):
        story.tell(row)
    stops = [event.session for event in story.events if event.type == "Stop"]
    assert [len(session.background) for session in stops] == [2, 1, 0]
    assert [session.finished for session in stops] == [False, False, True]
    assert len({session.request.id for session in stops}) == 1


@pytest.mark.parametrize("path", sorted((CAPTURES / "payloads").iterdir()), ids=lambda p: p.stem)
def test_every_payload_keeps_its_fields(story, path):
    given = json.loads(path.read_bytes())
    (event,) = story.tell(path.read_bytes())
    assert (event.type, event.session_id) == (given.pop("hook_event_name"), given.pop("session_id"))
    assert given.keys() <= event.data.keys()


def test_older_field_names(story):
    rows = read_json_lines(CAPTURES / "older-field-names.jsonl")
    for row in rows:
        story.tell(row)
    events = {event.type: event for event in story.events}
    assert story.types == [*(row["event"] for row in rows[:-2]), "Interrupt", "SessionEnd"]
    assert events["PostToolUse"].data["tool_response"] == rows[3]["tool_result"]
    assert events["PermissionRequest"].session.pending.subject == "make publish"
    assert events["PermissionRequest"].tool == "Bash"
    session = events["SessionEnd"].session
    assert (session.project, session.files) == ("/home/dev/blog", ["/home/dev/blog/feed.py"])
    assert (session.request.text, session.request.outcome) == (rows[1]["prompt"], "interrupted")
    assert [(s.id, s.type, s.result) for s in session.subagents] == [
        ("sub_1", "Explore", "3 callers")
    ]
