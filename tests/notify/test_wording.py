"""What the messages say."""

from contextlib import suppress
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eventbus import Event
from eventbus.errors import UserError
from eventbus.event import BUS_EVENTS, CLIENT_EVENTS
from eventbus_sinks.notify import NotifyOptions, template
from eventbus_sinks.notify.alerts import Alert, judge
from eventbus_sinks.notify.message import TEXT_BYTES, fit
from eventbus_sinks.notify.wording import word
from tests.notify.rig import load
from tests.sandbox import captured_payload

NOW = datetime(2027, 1, 4, tzinfo=UTC)


def message_for(type, data, project="/home/dev/shop", session_id="s1", **options):
    event = Event(
        id="e1", type=type, time=NOW, host="box", session_id=session_id, project=project, data=data
    )
    alert = judge(event, NotifyOptions(**options), [type])
    return word(alert, NotifyOptions(**options), NOW) if isinstance(alert, Alert) else None


async def test_finished_says_what_was_done_where_and_how_to_go_on(chat, receiver, tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / ".git/HEAD").write_text("ref: refs/heads/totals\n")
    rig = await chat()
    rig.prompt()
    for name in "abcde":
        rig.hook(
            "PostToolUse", tool_name="Edit", tool_input={"file_path": f"/home/dev/shop/{name}"}
        )
    rig.hook("TaskCreated", task_id="1", task_subject="Fix the test")
    await rig.wait(200)
    rig.hook("Stop", last_assistant_message="I added total().", cwd=str(tmp_path))
    host = rig.waiting[-1].host
    await rig.wait(10)

    (message,) = receiver.accepted
    assert message["title"] == "shop: Claude finished in 3m 20s"
    assert message["text"].splitlines() == [
        "I added total().",
        "Request: Add a total to the cart",
        "Files changed: a, b, c and 2 more",
        "Tasks left open: Fix the test",
        f"shop · totals · {host}",
        "cd /home/dev/shop && claude --resume s1",
    ]


async def test_a_late_message_says_how_late_it_is(chat, receiver):
    rig = await chat()
    rig.skip(-7200)
    rig.call("PermissionRequest")
    await rig.wait(7200)
    assert receiver.accepted[0]["origin"].endswith(" · 2h ago")


@pytest.mark.parametrize(
    ("type", "data", "title", "detail"),
    [
        ("FilesDeleted", {"paths": ["/home/dev/shop/a", "/b"]}, "Claude deleted 2 paths", "a\n/b"),
        (
            "JobFinished",
            {"job": "lint", "ok": False, "exit_code": 1, "command": ["ruff", "a b"]},
            "Job lint failed",
            "ruff 'a b'\nExit code: 1",
        ),
        ("JobFinished", {"job": "ci", "timed_out": True, "seconds": 60}, "Job ci timed out", "1m"),
        ("JobFinished", {"job": "ci", "ok": True, "exit_code": 0}, "Job ci passed", "code: 0"),
        (
            "RuleDecided",
            {"action": "deny", "tool_name": "Edit", "reason": "By hand."},
            "A rule blocked Edit",
            "By hand.",
        ),
        ("TempCleared", {"bytes": 2500}, "Cleared 2.5 KB of temporary files", "shop · box"),
        ("PreCompact", {"trigger": "auto"}, "PreCompact", "auto"),
        ("PostToolUse", captured_payload("PostToolUse-Edit"), "PostToolUse Edit", "cart.py"),
        ("Elicitation", captured_payload("Elicitation"), "deploy needs your input", "environment?"),
        (
            "PermissionRequest",
            {"tool_name": "mcp__db__drop", "tool_input": {"table": "users"}},
            "Claude needs permission to use mcp__db__drop",
            '{"table":"users"}',
        ),
        (
            "PermissionRequest",
            {"tool_name": "ExitPlanMode", "tool_input": {"plan": "1. Think"}},
            "Claude has a plan for you to approve",
            "1. Think",
        ),
    ],
)
def test_the_default_wording(type, data, title, detail):
    message = message_for(type, data)
    assert message.title == f"shop: {title}"
    assert detail in message.body


@pytest.mark.parametrize(
    ("project", "session_id", "resume"),
    [
        ("/a b/$(x)", "s1", "cd '/a b/$(x)' && claude --resume s1"),
        ("/" + "x" * 400, "s1", "claude --resume s1"),
        ("/a\nb", "s1", "claude --resume s1"),
        ("/a", "s1; rm x", ""),
        ("/a", "--help", ""),
    ],
)
def test_the_resume_command_is_safe_to_paste(project, session_id, resume):
    assert message_for("Stop", {}, project, session_id).resume == resume


def test_a_template_replaces_the_text_and_values_are_not_read_again():
    data = {"tool_name": "Bash", "tool_input": {"command": "echo {host}"}, "list": [1, {"a": 2}]}
    message = message_for(
        "PermissionRequest",
        data,
        title="{{{project}}} {event}",
        template="{tool}: {subject} {data.list.1.a}{data.absent.x}{data.tool_name.__class__}",
    )
    assert (message.title, message.text) == ("{shop} PermissionRequest", "Bash: echo {host} 2")
    assert message.code == ""


@pytest.mark.parametrize(
    ("toml", "complaint"),
    [
        ('template = "{projct}"', "did you mean 'project'"),
        ('template = "{project.__class__}"', "unknown placeholder"),
        ('template = "{project!r}"', "unknown placeholder"),
        ('title = "{project"', "a lone {"),
        ('quiet_hours = "10pm-7am"', "expected hours such as"),
        ('quiet_hours = "22:00-25:00"', "hour must be in"),
        ('quiet_hours = "22:00-07:00 Mars/Base"', "unknown time zone"),
        ("hold = -1", "hold"),
        ('hold = "9999w"', "hold"),
        ('min_severity = "loud"', "'warning'"),
    ],
)
def test_a_bad_option_is_named(toml, complaint):
    with pytest.raises(UserError, match=complaint):
        load(f'type = "desktop"\n{toml}')


@given(st.lists(st.sampled_from(["{", "}", "data", ".", "0", "-", "text", "é", "²"])).map("".join))
def test_a_template_that_passes_the_check_can_be_filled(text):
    with suppress(ValueError):
        template.check(text)
        text = f"ok {text}"
    if text.startswith("ok "):
        message = message_for("Stop", {"0": [[]], "text": "x"}, template=text)
        assert message.text.startswith("ok")


@given(st.text(st.characters(exclude_categories=())), st.integers(4, 50))
def test_fitted_text_is_printable_and_within_its_limit(text, limit):
    fitted = fit(text, limit)
    assert len(fitted.encode()) <= limit
    assert not set(fitted) & set("\0\x1b\r\u202e")


KEYS = """tool_name tool_input questions command paths job ok seconds exit_code action bytes message
    notification_type mid_turn outcome error title last_assistant_message""".split()  # noqa: SIM905
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e300, 1e300) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=4,
)


@given(st.dictionaries(st.sampled_from(KEYS), JSON, min_size=3))
def test_a_payload_of_any_shape_gets_a_bounded_message(data):
    for type in sorted(CLIENT_EVENTS | BUS_EVENTS):
        if message := message_for(type, data):
            assert message.title.startswith("shop:")
            assert len(message.text.encode()) <= TEXT_BYTES
