"""Jobs under a real daemon, and `eventbus jobs`."""

import psutil

from tests.sandbox import eventually, payload, read_json_lines


def event(bus, type, **fields):
    return payload(type, cwd=str(bus.project), **fields)


def running(bus, name):
    found = []
    for process in bus.processes():
        try:
            if process.name() == name:
                found.append(process)
        except psutil.NoSuchProcess:
            pass
    return found


def test_a_failure_is_a_result_that_is_shown_announced_and_fed_back(bus):
    bus.configure(rf"""
        [sinks.check]
        type = "command"
        command = ["sh", "-c", 'echo run >> runs; printf "\033]0;x\007no good"; exit 3']
        events = ["Stop", "JobFinished"]
        feedback = true

        [sinks.follow]
        type = "command"
        command = ["true"]
        events = ["JobFinished"]

        [sinks.audit]
        type = "file"
        path = "{bus.root}/audit.jsonl"
        events = ["JobFinished"]
    """)
    assert "No job has run" in bus.run("jobs").stdout

    bus.hook(event(bus, "Stop"))
    bus.hook(event(bus, "Stop", session_id="inner"), env={"EVENTBUS_NESTED": "1"})
    eventually(lambda: len(read_json_lines(bus.root / "audit.jsonl")) == 2)
    bus.flush()

    follow, check = bus.json("jobs")
    assert (bus.project / "runs").read_text() == "run\n"
    assert (follow["job"], follow["ok"]) == ("follow", True)
    assert (check["job"], check["exit_code"], check["session_id"]) == ("check", 3, "s1")
    (row,) = bus.run("jobs", "--failed", "--project", ".").stdout.splitlines()[1:]
    assert "check  failed  code 3" in row
    shown = bus.run("jobs", row.split()[0]).stdout
    assert shown.endswith("no good\n")
    assert "\x1b" not in shown
    assert bus.json("jobs", "check") == check
    assert "No stored run matches 'chek'" in bus.run("jobs", "chek", status=1).stderr

    reply = bus.hook(event(bus, "UserPromptSubmit", prompt="Next"))
    assert "no good" in reply["hookSpecificOutput"]["additionalContext"]


def test_a_stopped_or_killed_daemon_leaves_no_orphan_and_loses_no_job(bus):
    bus.configure("""
        [sinks.slow]
        type = "command"
        command = ["sh", "-c", "[ -e quick ] || { sleep 300 & sleep 300; }"]
    """)
    bus.hook(event(bus, "Stop"))
    eventually(lambda: len(running(bus, "sleep")) == 2)
    assert "slow is running or waiting, for 1 event" in bus.run("jobs").stdout

    bus.run("stop")
    assert running(bus, "sleep") == []

    bus.hook(event(bus, "Notification"))
    eventually(lambda: len(running(bus, "sleep")) == 2)
    interrupted = running(bus, "sleep")
    (bus.project / "quick").touch()
    (daemon,) = bus.daemons()
    daemon.kill()
    eventually(lambda: not set(interrupted) & set(bus.processes()))

    bus.flush()
    assert [run["ok"] for run in bus.json("jobs")] == [True]
