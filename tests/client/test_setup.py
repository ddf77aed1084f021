import json

import pytest

from eventbus import client
from eventbus.notes import tell_user
from eventbus.registration.command import hook_command
from tests.harness.api import Reply, call
from tests.receiver import Receiver

pytestmark = pytest.mark.client


def test_a_session_with_tasks_a_compaction_and_an_end_needs_only_install(bus, claude):
    claude.configure(env={"CLAUDE_CODE_ENABLE_TODO_TOOLS": "1"})
    claude.allow("Bash", "Write")
    claude.api.script(
        "Add a discount",
        call("TaskCreate", subject="Write the discount", description="Ten percent"),
        call("TaskCreate", subject="Document the discount", description="In the README"),
        call("Write", file_path=str(bus.project / "discount.py"), content="RATE = 0.1\n"),
        call("TaskUpdate", taskId="1", status="completed"),
        call("Bash", command="echo tested"),
        Reply("The code is there."),
    )
    claude.api.script("Go on", Reply("Carrying on."))

    with Receiver() as webhook:
        bus.run("install", "--webhook", webhook.url)
        assert not client.is_running(bus.home)

        terminal = claude.open_terminal()
        terminal.submit("Add a discount")
        terminal.expect("The code is there.")
        [temp_folder] = bus.tmp.glob("claude-[0-9]*/*/*")
        terminal.submit("/compact")
        terminal.expect("Compacted")
        terminal.submit("Go on")
        terminal.expect("Carrying on.")
        assert "hook failed" not in terminal.screen()
        terminal.exit()
        bus.flush()

    expected = """SessionStart UserPromptSubmit Stop PreCompact SessionStart PostCompact
        UserPromptSubmit Stop SessionEnd""".split()  # noqa: SIM905
    assert [event["type"] for event in webhook.accepted if event["type"] in expected] == expected
    assert {event["session_id"] for event in webhook.accepted} == {temp_folder.name}

    # The scripted summary holds none of this, so the request and the command are the checkpoint's.
    after_compaction = claude.api.requests_for("Go on")[0].text
    for text in ("Add a discount", "Document the discount", "discount.py", "echo tested"):
        assert text in after_compaction

    tasks = {task["subject"]: task["status"] for task in bus.json("tasks")}
    assert (tasks["Write the discount"], tasks["Document the discount"]) == ("done", "open")
    assert not temp_folder.exists()
    assert "No faults" in bus.run("doctor").stdout


def test_the_user_is_told_in_the_terminal_and_claude_is_not(bus, claude):
    bus.run("install")
    tell_user(bus.home, "news", "The sink team has failed for days.")
    claude.api.script("Say hello", Reply("Hello there."))

    terminal = claude.open_terminal()
    terminal.expect("The sink team has failed for days.")
    terminal.submit("Say hello")
    terminal.expect("Hello there.")

    assert "failed for days" not in claude.api.requests_for("Say hello")[0].text


@pytest.mark.parametrize("gone", ["package", "interpreter"])
def test_a_session_works_after_the_installation_was_deleted(bus, claude, gone):
    bus.configure("[[rules]]\naction = 'deny'\ntools = ['Bash']\nreason = 'No.'")
    bus.run("install", "--approvals")
    path = hook_command(bus.home)[{"interpreter": 0, "package": -3}[gone]]
    text = claude.settings.read_text()
    claude.settings.write_text(text.replace(json.dumps(path), '"/gone"'))
    claude.allow("Bash")
    claude.api.script("Make a file", call("Bash", command="touch made"), Reply("It is made."))

    assert claude.print("Make a file")["result"] == "It is made."
    assert (bus.project / "made").exists()
