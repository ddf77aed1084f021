"""Whatever goes wrong around it, the hook exits 0, prints nothing and keeps what it can."""

import json
import os
import resource
import shutil
import signal
import socket
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest

from eventbus import client
from eventbus.hook import launch, shim
from eventbus.registration.command import hook_command
from tests.sandbox import Sandbox, eventually, payload, read_json_lines

STOP = json.dumps(payload("Stop", last_assistant_message="a } b"), indent=1).encode() + b"\n"


@pytest.fixture
def no_daemon(bus):
    """The daemon's lock is held, so events stay in the inbox."""
    bus.home.create()
    lock = launch.take_lock(str(bus.home.root))
    yield
    os.close(lock)


def inbox(bus):
    """The payloads, without their stamps."""
    return [path.read_bytes().rpartition(b"\0")[2] for path in sorted(bus.home.inbox.iterdir())]


def run_hook(bus, command=None, content=STOP, **options):
    done = subprocess.run(
        command or hook_command(bus.home),
        input=content,
        env=bus.env,
        cwd=bus.project,
        capture_output=True,
        timeout=30,
        **options,
    )
    return done.returncode, done.stdout


def record_all(bus):
    """Configures a file sink, and returns a function that reads it once all is delivered."""
    path = bus.root / "all.jsonl"
    bus.configure(f"[sinks.file]\npath = {json.dumps(str(path))}\nevents = ['*']")

    def delivered():
        bus.flush()
        return read_json_lines(path)

    return delivered


def counters(bus):
    with closing(sqlite3.connect(bus.home.database)) as database:
        return dict(database.execute("SELECT name, value FROM counters"))


@pytest.mark.parametrize("pieces", [1, 5])
@pytest.mark.parametrize("channel", ["pipe", "socket"])
def test_a_payload_that_drips_in_on_a_stdin_left_open_is_whole(bus, no_daemon, channel, pieces):
    read, write = os.pipe() if channel == "pipe" else (s.detach() for s in socket.socketpair())
    hook = bus.spawn(*hook_command(bus.home), stdin=read)
    os.close(read)
    first, rest = STOP[: STOP.index(b"}") + 1], STOP[STOP.index(b"}") + 1 :]  # looks like the end
    with open(write, "wb", buffering=0) as stdin:
        for piece in [STOP] if pieces == 1 else [first[:9], first[9:], *rest.splitlines(True)]:
            stdin.write(piece)
            time.sleep(0.04)
        assert hook.wait(20) == 0
    assert inbox(bus) == [STOP]


def test_nothing_is_stored_for_empty_input_or_when_disabled(bus, no_daemon):
    silent = bus.spawn(*hook_command(bus.home), stdin=subprocess.PIPE)
    assert bus.hook(b"") is bus.hook(b" \n") is bus.hook(STOP, {"EVENTBUS_DISABLE": "1"}) is None
    assert run_hook(bus, preexec_fn=lambda: os.close(0)) == (0, b"")
    assert silent.wait(20) == 0
    assert inbox(bus) == []


def test_an_inbox_file_is_private_and_holds_no_api_key(bus, no_daemon):
    bus.hook(STOP, {"ANTHROPIC_API_KEY": "hunter2", "CLAUDE_PROJECT_DIR": "/home/dev/stamped"})
    [file] = bus.home.inbox.iterdir()
    assert b"hunter2" not in file.read_bytes()
    assert b"/home/dev/stamped" in file.read_bytes()
    assert file.stat().st_mode & 0o077 == 0


def test_files_of_the_project_cannot_shadow_the_hook(bus, no_daemon):
    for name in ("hook", "select", "fcntl", "sitecustomize"):
        (bus.project / f"{name}.py").write_text("raise SystemExit(2)")
    bus.hook(STOP, {"PYTHONPATH": str(bus.project), "PYTHONHOME": "/nowhere"})
    assert inbox(bus) == [STOP]


@pytest.mark.parametrize("event", ["Stop", "SessionStart"])
def test_a_state_folder_that_cannot_be_written_is_no_error(bus, event):
    bus.home.root.write_text("a file in its place")
    assert bus.hook(payload(event, source="compact")) is None


@pytest.mark.parametrize("module", ["shim", "gate", "approve"])
def test_a_deleted_package_does_not_block_the_session(bus, module):
    command = hook_command(bus.home, module)
    command[-3] = str(bus.root / "gone")
    assert run_hook(bus, command) == (1, b"")  # 2 would block


def test_a_daemon_that_crashes_at_its_start_is_not_started_by_every_hook(bus):
    package = bus.root / "copy"
    shutil.copytree(Path(shim.__file__).parent, package / "hook")
    source = package / "hook/launch.py"
    source.write_text(source.read_text().replace('"eventbus.daemon"', '"no_such_daemon"'))
    command = hook_command(bus.home)
    command[-3] = str(package)

    run_hook(bus, command)
    eventually(lambda: "no_such_daemon" in bus.log() and not bus.processes())
    for _ in range(10):
        os.utime(bus.home.lock)  # however slow this machine is, the failure stays recent
        assert run_hook(bus, command) == (0, b"")

    eventually(lambda: not bus.processes())
    assert (bus.log().count("no_such_daemon"), len(inbox(bus))) == (1, 11)


def test_the_daemon_keeps_nothing_of_the_hook_that_started_it(bus):
    read, write = os.pipe()
    hook = bus.spawn(
        *hook_command(bus.home),
        env={"ANTHROPIC_API_KEY": "hunter2"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        pass_fds=[write],
        start_new_session=True,
    )
    os.close(write)
    assert hook.communicate(STOP, timeout=20) == (b"", b"")  # so both pipes are closed
    with open(read, "rb") as inherited:
        assert inherited.read() == b""

    eventually(lambda: client.daemon_pid(bus.home))
    [daemon] = bus.daemons()
    assert hook.pid not in (os.getpgid(daemon.pid), os.getsid(daemon.pid), daemon.ppid())
    assert daemon.cwd() == "/"
    assert "ANTHROPIC_API_KEY" not in daemon.environ()


def test_a_hundred_hooks_at_once_start_one_daemon_despite_a_stale_lock(bus):
    delivered = record_all(bus)
    bystander = bus.spawn("sleep", "100")
    bus.home.create()
    bus.home.lock.write_text(str(bystander.pid))
    assert not client.stop(bus.home)

    files = [bus.root / f"{number}.json" for number in range(100)]
    for file in files:
        file.write_text(json.dumps(payload("Notification", message=file.name)))
    hooks = []
    for file in files:
        with file.open() as stdin:
            hooks.append(bus.spawn(*hook_command(bus.home), stdin=stdin))

    assert {hook.wait(60) for hook in hooks} == {0}
    assert sorted(e["data"]["message"] for e in delivered()) == sorted(f.name for f in files)
    assert (len(bus.daemons()), bus.log().count("runs as process")) == (1, 1)
    assert bystander.poll() is None


def test_events_wait_out_a_suspended_daemon_a_locked_database_and_a_full_disk(bus):
    delivered = record_all(bus)
    bus.hook(payload("Notification", message="first"))
    delivered()
    [daemon] = bus.daemons()

    with closing(sqlite3.connect(bus.home.database, isolation_level=None)) as database:
        database.execute("BEGIN IMMEDIATE")
        assert bus.hook(payload("Notification", message="locked")) is None
        daemon.send_signal(signal.SIGSTOP)
        assert bus.hook(payload("Notification", message="suspended")) is None
        no_room = (resource.RLIMIT_FSIZE, (10, 10))
        assert run_hook(bus, preexec_fn=lambda: resource.setrlimit(*no_room)) == (0, b"")
    daemon.send_signal(signal.SIGCONT)

    assert [e["data"]["message"] for e in delivered()] == ["first", "locked", "suspended"]
    assert counters(bus)["lost"] == 1


def test_odd_payloads_become_valid_bounded_events_in_an_odd_state_folder(tmp_path):
    state = "/".join(['it\'s "é" $HOME *' + "x" * 100] * 2)
    with closing(Sandbox(tmp_path, state)) as bus:
        delivered = record_all(bus)
        bus.run("install")
        deep = b"[" * 100_000 + b"]" * 100_000
        messages = [
            b'"' + b"word " * 2_000_000 + b'"',
            b'"a\\ud800b\\u0000c\xff\xfed\xe2\x80\xa8e caf\xc3\xa9"',
            deep,
            b'"' + b"x" * shim.MAX_PAYLOAD + b'"',
            b'"last"',
        ]
        for message in messages:
            content = b'{"hook_event_name":"Notification","session_id":"s","message":%s}' % message
            assert bus.hook(content, {"LANG": "C", "LC_ALL": "en_US.ISO-8859-1"}) is None

        large, odd, *nested, last = events = delivered()
        assert large["data"]["message"].startswith("word word")
        assert "\u2028e café" in odd["data"]["message"]
        assert last["data"]["message"] == "last"
        assert len(json.dumps(events, ensure_ascii=False).encode()) < 200_000
        assert counters(bus)["oversize"] == 1
        assert len(nested) + counters(bus).get("unreadable", 0) == 1


def test_a_hook_registered_twice_gives_one_event_and_two_turns_give_two(bus):
    delivered = record_all(bus)
    for turn in ("p1", "p2"):
        prompt = payload("UserPromptSubmit", prompt="Go on", prompt_id=turn)
        stop = payload("Stop", last_assistant_message="Done.", prompt_id=turn)
        bus.play([prompt, prompt, stop, stop])
    assert [event["type"] for event in delivered()] == ["UserPromptSubmit", "Stop"] * 2


def test_the_hooks_of_a_session_that_a_job_started_start_no_job(bus):
    runs, nested = bus.root / "runs", bus.root / "nested.json"
    nested.write_text(json.dumps(payload("Stop", session_id="nested")))
    script = f'echo run >> {runs}; "$@" < {nested}'
    command = json.dumps(["sh", "-c", script, "job", *hook_command(bus.home)])
    bus.configure(f"[sinks.command]\ncommand = {command}\nevents = ['Stop']")

    bus.hook(payload("Stop", cwd=str(bus.project)))
    bus.flush()

    assert runs.read_text() == "run\n"
    assert "nested" in bus.run("events", "--json").stdout
