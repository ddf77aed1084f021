import json
import signal
import sys
from contextlib import suppress

import httpx
import pytest

from eventbus.client import wake
from eventbus.errors import UserError
from eventbus.settings import parse_settings
from tests.sandbox import eventually, payload
from tests.web.serving import Asking, Ui, permission_request

TOKEN = "page+token/0123456789"


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def test_ui_opens_its_link_signals_an_event_and_ends_cleanly(bus):
    opener = bus.bin / "opener"
    opener.write_text(f'#!/bin/sh\necho "$1" > {bus.root}/opened\n')
    opener.chmod(0o700)
    ui = Ui(bus, env={"BROWSER": str(opener)}, open_browser=True)
    opened = bus.root / "opened"
    assert eventually(lambda: opened.exists() and opened.read_text()) == f"{ui.link}\n"
    assert ui.url.startswith("http://127.0.0.1:")

    port = httpx.URL(ui.url).port
    assert f"Port {port} is in use" in bus.run("ui", "--port", port, status=1).stderr

    web = httpx.Client(base_url=ui.url, headers=bearer(ui.token), timeout=20)
    with web, web.stream("GET", "api/live") as live:
        signals = filter(None, live.iter_lines())
        bus.hook(payload("UserPromptSubmit", prompt="Hello"))
        for _ in signals:
            if web.get("api/sessions").json()["sessions"]:
                break
        ui.process.send_signal(signal.SIGINT)
        list(signals)  # the stream is ended, not cut
    assert (ui.process.wait(20), ui.process.stderr.read()) == (0, "")


def test_ui_moves_on_to_the_new_database_after_a_damaged_one_was_set_aside(bus):
    bus.hook(payload("UserPromptSubmit", "before", prompt="Hello"))
    bus.flush()
    ui = Ui(bus)

    def sessions():
        with suppress(httpx.TransportError):
            answer = httpx.get(f"{ui.url}api/sessions", headers=bearer(ui.token))
            return answer.is_success and [one["id"] for one in answer.json()["sessions"]]

    assert sessions() == ["before"]
    bus.home.damage_mark.touch()
    wake(bus.home, hurry=True)
    eventually(bus.home.damaged.exists)
    bus.hook(payload("UserPromptSubmit", "after", prompt="Hello"))

    eventually(lambda: sessions() == ["after"])
    assert [one["session_id"] for one in bus.json("events")] == ["after"]


def test_a_configured_token_works_and_is_never_printed(bus):
    ui = Ui(bus, env={"EVENTBUS_UI__TOKEN": TOKEN})

    assert httpx.get(f"{ui.url}api/sessions", headers=bearer(TOKEN)).status_code == 200
    assert httpx.get(f"{ui.url}api/sessions?{TOKEN}").status_code == 401
    ui.process.terminate()
    assert "0123456789" not in ui.banner + "".join(ui.process.communicate())


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ('[ui]\ntoken = "short"', "16 to 256"),
        (f'[ui]\ntoken = "{TOKEN}"\nhook_token = "{TOKEN}"', "must differ"),
        ('[ui]\nallowed_hosts = ["https://bus.example"]', "no scheme"),
        ('[approvals]\nwait = "1h"', "590"),
    ],
)
def test_unsafe_or_useless_settings_are_refused(tmp_path, config, message):
    with pytest.raises(UserError, match=message) as refusal:
        parse_settings(config, tmp_path / "config.toml")
    assert TOKEN not in str(refusal.value)


def test_approve_lists_in_full_and_both_commands_answer(bus, approvals_on):
    first = Asking(bus, permission_request(command="echo one\necho \x1b[2Jtwo"))
    second = Asking(bus, permission_request(command="echo three"))

    listing = bus.run("approve").stdout
    assert "│ echo one\n  │ echo ⟨U+001B⟩[2Jtwo\n" in listing
    assert listing.index(first.id) < listing.index(second.id)

    assert "No request" in bus.run("approve", first.id[:4], status=1).stderr
    own_session = {"CLAUDE_CODE_SESSION_ID": "s1"}
    assert "its own" in bus.run("approve", first.id, env=own_session, status=1).stderr

    assert bus.run("approve", first.id).stdout.startswith("Allowed: Bash")
    assert first.decision() == {"behavior": "allow"}
    assert bus.json("deny", second.id, "--reason", "Not that")["id"] == second.id
    assert second.decision() == {"behavior": "deny", "message": "Not that"}


def test_the_config_switches_approvals_and_a_decision_is_a_redacted_event(bus):
    assert "Approvals are off" in bus.run("approve").stdout
    bus.configure("[approvals]\nenabled = true\nwait = 100\n")
    bus.hook(payload("SessionStart"))
    bus.flush()
    request = permission_request(command="mysql --password=hunter2hunter2")
    answered, left = Asking(bus, request), Asking(bus, request)
    bus.run("stop")

    bus.run("approve", answered.id)
    assert answered.decision() == {"behavior": "allow"}
    bus.configure("[approvals]\nenabled = false\n")
    bus.hook(payload("Notification"))
    assert left.decision() is None

    bus.flush()
    (event,) = bus.json("events", "--type", "ApprovalDecided")
    assert (event["session_id"], event["data"]["origin"]) == ("s1", "cli")
    assert "hunter2" not in json.dumps(event)


def test_the_daemon_does_not_import_the_web_stack(bus):
    bus.configure('[approvals]\nenabled = true\n[ui]\nhook_token = "0123456789abcdef"\n')
    command = (sys.executable, "-m", "eventbus", "daemon")
    with (bus.root / "imports").open("w+") as log:
        daemon = bus.spawn(*command, env={"PYTHONPROFILEIMPORTTIME": "1"}, stderr=log)
        eventually((bus.home.root / "approvals/enabled.json").exists)
        bus.hook(payload("Stop"))
        bus.flush()
        bus.run("stop")
        daemon.wait(20)
        log.seek(0)
        imported = {line.rpartition("|")[2].strip() for line in log}

    assert {"eventbus.approvals", "aiosqlite"} <= imported
    assert not {"starlette", "uvicorn", "eventbus.web"} & imported
