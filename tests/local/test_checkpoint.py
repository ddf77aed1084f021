import re
import subprocess
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eventbus.session import Background, Call, Request, Session, Task
from eventbus_sinks.checkpoint import render, store
from eventbus_sinks.notes import units
from tests.local.rig import OTHER, ask, end, hook, start, todos
from tests.sandbox import captured_session

COMPACTION = (hook("PreCompact", trigger="auto"), start("compact"))


def titles(markdown):
    return re.findall("^## (.*)", markdown, re.MULTILINE)


async def test_after_a_compaction_claude_gets_the_most_important_first(rig):
    work = captured_session("tasks")[:-1]
    await rig.play(*work, ask("Fix the test"), hook("PreCompact", custom_instructions="the names"))
    await rig.play(start("compact"))

    note = rig.note("checkpoint")
    assert titles(note) == [
        "Latest request (in progress)",
        "Earlier requests (the first, then the newest)",
        "What the user asked to keep",
        "Open tasks",
        "Changed files",
        "Recent failures",
        "Last reply",
        "Recent commands (newest first)",
    ]
    for part in ("> Fix the test", "[pending] Test cart total", "`cart.py`", "café ✓", "`ls`"):
        assert part in note
    (saved,) = rig.checkpoints()
    markdown = store.read_markdown(rig.home.sink_folder("checkpoint"), saved)
    assert markdown.endswith(note[note.index("## ") :] + "\n")


async def test_an_older_clients_failure_comes_with_its_error(rig):
    result = {"success": False, "error": "no such target"}
    await rig.play(ask("Go"), hook("PostToolUse", tool_name="Bash", tool_result=result))
    await rig.play(*COMPACTION)

    assert "> no such target" in rig.note("checkpoint")


async def test_two_sessions_in_one_folder_each_get_their_own(rig):
    await rig.play(ask("Mine"), ask("Theirs", OTHER), hook("PreCompact"), hook("PreCompact", OTHER))
    await rig.play(start("compact"), start("compact", OTHER))

    assert rig.note("checkpoint").endswith("> Mine")
    assert rig.note("checkpoint", OTHER).endswith("> Theirs")


async def test_a_compaction_that_was_not_announced_gets_a_fresh_checkpoint(rig):
    await rig.play(ask("First"), hook("PreCompact", custom_instructions="old wish"), hook("Stop"))
    await rig.play(ask("Second"), start("compact"))

    assert "> Second" in rig.note("checkpoint")
    assert "old wish" not in rig.note("checkpoint")
    assert len(rig.checkpoints()) == 2


async def test_an_unfinished_end_is_saved_once_and_resumed_without_the_tasks(rig):
    events = rig.take(start(), ask("Ship"), todos(alpha="pending"), end())
    await rig.deliver(events + events)
    await rig.play(start("resume"))

    (saved,) = rig.checkpoints()
    assert (saved.reason, saved.session.tasks[0].subject) == ("unfinished", "alpha")
    assert titles(rig.note("checkpoint")) == ["Latest request (interrupted)"]
    assert "alpha" in rig.note("tasks")


async def test_a_session_that_has_finished_gets_nothing_stale(rig):
    await rig.play(start(), ask("Ship"), *COMPACTION)
    assert rig.note("checkpoint")

    await rig.play(hook("Stop"))
    assert rig.note("checkpoint") == ""
    await rig.play(end(), start("resume"))
    assert rig.note("checkpoint") == ""
    assert len(rig.checkpoints()) == 1

    await rig.deliver(rig.take(ask("More"), *COMPACTION, hook("Stop"))[:-1])
    assert rig.note("checkpoint") == ""


async def test_what_the_user_closed_is_not_handed_back(rig):
    await rig.play(start(), ask("Ship"), todos(alpha="pending", beta="pending"), hook("PreCompact"))
    rig.close("alpha")
    await rig.play(start("compact"), hook("Interrupt"))
    assert "beta" in rig.note("checkpoint")
    assert "alpha" not in rig.note("checkpoint")

    await rig.play(end())
    rig.close("beta")
    rig.close("Ship")
    await rig.play(start("resume"))
    assert rig.note("checkpoint") == rig.note("tasks") == ""


@pytest.mark.parametrize("origin", ["hook", "http"])
async def test_git_state_is_redacted_and_only_for_this_machines_sessions(rig, origin):
    subprocess.run(["git", "init", "-qb", "main", rig.tmp], check=True)
    token = "ghp_" + "aB3dE6gH9" * 4
    rig.temp_file(token)

    await rig.play(*[e | {"cwd": str(rig.tmp)} for e in (ask("Go"), *COMPACTION)], origin=origin)

    assert ("Uncommitted changes: 1" in rig.note("checkpoint")) == (origin == "hook")
    assert not any(token in path.read_text() for path in rig.home.root.rglob("*.*"))


async def test_only_the_most_recent_are_kept(rig, monkeypatch):
    await rig.play(ask("Ship"), *[hook("PreCompact")] * 3)
    monkeypatch.setattr(store, "MOST_CHECKPOINTS", 2)

    await rig.sinks["checkpoint"].maintain()

    assert len(rig.checkpoints()) == 2
    assert len(list(rig.home.sink_folder("checkpoint").iterdir())) == 4


@given(
    st.lists(st.sampled_from(["a", "🛒", "`", "\n## Git\n", "\u2028", " ", "\r"]), max_size=6),
    st.integers(1, 700),
    st.integers(1, 30),
)
def test_any_note_fits_and_keeps_every_section(pieces, repeats, items):
    text, now = "x" + "".join(pieces) * repeats, datetime.now(UTC)
    session = Session(
        id=text,
        started_at=now,
        updated_at=now,
        requests=[Request("r", text, now, "interrupted")] * (items + 1),
        tasks=[Task("t", text, text)] * items,
        files=[text] * items,
        commands=[Call(text, text)] * items,
        failures=[Call(text, text, True, text)] * items,
        background=[Background("b", "shell", text)] * items,
        last_reply=text,
        error=text,
    )
    git = store.Git(text, [text] * items, items, [text])
    checkpoint = store.Checkpoint(
        id="c", time=now, reason="unfinished", session=session, git=git, instructions=text
    )

    note = render.note(checkpoint)

    assert units(note) <= 7400
    assert len(titles(note)) == 11
