import json
import subprocess
import sys

from click.testing import CliRunner

from eventbus.cli import main
from tests.sandbox import captured_session, eventually, payload

PICKY = """
from pathlib import Path
from eventbus import Reject, Sink

class Picky(Sink):
    def send(self, event):
        if not Path(__file__).with_name("mended").exists():
            raise Reject("the colour is wrong")
"""


def emit(bus, payloads):
    bus.run("emit", input="".join(json.dumps(one) + "\n" for one in payloads))
    bus.flush()


def test_every_command_has_help():
    listing = CliRunner().invoke(main, ["--help"])
    assert listing.exit_code == 0
    for name in main.list_commands(None):
        assert f"  {name} " in listing.output
        assert CliRunner().invoke(main, [name, "--help"]).exit_code == 0
    assert "did you mean 'status'" in CliRunner().invoke(main, ["stats"]).output


def test_a_fresh_machine_says_what_to_do(bus):
    assert "eventbus install" in bus.run("status").stdout
    assert bus.json("events") == bus.json("dead") == []
    assert "it is empty" in bus.run("replay", "tasks", "--all", "--session", "", status=2).stderr
    assert "No daemon" in bus.run("stop").stdout
    bus.flush()
    assert not bus.daemons()


def test_events_are_searched_and_shown_as_text(bus):
    session = captured_session("tasks")
    emit(bus, [*session, payload("Notification", message="\x1b[2Jred\u202e\nline")])
    edits = [
        one["tool_use_id"]
        for one in session
        if (one["hook_event_name"], one.get("tool_name")) == ("PostToolUse", "Edit")
    ]
    search = ("--session", session[0]["session_id"][:6], "--type", "posttooluse", "--tool", "Edit")
    found = bus.json("events", *search, "--path", "*.py", "--since", "1h", "--project", "shop")
    assert [event["data"]["tool_use_id"] for event in found] == edits != []
    assert bus.run("events", "-n", "1").stdout.endswith("�[2Jred� line\n")
    assert "expected an age" in bus.run("events", "--since", "soon", status=2).stderr


def test_tail_shows_the_past_and_then_what_arrives(bus):
    emit(bus, [payload("Notification", message="past")])
    command = (sys.executable, "-m", "eventbus", "tail", "--json", "--type", "Notification")
    tail = bus.spawn(*command, stdout=subprocess.PIPE)
    assert json.loads(tail.stdout.readline())["data"]["message"] == "past"
    emit(bus, [payload("CwdChanged"), payload("Notification", message="live")])
    assert json.loads(tail.stdout.readline())["data"]["message"] == "live"


def test_a_dead_letter_is_explained_replayed_or_discarded(bus):
    (bus.root / "picky.py").write_text(PICKY)
    bus.configure(
        f'[sinks.picky]\ntype = "{bus.root}/picky.py"\n'
        f'[sinks.file]\npath = "{bus.root}/out"\nprojects = ["blog"]'
    )
    emit(bus, [payload("Notification", message=text) for text in ("one", "two")])
    second, first = (letter["event"]["id"] for letter in bus.json("dead", "list"))
    fates = {fate["sink"]: fate for fate in bus.json("explain", first)["sinks"]}
    assert (fates["picky"]["state"], fates["picky"]["detail"]) == ("dead", "the colour is wrong")
    assert fates["file"]["state"] == "filtered"
    assert "projects" in fates["file"]["detail"]
    assert "did you mean 'picky'" in bus.run("dead", "replay", "--sink", "piky", status=1).stderr

    (bus.root / "mended").touch()
    bus.run("dead", "discard", second.upper())
    assert "Queued 1 dead letter" in bus.run("dead", "replay").stdout
    eventually(lambda: "sent" in bus.run("explain", first).stdout.split("picky")[1].split("\n")[0])
    assert bus.json("dead", "list") == []
