"""When the notifier speaks, and when it keeps quiet."""

import json
import os
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from eventbus import Retry
from eventbus_sinks.notify import memory
from eventbus_sinks.notify.silence import QuietHours, set_mute
from tests.receiver import Answer
from tests.sandbox import captured_session

DEV_SERVER = {"id": "b1", "type": "shell", "status": "running", "description": "npm run dev"}


def kinds(receiver):
    return [message["kind"] for message in receiver.accepted]


def remind(rig):
    rig.hook("Notification", notification_type="permission_prompt", message="Needs permission")


@pytest.mark.parametrize("gap", [0, 1, 20])
@pytest.mark.parametrize("attended", [True, False, None])
@pytest.mark.parametrize("options", ["", "hold = 0\nmin_turn = 0"])
async def test_three_stops_of_one_request_give_one_finished(chat, receiver, gap, attended, options):
    rig = await chat(options)
    rig.attended = attended
    stream = captured_session("background")
    for payload in stream:
        rig.take(payload)
        await rig.wait(gap)
    await rig.wait(3600)

    last_stop = [one for one in stream if one["hook_event_name"] == "Stop"][-1]
    assert kinds(receiver) == ["finished"]
    assert last_stop["last_assistant_message"] in receiver.accepted[0]["text"]


async def test_the_captured_interactive_session_asks_twice(chat, receiver):
    rig = await chat()
    for payload in captured_session("interactive"):
        rig.take(payload)
        name = payload["hook_event_name"]
        await rig.wait({"PermissionRequest": 6.5, "Notification": 5}.get(name, 0.1))
    await rig.wait(3600)

    command, question = receiver.accepted
    assert command["title"] == "shop: Claude needs permission to use Bash"
    assert command["code"] == "mkdir build && touch build/x"
    assert "Which database?\n1. SQLite\n2. Redis" in question["text"]


async def test_a_dev_server_delays_finished_and_is_named(chat, receiver):
    rig = await chat()
    rig.prompt()
    await rig.wait(60)
    rig.hook("Stop", background_tasks=[DEV_SERVER])
    await rig.wait(119)
    assert not receiver.requests
    await rig.wait(2)

    assert receiver.accepted[0]["title"] == "shop: Claude finished in 1m"
    assert receiver.accepted[0]["facts"]["Still running"] == "npm run dev"


async def test_a_subagent_is_waited_for_longer_but_not_for_ever(chat, receiver):
    rig = await chat("min_turn = 0")
    rig.prompt()
    rig.hook("Stop", background_tasks=[DEV_SERVER | {"type": "subagent"}])
    await rig.wait(1700)
    assert not receiver.requests
    await rig.wait(200)
    assert kinds(receiver) == ["finished"]


@pytest.mark.parametrize("hold", [0, 10])
async def test_a_dialog_and_its_reminder_give_one_message_even_across_a_restart(
    chat, receiver, hold
):
    rig = await chat(f"hold = {hold}")
    rig.prompt()
    rig.call("PermissionRequest")
    await rig.wait(6.5)
    await rig.restart()
    remind(rig)
    await rig.wait(60)

    assert [message["code"] for message in receiver.accepted] == ["make deploy"]
    assert rig.fate("Notification") == "merged: another message told of this"


@pytest.mark.parametrize("events", ["", 'events = ["PermissionRequest"]'])
@pytest.mark.parametrize("answer", ["PostToolUse", "Interrupt", "ApprovalDecided"])
async def test_an_answer_within_the_hold_cancels_the_alert(chat, receiver, events, answer):
    rig = await chat(events)
    rig.prompt()
    rig.call("PermissionRequest")
    await rig.wait(9)
    rig.call(answer, action="allow")
    await rig.wait(60)

    assert not receiver.requests
    assert rig.fate("PermissionRequest") == "cancelled: it was answered before the alert went out"


async def test_approving_a_slow_command_is_known_by_the_missing_reminder(chat, receiver):
    rig = await chat()
    rig.prompt()
    rig.call("PermissionRequest", "first")
    remind(rig)
    await rig.wait(20)
    rig.call("PostToolUse", "first")
    rig.call("PermissionRequest", "slow")
    await rig.wait(60)
    assert [message["code"] for message in receiver.accepted] == ["first"]

    remind(rig)  # it was open after all
    await rig.wait(60)
    assert [message["code"] for message in receiver.accepted] == ["first", "slow"]


@pytest.mark.parametrize("reminded", [False, True])
@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, []),
        ({"status": "waiting"}, ["input"]),
        ({"statusUpdatedAt": 1}, ["input"]),  # busy all along: a hook holds the dialog back
        ({"statusUpdatedAt": None}, ["input"]),
        ({"sessionId": "another"}, ["input"]),
    ],
)
async def test_approving_a_slow_command_is_known_by_the_clients_status(
    chat, receiver, tmp_path, reminded, changes, expected
):
    rig = await chat()
    rig.pid = os.getpid()
    rig.hook("SessionStart", transcript_path=str(tmp_path / "projects/shop/s1.jsonl"))
    rig.call("PermissionRequest")
    await rig.wait(7)
    if reminded:
        remind(rig)
    status = {"sessionId": "s1", "status": "busy", "statusUpdatedAt": rig.now.timestamp() * 1000}
    (tmp_path / "sessions").mkdir()
    (tmp_path / f"sessions/{rig.pid}.json").write_text(json.dumps(status | changes))
    await rig.wait(60)
    assert kinds(receiver) == expected


async def test_an_unattended_run_tells_of_its_first_declined_call_only(chat, receiver):
    rig = await chat()
    rig.attended = False
    rig.prompt()
    rig.call("PermissionRequest", "allowed by a hook")
    rig.call("PostToolUse", "allowed by a hook")
    for command in ("first", "second"):
        rig.call("PermissionRequest", command)
        await rig.wait(60)

    (message,) = receiver.accepted
    assert (message["kind"], message["code"]) == ("declined", "first")
    assert not message["needs_input"]


@pytest.mark.parametrize(
    ("toml", "told"), [("", ["declined"]), ('events = "PermissionRequest"', ["input"])]
)
async def test_an_unattended_run_asks_nobody_unless_the_user_says_so(chat, receiver, toml, told):
    rig = await chat(toml)
    rig.attended = False
    rig.call("PermissionRequest")
    await rig.wait(60)
    assert kinds(receiver) == told


async def test_two_agents_that_both_wait_are_both_named(chat, receiver):
    rig = await chat()
    rig.prompt()
    rig.call("PermissionRequest", "one", agent_id="a")
    rig.call("PermissionRequest", "two", agent_id="b")
    await rig.wait(60)

    (message,) = receiver.accepted
    assert {"one", "two"} <= set(message["text"].split())


async def test_ordinary_tool_calls_never_reach_the_sink(chat):
    rig = await chat()
    rig.prompt()
    await rig.wait()
    rig.call("PreToolUse")
    rig.call("PostToolUse")
    assert rig.waiting == []


@pytest.mark.parametrize(("attended", "expected"), [(True, []), (False, ["finished"])])
async def test_a_short_turn_counts_only_if_unattended(chat, receiver, attended, expected):
    rig = await chat()
    rig.attended = attended
    rig.prompt()
    await rig.wait(4)
    rig.hook("Stop")
    await rig.wait(60)
    rig.hook("Notification", notification_type="idle_prompt")
    await rig.wait(60)

    assert kinds(receiver) == expected
    assert rig.fate("Stop") == (
        "filtered: it took 4s, and min_turn is 30s" if attended else "sent: "
    )


@pytest.mark.parametrize("events", ['["Stop", "Notification"]', '["Notification"]', '["*"]'])
async def test_stop_and_idle_prompt_give_one_message_whatever_is_chosen(chat, receiver, events):
    rig = await chat(f"events = {events}")
    rig.prompt()
    await rig.wait(100)
    rig.hook("Stop")
    await rig.wait(60)
    rig.hook("Notification", notification_type="idle_prompt")
    await rig.wait(60)
    assert kinds(receiver).count("finished") == 1


@pytest.mark.parametrize(("attended", "expected"), [(True, []), (False, ["finished"])])
async def test_the_next_prompt_shows_that_the_user_is_there(chat, receiver, attended, expected):
    rig = await chat()
    rig.attended = attended
    rig.prompt()
    await rig.wait(100)
    rig.hook("Stop", last_assistant_message="The first reply")
    await rig.wait(3)
    rig.prompt("Something else")
    await rig.wait(60)

    assert kinds(receiver) == expected
    assert all("The first reply" in message["text"] for message in receiver.accepted)


async def test_a_failure_whose_hook_comes_after_the_end_is_told_once_with_its_cause(chat, receiver):
    rig = await chat()
    rig.attended = False
    rig.prompt()
    rig.hook("SessionEnd", reason="other")
    await rig.wait(0.1)
    rig.hook("StopFailure", error="rate_limit")
    await rig.wait(60)
    assert [m["title"] for m in receiver.accepted] == [
        "shop: Claude stopped on an error (rate_limit)"
    ]


@pytest.mark.parametrize(
    ("type", "data", "expected"),
    [
        ("SessionDied", {"mid_turn": True}, ["failed"]),
        ("SessionDied", {"mid_turn": False}, []),
        ("TurnAbandoned", {"outcome": "failed"}, ["failed"]),
        ("TurnAbandoned", {"outcome": "interrupted"}, []),
        ("Interrupt", {}, []),
        ("Notification", {"notification_type": "brand_new", "message": "Hm"}, ["notice"]),
        ("Notification", {}, ["notice"]),
        ("Notification", {"notification_type": "auth_success"}, []),
        ("Notification", {"notification_type": "permission_prompt"}, ["input"]),
        ("Elicitation", {"message": "Which environment?"}, ["input"]),
        ("JobFinished", {"job": "lint", "ok": False}, ["event"]),
        ("JobFinished", {"job": "lint", "ok": True}, []),
        ("FilesDeleted", {"paths": ["a"]}, []),
    ],
)
async def test_what_speaks_by_default(chat, receiver, type, data, expected):
    rig = await chat()
    rig.prompt()
    rig.hook(type, **data)
    await rig.wait(60)
    assert kinds(receiver) == expected


async def test_a_burst_becomes_one_message(chat, receiver):
    rig = await chat()
    for number in range(5):
        rig.call("PermissionRequest", f"deploy-{number}", f"s{number}")
        await rig.wait(0.5)
    await rig.wait(60)

    (message,) = receiver.accepted
    for number in range(5):
        assert f"deploy-{number}" in message["text"]
        assert f"claude --resume s{number}" in message["text"]


async def test_a_backlog_becomes_one_digest_without_what_was_answered(chat, receiver):
    rig = await chat()
    for number in range(500):
        rig.call("PermissionRequest", f"deploy-{number}", f"s{number}")
    for number in range(100):
        rig.call("PostToolUse", f"deploy-{number}", f"s{number}")
    receiver.script(Answer(503))
    with pytest.raises(Retry):
        await rig.wait(60)
    rig.skip(7200)
    await rig.wait()

    (digest,) = receiver.accepted
    assert digest["title"] == "400 updates from Claude: 400 waiting for you"
    assert "and 390 more" in digest["text"]
    assert len(set(digest["event_ids"])) == 400
    fates = Counter(state for type, state, _ in rig.fates if type == "PermissionRequest")
    assert fates == {"sent": 400, "cancelled": 100}


async def test_severity_and_project_filters_give_their_reasons(chat, receiver):
    for toml, reason in [
        ('min_severity = "error"', "its severity is warning, and min_severity is error"),
        ('projects = ["blog"]', "no match for projects"),
    ]:
        rig = await chat(toml)
        rig.call("PermissionRequest")
        await rig.wait(60)
        assert rig.fate("PermissionRequest") == f"filtered: {reason}"
    assert not receiver.requests


async def test_quiet_hours_delay_until_they_end(chat, receiver):
    rig = await chat('quiet_hours = "22:00-07:00 UTC"')
    rig.now = datetime(2027, 1, 4, 23, tzinfo=UTC)
    rig.call("PermissionRequest")
    await rig.wait(8 * 3600 - 1)
    assert not receiver.requests
    await rig.wait(2)
    assert kinds(receiver) == ["input"]


@pytest.mark.parametrize(
    ("hours", "now", "end"),
    [
        ("22:00-07:00 UTC", "2027-01-04T21:59Z", None),
        ("22:00-07:00 UTC", "2027-01-04T22:00Z", "2027-01-05T07:00Z"),
        ("22:00-07:00 UTC", "2027-01-05T06:59Z", "2027-01-05T07:00Z"),
        ("22:00-07:00 UTC", "2027-01-05T07:00Z", None),
        ("9:00 - 17:00 Asia/Tokyo", "2027-01-04T01:00Z", "2027-01-04T08:00Z"),
        ("9:00 - 17:00 Asia/Tokyo", "2027-01-04T09:00Z", None),
        ("22:00-07:00 Europe/Berlin", "2027-03-27T22:00Z", "2027-03-28T05:00Z"),
        ("22:00-02:30 Europe/Berlin", "2027-10-31T01:10Z", "2027-10-31T01:30Z"),
    ],
)
def test_when_quiet_hours_end(hours, now, end):
    found = QuietHours.parse(hours).over_at(datetime.fromisoformat(now))
    assert found == (end and datetime.fromisoformat(end))


async def test_mute_drops_what_happens_meanwhile(chat, receiver):
    rig = await chat()
    set_mute(rig.sink.bus.folder, rig.now + timedelta(hours=1))
    rig.call("PermissionRequest", "unheard")
    await rig.wait(3601)
    assert rig.fate("PermissionRequest").startswith("filtered: muted until 20")
    rig.call("PermissionRequest", "heard")
    await rig.wait(60)
    assert [message["code"] for message in receiver.accepted] == ["heard"]


async def test_a_clock_that_runs_ahead_does_not_hold_an_alert(chat, receiver):
    rig = await chat()
    rig.skip(3600)
    rig.call("PermissionRequest")
    rig.skip(-3600)
    await rig.wait(10)
    assert kinds(receiver) == ["input"]


async def test_the_memory_is_bounded_and_expires(chat, monkeypatch):
    monkeypatch.setattr(memory, "MAX_SESSIONS", 2)
    rig = await chat("hold = 0")
    for session_id in ["a", "b", *["c"] * 25]:
        rig.call("PermissionRequest", session_id=session_id)
        await rig.wait()
    await rig.sink.maintain()

    stored = await rig.sink.state.items()
    assert set(stored) == {"session:b", "session:c"}
    assert len(stored["session:c"]["keys"]) == memory.MAX_KEYS
    await rig.sink.memory.expire(datetime.now(UTC) + timedelta(days=8))
    assert await rig.sink.state.items() == {}
