import fcntl
import json

import pytest

from eventbus.hook.handback import CONTEXT_LIMIT, folder_name
from eventbus.notes import leave_note
from tests.harness.api import Reply, call

pytestmark = pytest.mark.client

RULES = """
[[rules]]
action = "deny"
tools = ["Edit", "Write"]
paths = ["**/.env"]
reason = "Secrets are edited by hand."

[[rules]]
action = "deny"
fields.prompt = "hunter2"
reason = "That is a password."

[[rules]]
action = "allow"
tools = "Bash"
fields.command = 'touch \\w+'

[[rules]]
action = "ask"
tools = "Bash"
fields.command = "touch careful"
reason = "Think twice."

[[rules]]
action = "context"
text = "Prices are whole cents."
files = "LONG.md"

[[rules]]
action = "context"
tools = "Bash"
text = "The shell is bash."

[[rules]]
action = "context"
fields.prompt = "(?i)get to work"
text = "Work means tests first."
"""


@pytest.fixture
def gated(bus, claude):
    """Installed rules, and no daemon: its lock is taken, so none can start."""
    bus.configure(RULES)
    bus.run("install")
    bus.run("stop")
    with bus.home.lock.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield claude
        assert not bus.daemons()


def test_rules_deny_allow_and_give_context_with_the_daemon_stopped(bus, gated):
    session = "0b0e7a52-0000-4000-8000-000000000001"
    note = "n" * CONTEXT_LIMIT
    (bus.home.notes / folder_name(session)).mkdir(parents=True)
    (bus.home.notes / folder_name(session) / "checkpoint").write_text(note)
    (bus.project / "LONG.md").write_text("😀" * CONTEXT_LIMIT)
    gated.allow("Write")
    gated.api.script(
        "Get to work",
        call("Write", file_path=str(bus.project / ".env"), content="KEY=1"),
        call("Bash", command="touch granted"),
        call("Bash", command="touch one; mkdir two"),
        call("Bash", command="touch careful"),
        Reply("Done."),
    )

    gated.print("Get to work", "--session-id", session)

    assert {path.name for path in bus.project.iterdir()} == {"LONG.md", "granted"}
    seen = json.dumps(gated.api.requests_for("Get to work")[-1].body["messages"])
    for text in ("edited by hand", "whole cents", "[cut to fit]", "is bash", "tests first", note):
        assert seen.count(text) == 1, text[:40]


def test_a_blocked_prompt_never_reaches_the_model(gated):
    assert "That is a password." in gated.print("Log in with hunter2")["result"]
    assert gated.api.requests == []


def test_notes_outlast_a_blocked_prompt(bus, gated):
    session = "0b0e7a52-0000-4000-8000-000000000002"
    terminal = gated.open_terminal("--session-id", session)

    def notes_seen_with(prompt):
        gated.api.script(prompt, Reply(f"{prompt}: done."))
        terminal.submit(prompt)
        terminal.expect(f"{prompt}: done.")
        return json.dumps(gated.api.requests_for(prompt)[-1].body).count("The linter failed.")

    assert notes_seen_with("Begin") == 0
    leave_note(bus.home, session, "lint", "", "The linter failed.")

    terminal.submit("Use hunter2")
    terminal.expect("That is a password.")
    terminal.press("C-u")  # the client puts the prompt back
    assert [notes_seen_with("Go on"), notes_seen_with("Once more")] == [1, 1]


def test_the_user_sees_a_broken_config_and_a_rules_question(bus, gated):
    gated.api.script("Be careful", call("Bash", command="touch careful"))
    terminal = gated.open_terminal()

    bus.configure(RULES + "[oops")
    terminal.submit("Be careful")
    terminal.expect("last good rules")
    terminal.expect("Think twice.")

    assert "not active" not in terminal.screen()
    assert not (bus.project / "careful").exists()
