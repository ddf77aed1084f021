import os
import signal
from functools import partial

import pytest

from tests.harness.api import Reply, call
from tests.sandbox import eventually

pytestmark = pytest.mark.client


def session_folders(bus):
    return list(bus.tmp.glob(f"claude-{os.getuid()}/*-shop/*"))


def test_a_killed_client_gets_its_request_and_its_files_back_on_resume(bus, claude):
    bus.run("install")
    claude.allow("Bash")
    claude.api.script("Migrate the data", call("Bash", command="touch begun; sleep 600"))
    terminal = claude.open_terminal()
    terminal.submit("Migrate the data")
    eventually((bus.project / "begun").exists)
    (folder,) = session_folders(bus)
    (folder / "draft.md").write_text("real work")
    # The client writes the conversation's rows late, and cannot resume without them.
    transcripts = partial(bus.claude_config.glob, f"projects/*/{folder.name}.jsonl")
    eventually(lambda: any(b'"type":"assistant"' in one.read_bytes() for one in transcripts()))

    os.kill(terminal.pid, signal.SIGKILL)

    eventually(lambda: not folder.exists(), timeout=90)
    bus.flush()
    assert [task["status"] for task in bus.json("tasks")] == ["interrupted"]
    claude.api.script("Go on", call("Bash", command=f"cat {folder}/draft.md"))
    claude.print("Go on", "--resume", folder.name)
    first, second = claude.api.requests_for("Go on")
    assert "[interrupted] The user's request: Migrate the data" in first.text
    assert "real work" in str(second.body["messages"])


def test_background_output_survives_clear_and_goes_at_exit(bus, claude):
    bus.run("install")
    claude.allow("Bash")
    build = call("Bash", command="echo built", run_in_background=True)
    claude.api.script("Build it", build, Reply("Started."))
    terminal = claude.open_terminal()
    terminal.submit("Build it")
    terminal.expect("Started.")
    (output,) = bus.tmp.rglob("*.output")

    terminal.submit("/clear")
    eventually(lambda: any(event["type"] == "SessionEnd" for event in bus.json("events")))
    bus.flush()
    assert output.exists()

    terminal.exit()
    bus.flush()
    assert session_folders(bus) == []
