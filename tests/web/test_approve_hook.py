import json
import os
import signal
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from eventbus.approvals import apply_settings, channel
from eventbus.errors import UserError
from eventbus.hook.approve import MAX_SHOWN
from eventbus.registration.command import hook_command
from eventbus.settings.web import ApprovalSettings
from tests.sandbox import Sandbox, captured_payload
from tests.web.serving import Asking, permission_request

pytestmark = pytest.mark.usefixtures("approvals_on")

REQUEST = captured_payload("PermissionRequest-Bash")


def recorded(bus):
    files = sorted(bus.home.inbox.iterdir())
    return [json.loads(file.read_bytes().rpartition(b"\0")[2]) for file in files]


def run_hook(bus, stdin, **env):
    command = hook_command(bus.home, "approve")
    done = subprocess.run(command, input=stdin, env=bus.env | env, capture_output=True, timeout=20)
    return done.returncode, done.stdout, done.stderr


def test_an_answer_reaches_its_own_hook_only_and_is_recorded(bus):
    first, twin = Asking(bus, REQUEST), Asking(bus, REQUEST)
    assert channel.read(bus.home, first.id).tool_input == REQUEST["tool_input"]

    channel.answer(bus.home, first.id, "allow", origin="web")
    assert first.decision() == {"behavior": "allow"}
    assert channel.waiting_ids(bus.home) == {twin.id}

    reason = 'Use "make"\nnot this 🙂'
    channel.answer(bus.home, twin.id, "deny", origin="cli", reason=reason)
    assert twin.decision() == {"behavior": "deny", "message": reason}

    allowed, denied = recorded(bus)
    assert (allowed["action"], allowed["origin"], allowed["reason"]) == ("allow", "web", None)
    assert (denied["action"], denied["origin"], denied["reason"]) == ("deny", "cli", reason)
    for key in ("session_id", "tool_name", "tool_input"):
        assert allowed[key] == REQUEST[key]


def test_of_many_answers_at_once_exactly_one_counts(bus):
    asking = Asking(bus, REQUEST)

    def try_answer(action):
        try:
            channel.answer(bus.home, asking.id, action, origin="cli")
        except channel.Gone:
            return None
        return action

    with ThreadPoolExecutor(8) as pool:
        taken = list(filter(None, pool.map(try_answer, ["allow", "deny"] * 4)))

    assert taken == [asking.decision()["behavior"]] == [one["action"] for one in recorded(bus)]


def test_a_waiting_request_is_in_no_file_and_its_fifo_is_private(bus):
    asking = Asking(bus, permission_request(command="deploy --password hunter2hunter2"))
    assert "hunter2" in channel.read(bus.home, asking.id).tool_input["command"]

    assert not any(b"hunter2" in one.read_bytes() for one in bus.root.rglob("*") if one.is_file())
    fifo = bus.home.root / "approvals" / asking.id
    assert [stat.S_IMODE(path.stat().st_mode) for path in (fifo, fifo.parent)] == [0o600, 0o700]


@pytest.mark.parametrize("way", ["timeout", "turned off", "escape", "withdrawn"])
def test_every_other_way_out_decides_nothing(bus, way):
    asking = Asking(bus, REQUEST)
    match way:
        case "timeout":
            apply_settings(bus.home, ApprovalSettings(enabled=True, wait=0.1))
        case "turned off":
            apply_settings(bus.home, ApprovalSettings())
        case "escape":
            asking.process.terminate()
        case "withdrawn":
            channel.withdraw(bus.home, asking.id)

    assert asking.decision() is None
    assert not (bus.home.root / "approvals" / asking.id).exists()
    with pytest.raises(channel.Gone):
        channel.answer(bus.home, asking.id, "allow", origin="cli")
    assert recorded(bus) == []


def test_a_killed_hook_leaves_nothing_to_answer(bus):
    asking = Asking(bus, REQUEST)
    asking.process.kill()
    asking.process.wait()

    assert channel.waiting_ids(bus.home) == set()
    assert os.listdir(bus.home.root / "approvals") == ["enabled.json"]


def test_a_yes_in_the_terminal_ends_the_wait_even_if_an_answer_is_on_its_way(bus):
    status = bus.claude_config / "sessions/4242.json"
    status.parent.mkdir()
    status.write_text('{"status": "waiting", "statusUpdatedAt": 1}')
    asking = Asking(bus, REQUEST, env={"CLAUDE_PID": "4242"})
    channel.read(bus.home, asking.id)

    status.write_text('{"status": "waiting", "statusUpdatedAt": 2}')  # the next dialog

    with pytest.raises(channel.Gone):
        channel.answer(bus.home, asking.id, "deny", origin="web")
    assert asking.decision() is None


def test_an_answer_that_was_reported_as_failed_is_not_taken_later(bus, monkeypatch):
    asking = Asking(bus, REQUEST)
    asking.process.send_signal(signal.SIGSTOP)
    os.waitpid(asking.process.pid, os.WUNTRACED)
    with monkeypatch.context() as patch:
        patch.setattr(channel, "REPLY_SECONDS", 0.05)
        with pytest.raises(UserError, match="does not respond"):
            channel.answer(bus.home, asking.id, "allow", origin="cli")
    asking.process.send_signal(signal.SIGCONT)

    channel.answer(bus.home, asking.id, "deny", origin="cli")
    assert asking.decision() == {"behavior": "deny", "message": "The user denied this request."}


def test_a_request_too_large_to_show_can_only_be_denied(bus):
    large = Asking(bus, permission_request("Write", content="x" * (MAX_SHOWN - 1000)))
    assert len(channel.read(bus.home, large.id).tool_input["content"]) == MAX_SHOWN - 1000

    huge = Asking(bus, permission_request("Write", content="x" * MAX_SHOWN * 10))
    assert channel.read(bus.home, huge.id).tool_input is None
    with pytest.raises(UserError, match="too large"):
        channel.answer(bus.home, huge.id, "allow", origin="cli")
    channel.answer(bus.home, huge.id, "deny", origin="cli")
    assert huge.decision()["behavior"] == "deny"


def test_garbled_messages_and_a_long_reason_leave_the_request_open(bus):
    asking = Asking(bus, REQUEST)
    (bus.home.root / "approvals" / asking.id).write_bytes(b'allow\n\xff\n{"verb":"allow"}\n[]\n')
    with pytest.raises(UserError, match="500 characters"):
        channel.answer(bus.home, asking.id, "deny", origin="cli", reason="x" * 501)

    channel.answer(bus.home, asking.id, "deny", origin="cli", reason="🙂" * 500)
    assert asking.decision()["message"] == "🙂" * 500


@pytest.mark.parametrize("request_id", ["", "enabled.json", "../wake", "0123abcd"])
def test_an_id_that_is_no_request_is_refused(bus, request_id):
    with pytest.raises(channel.Gone):
        channel.answer(bus.home, request_id, "allow", origin="cli")


@pytest.mark.parametrize(
    "stdin",
    [
        b"",
        b"not json",
        b'{"a":' * 100_000,
        json.dumps(REQUEST | {"tool_input": "ls"}).encode(),
        json.dumps(REQUEST | {"hook_event_name": "PreToolUse"}).encode(),
        json.dumps(captured_payload("PermissionRequest-AskUserQuestion")).encode(),
    ],
    ids=["empty", "garbage", "deep", "odd input", "other event", "question"],
)
def test_what_it_cannot_answer_is_left_to_the_terminal_at_once(bus, stdin):
    assert run_hook(bus, stdin) == (0, b"", b"")


def test_it_does_not_wait_when_disabled_or_off(bus):
    stdin = json.dumps(REQUEST).encode()
    assert run_hook(bus, stdin, EVENTBUS_DISABLE="1") == (0, b"", b"")
    apply_settings(bus.home, ApprovalSettings())
    assert run_hook(bus, stdin) == (0, b"", b"")


@pytest.mark.parametrize(("agent", "flag"), [("a1", "1"), (None, "0")], ids=["subagent", "print"])
def test_a_session_with_no_dialog_is_held_up_only_while_a_page_is_open(bus, agent, flag):
    request, attended = REQUEST | {"agent_id": agent}, {"CLAUDE_CODE_SESSION_ATTENDED": flag}
    with channel.watching(bus.home):
        asking = Asking(bus, request, env=attended)
        assert channel.read(bus.home, asking.id).agent_id == agent

    assert asking.decision() is None
    assert run_hook(bus, json.dumps(request).encode(), **attended) == (0, b"", b"")


def test_it_works_in_a_long_and_odd_state_path(tmp_path):
    bus = Sandbox(tmp_path / "other", state_name="é '" + "long" * 50)
    try:
        apply_settings(bus.home, ApprovalSettings(enabled=True))
        asking = Asking(bus, REQUEST)
        assert channel.read(bus.home, asking.id).tool_name == "Bash"
    finally:
        bus.close()
