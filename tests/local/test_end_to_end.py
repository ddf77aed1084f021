import os
import signal
import subprocess
import sys

from tests.local.rig import ID, OTHER, ask, hook, start, todos
from tests.sandbox import eventually


def context(reply):
    return reply["hookSpecificOutput"]["additionalContext"] if reply else ""


def told(bus, session_start):
    """On a busy machine the notes can miss the two seconds, and then come with the next prompt."""
    at_start = context(bus.hook(session_start))
    bus.flush()
    return at_start + context(bus.hook(ask("Go on", session_start["session_id"])))


def test_two_sessions_compact_while_the_daemon_is_stopped(bus):
    bus.play([ask("Mine " + "🛒" * 9000), ask("Theirs", OTHER)])
    bus.play([hook("PreCompact"), hook("PreCompact", OTHER)])
    bus.run("stop")

    mine, theirs = told(bus, start("compact")), told(bus, start("compact", OTHER))

    assert ("> Mine" in mine, "Theirs" in mine) == (True, False)
    assert ("> Theirs" in theirs, "Mine" in theirs) == (True, False)


def test_a_killed_session_is_marked_saved_swept_and_resumed(bus):
    draft = bus.tmp / f"claude-{os.getuid()}/-shop/{ID}/scratchpad/draft.md"
    draft.parent.mkdir(parents=True)
    draft.write_text("real work")
    client = bus.spawn("sleep", "600")
    work = [start(), ask("Migrate with password=hunter2secret"), todos(backfill="in_progress")]
    bus.play(work, env={"CLAUDE_PID": str(client.pid)})
    bus.flush()
    client.kill()
    client.wait()
    bus.run("stop")
    bus.hook(start(session=OTHER))

    eventually(lambda: not draft.exists(), timeout=60)
    bus.flush()
    assert [task["status"] for task in bus.json("tasks")] == ["interrupted"] * 2
    assert [saved["reason"] for saved in bus.json("checkpoints")] == ["unfinished"]
    for path in (bus.home.root / "sinks").rglob("*.json"):
        assert path.stat().st_mode & 0o077 == 0
        assert "hunter2secret" not in path.read_text()

    notes = told(bus, start("resume"))

    assert "## Latest request (interrupted)" in notes
    assert notes.count("backfill") == 1
    assert draft.read_text() == "real work"


def test_the_demo_shows_each_result_and_leaves_nothing(bus):
    bus.configure("not the demo's [config")

    shown = bus.run(
        "demo", env={"HTTP_PROXY": "http://127.0.0.1:1", "EVENTBUS_DISABLE": "1"}
    ).stdout

    results = [line.partition("│")[2].split() for line in shown.splitlines() if "│" in line]
    results = "\n".join(map(" ".join, results))
    for part in ("One test still fails", "interrupted Fix the", "`pytest -q`", "1.3 MB cleared"):
        assert part in results
    assert not bus.home.root.exists()
    assert list(bus.tmp.iterdir()) == []
    eventually(lambda: not bus.processes())


def test_a_demo_that_is_cut_short_leaves_nothing(bus):
    demo = bus.spawn(sys.executable, "-m", "eventbus", "demo", stdout=subprocess.DEVNULL)
    eventually(bus.daemons)

    demo.send_signal(signal.SIGTERM)

    assert demo.wait() == 128 + signal.SIGTERM
    eventually(lambda: not bus.processes())
    assert list(bus.tmp.iterdir()) == []
