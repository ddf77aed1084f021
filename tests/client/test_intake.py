import json
import threading

import pytest

from tests.harness.api import Reply, call
from tests.sandbox import eventually

pytestmark = pytest.mark.client


def stored(bus, type):
    bus.flush()
    events = sorted(bus.json("events"), key=lambda event: event["id"])
    return [event for event in events if event["type"] == type]


def outcomes(event):
    return [(request["text"], request["outcome"]) for request in event["session"]["requests"]]


def test_an_api_error_is_a_failure_even_without_its_hook(bus, claude):
    bus.run("install")
    hooks = json.loads(claude.settings.read_bytes())["hooks"]
    del hooks["StopFailure"]  # in print mode the client often kills it
    claude.configure(hooks=hooks)
    claude.allow("Bash")
    (bus.project / "old.txt").touch()
    refusal = Reply(error=(400, "invalid_request_error"))
    claude.api.script("Tidy up", call("Bash", command="rm old.txt"), *[refusal] * 9)

    claude.print("Tidy up", status=1)

    (end,) = stored(bus, "SessionEnd")
    assert outcomes(end) == [("Tidy up", "failed")]
    assert "400" in end["session"]["error"]
    assert [event["data"]["paths"] for event in stored(bus, "FilesDeleted")] == [["old.txt"]]


def test_a_prompt_typed_during_the_last_reply_gets_its_own_outcome(bus, claude):
    bus.run("install")
    first_may_end, never = threading.Event(), threading.Event()
    claude.api.script("Explain it", Reply("It is simple.", until=first_may_end))
    claude.api.script("Then list them", Reply("Here they are.", until=never))
    terminal = claude.open_terminal()
    terminal.submit("Explain it")
    eventually(lambda: claude.api.requests_for("Explain it"))
    terminal.submit("Then list them")
    eventually(lambda: len(stored(bus, "UserPromptSubmit")) == 2)
    first_may_end.set()
    eventually(lambda: claude.api.requests_for("Then list them"))

    terminal.press("Escape")

    (interrupt,) = eventually(lambda: stored(bus, "Interrupt"))
    never.set()
    assert outcomes(interrupt) == [("Explain it", "done"), ("Then list them", "interrupted")]
    assert not stored(bus, "TurnAbandoned")
