import json

import pytest
from click.testing import CliRunner

from eventbus.cli import main
from tests.local.rig import ID, OTHER, ask, end, hook, start, todos


@pytest.fixture
def run(rig):
    def invoke(*args, status=0, input=None):
        env = {"EVENTBUS_HOME": str(rig.home.root)}
        result = CliRunner().invoke(main, args, input, env, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if "--json" in args else result.output

    return invoke


@pytest.mark.parametrize(
    ("command", "says"),
    [("tasks", "No tasks"), ("checkpoints", "No checkpoints"), ("trash", "is empty")],
)
def test_before_any_session(run, rig, command, says):
    assert says in run(command)
    assert run(command, "--json") == run(command, "list", "--json") == []
    assert "Commands:" in run(command, "--help")
    assert not rig.home.root.exists()


async def test_tasks_are_listed_narrowed_and_closed(run, rig):
    await rig.play(ask("Done \x1b[2J\nbefore", OTHER), hook("Stop", OTHER))
    await rig.play(ask("Ship"), todos(alpha="pending"), hook("Stop"))

    assert "Done \ufffd[2J before" in run("tasks", "--session", OTHER[:4])
    assert run("tasks", "--limit", "1").endswith("alpha\n… and 2 more. --limit shows them.\n")
    (task,) = run("tasks", "--open", "--json")
    assert run("tasks", "close", task["id"][:6].upper()) == f"Closed {task['id']}: alpha\n"
    assert run("tasks", "--open") == "No open tasks.\n"
    assert "No task has the id 'zz'" in run("tasks", "close", "zz", status=1)


async def test_checkpoints_are_listed_and_shown(run, rig):
    assert "No checkpoints" in run("checkpoints", "show", status=1)
    await rig.play(ask("First"), hook("PreCompact"), ask("Second \x1b[2J", OTHER))
    await rig.play(end(session=OTHER))

    latest, earlier = run("checkpoints", "--json")

    assert (latest["reason"], earlier["reason"]) == ("unfinished", "compaction")
    assert "> Second \ufffd[2J" in run("checkpoints", "show")
    assert "> First" in run("checkpoints", "show", earlier["id"])
    assert run("checkpoints", "show", earlier["id"], "--json") == earlier
    assert latest["id"] not in run("checkpoints", "--session", ID)


async def test_the_trash_is_listed_restored_and_purged(run, rig):
    mine, other = rig.scratch_file(), rig.scratch_file(OTHER)
    await rig.play(start(), end(), start(session=OTHER), end(session=OTHER))
    assert "18 B in 2 paths" in run("trash")
    assert "Name what to restore" in run("trash", "restore", status=2)
    assert "nothing of the session" in run("trash", "restore", "--session", "zz", status=1)

    (entry,) = run("trash", "--session", ID, "--json")
    run("trash", "restore", entry["id"], "--session", ID[:4])
    assert (mine.exists(), other.exists()) == (True, False)

    run("trash", "purge", input="n\n", status=1)
    assert len(run("trash", "--json")) == 1
    assert run("trash", "purge", "--yes") == "Purged 9 B in 1 path.\n"
    assert run("trash", "--json") == []


async def test_a_purge_takes_only_the_session_that_was_named(run, rig):
    for session in ("nightly-1", "nightly-10", "nightly-2"):
        rig.scratch_file(session)
        await rig.play(start(session=session), end(session=session))
    assert " nightly-10 " in run("trash")

    assert "it is empty" in run("trash", "purge", "--yes", "--session", "", status=2)
    assert "Type more" in run("trash", "purge", "--yes", "--session", "night", status=1)
    run("trash", "purge", "--yes", "--session", "nightly-1")
    assert "Type more" in run("trash", "purge", "--yes", "--session", "nightly-1", status=1)

    assert {entry["session_id"] for entry in run("trash", "--json")} == {"nightly-10", "nightly-2"}
    run("trash", "purge", "--yes")
    assert run("trash", "purge") == "The trash is empty.\n"
