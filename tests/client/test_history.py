import pytest

from tests.harness.api import Reply, call

pytestmark = pytest.mark.client


def test_the_history_counts_the_tokens_that_the_client_counts(bus, claude):
    bus.run("install")
    claude.allow("Bash", "Write", "Agent")
    claude.api.script("Look around", call("Bash", command="ls"), Reply("Nothing odd."))
    claude.api.script(
        "Write a note",
        call("Write", file_path=str(bus.project / "note.txt"), content="the note's body"),
        call("Bash", command="DB_PASSWORD=hunter2 false"),
        call(
            "Agent",
            description="Look",
            prompt="Look around",
            subagent_type="general-purpose",
            run_in_background=False,
        ),
        Reply("Written."),
    )
    claude.api.script("Try another way", Reply("Tried."))

    first = claude.print("Write a note")
    fork = claude.print("Try another way", "--resume", first["session_id"], "--fork-session")
    bus.flush()

    found = bus.json("report", first["session_id"])
    (usage,) = first["modelUsage"].values()
    totals = found["session"]
    assert totals["input_tokens"] == usage["inputTokens"]
    assert totals["output_tokens"] == usage["outputTokens"]
    assert (totals["prompts"], totals["tool_calls"], totals["tool_failures"]) == (1, 4, 1)
    assert [run["result"] for run in found["subagents"]] == ["Nothing odd."]
    assert bus.json("report", fork["session_id"])["session"]["input_tokens"] == Reply.tokens
    stored = bus.run("events", "--json").stdout
    assert "DB_PASSWORD=[redacted]" in stored
    assert "hunter2" not in stored
    assert "the note's body" not in stored
