import json

import pytest

from tests.harness.api import Reply, call
from tests.notify import services
from tests.receiver import Receiver
from tests.sandbox import eventually

pytestmark = pytest.mark.client


@pytest.fixture
def slack(bus, claude):
    with Receiver(services.slack_webhook) as receiver:
        bus.run("install", "--slack", receiver.url)
        yield receiver


def test_an_open_permission_dialog_gives_one_message_with_the_command(bus, claude, slack):
    claude.api.script("Make the folder", call("Bash", command="mkdir build"), Reply("It is made."))

    terminal = claude.open_terminal()
    terminal.submit("Make the folder")
    terminal.expect("Do you want to proceed?")
    slack.wait_for(1, timeout=40)
    eventually(lambda: any(event["type"] == "Notification" for event in bus.json("events")))
    terminal.press("Enter")
    terminal.expect("It is made.")
    terminal.submit("Thanks")  # however long that took, the user is plainly there
    terminal.expect("Done.")
    terminal.exit()
    bus.flush()

    (message,) = slack.accepted
    assert message["text"] == "shop: Claude needs permission to use Bash\nmkdir build"


def test_a_slow_command_that_is_approved_at_once_gives_no_message(bus, claude, slack):
    slow = "touch started; sh -c 'until [ -e finish ]; do sleep 0.1; done'"
    claude.api.script("Take long", call("Bash", command=slow), Reply("It is over."))

    terminal = claude.open_terminal()
    terminal.submit("Take long")
    terminal.expect("Do you want to proceed?")
    eventually(lambda: any(event["type"] == "PermissionRequest" for event in bus.json("events")))
    # A dialog ignores keys as it opens.
    eventually(lambda: terminal.press("Enter") or (bus.project / "started").exists())
    bus.flush()  # waits out the hold
    (bus.project / "finish").touch()

    assert not slack.requests


def test_an_unattended_run_reports_its_end_and_its_declined_call_together(bus, claude, slack):
    claude.api.script("Make the folder", call("Bash", command="mkdir build"), Reply("I may not."))

    session_id = claude.print("Make the folder")["session_id"]
    bus.flush()

    (message,) = slack.accepted
    assert message["text"].startswith("2 updates from Claude: 1 declined, 1 finished")
    assert "mkdir build" in json.dumps(message)
    assert f"claude --resume {session_id}" in json.dumps(message)
