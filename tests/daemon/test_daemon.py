import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import eventbus
from eventbus import client
from tests.sandbox import eventually, payload

KILLER = """
import os
from eventbus import Sink

class Killer(Sink):
    async def send(self, event):
        if event.data["message"] == "poison":
            os._exit(9)
"""


def say(bus, message, env=None):
    bus.hook(payload("Notification", message=message), env)


def sink_status(bus, name):
    return next(sink for sink in bus.json("status")["sinks"] if sink["name"] == name)


def test_a_broken_config_loses_nothing_and_tells_the_user_once(bus, audit, audit_named):
    added = audit_named("added")
    say(bus, "good")
    bus.flush()
    bus.configure(audit.table + added.table + "oops")
    say(bus, "broken, warm")
    bus.flush()
    assert audit.messages == ["good", "broken, warm"]

    bus.run("stop")
    say(bus, "broken, cold")
    eventually(lambda: bus.json("status")["events"] == 3)
    assert "not valid TOML" in bus.run("status").stdout
    assert "not valid TOML" in bus.hook(payload("SessionStart", "s2"))["systemMessage"]
    assert bus.hook(payload("SessionStart", "s3")) is None

    bus.configure(audit.table + added.table)
    bus.flush()
    assert audit.messages[:3] == ["good", "broken, warm", "broken, cold"]
    assert added.messages[:2] == ["broken, warm", "broken, cold"]
    assert "TOML" not in bus.run("status").stdout


def test_an_added_sink_starts_at_now_and_a_removed_one_holds_nothing(bus, audit, audit_named):
    added = audit_named("added")
    say(bus, "before")
    bus.flush()
    bus.configure(added.table)
    say(bus, "after")
    bus.flush()
    assert (audit.messages, added.messages) == (["before"], ["after"])
    assert "audit" not in [sink["name"] for sink in bus.json("status")["sinks"]]

    assert "Queued 1 event" in bus.run("replay", "added", "--text", "before").stdout
    bus.flush()
    assert added.messages == ["after", "before"]


def test_a_sink_of_variables_keeps_its_place_in_a_daemon_without_them(bus, audit):
    bus.configure("")
    env = {"EVENTBUS_SINKS__FILE__PATH": str(audit.path)}
    for message, variables in (("one", env), ("two", None), ("three", env)):
        say(bus, message, variables)
        bus.flush()
        if variables is None:
            assert "eventbus retire file" in sink_status(bus, "file")["problem"]["cause"]
        bus.run("stop")
    assert audit.messages == ["one", "two", "three"]


def test_an_event_that_kills_the_daemon_becomes_a_dead_letter(bus, audit):
    (bus.root / "killer.py").write_text(KILLER)
    bus.configure(audit.table + f'[sinks.killer]\ntype = "{bus.root}/killer.py"')
    for message in ("before", "poison", "after"):
        say(bus, message)
    bus.flush()
    (letter,) = bus.json("dead", "list")
    assert (letter["sink"], letter["event"]["data"]["message"]) == ("killer", "poison")
    assert "process died" in letter["reason"]
    assert set(audit.messages) == {"before", "poison", "after"}
    assert sink_status(bus, "killer")["sent"] == 2


def test_sinks_that_fail_or_hang_on_import_harm_no_other(bus, audit):
    (bus.root / "hangs.py").write_text("import time\ntime.sleep(600)")
    (bus.root / "fails.py").write_text("import no_such_module")
    tables = [f'[sinks.{name}]\ntype = "{bus.root}/{name}.py"\n' for name in ("hangs", "fails")]
    bus.configure(audit.table + "".join(tables))
    bus.hook(payload("SessionStart", source="resume"))
    eventually(lambda: audit.events)
    assert "no_such_module" in sink_status(bus, "fails")["problem"]["cause"]
    assert sink_status(bus, "hangs")["backlog"] == 1
    assert "stopped" in bus.run("stop").stdout


def test_events_wait_out_a_locked_database(bus, audit):
    say(bus, "before")
    bus.flush()
    with closing(sqlite3.connect(bus.home.database)) as other:
        other.execute("BEGIN IMMEDIATE")
        say(bus, "locked")
        eventually(lambda: "locked" in bus.log())
    eventually(lambda: audit.messages == ["before", "locked"])


def test_a_damaged_database_is_set_aside_and_new_events_flow(bus, audit):
    say(bus, "before")
    bus.flush()
    bus.run("stop")
    damaged = b"\xff" * 100 + bus.home.database.read_bytes()[100:]
    bus.home.database.write_bytes(damaged)
    say(bus, "after")
    bus.flush()
    assert audit.messages == ["before", "after"]
    assert bus.home.damaged.read_bytes() == damaged
    assert "damaged" in bus.run("status").stdout
    assert "damaged" in bus.hook(payload("SessionStart"))["systemMessage"]


def test_a_daemon_whose_folder_was_deleted_takes_no_events_with_it(bus, audit):
    bus.configure(audit.table + "[daemon]\nidle = 3")
    say(bus, "before")
    bus.flush()
    (old,) = bus.daemons()
    shutil.rmtree(bus.home.root)
    say(bus, "after")
    bus.flush()
    eventually(lambda: old not in bus.daemons())
    assert audit.messages == ["before", "after"]


def test_it_leaves_when_idle_but_not_while_it_owes(bus, audit):
    audit.path.mkdir()  # so the sink cannot write
    bus.configure(audit.table + "[daemon]\nidle = 0.2")
    say(bus, "owed")
    refusal = bus.run("flush", "--timeout", "2", status=1).stderr
    assert "1 event for audit" in refusal or "1 event in the inbox" in refusal
    eventually(lambda: sink_status(bus, "audit")["problem"])
    assert "leaves: " not in bus.log()
    audit.path.rmdir()
    bus.flush()
    eventually(lambda: not bus.daemons())
    assert "leaves: idle" in bus.log()
    assert audit.messages == ["owed"]


def test_it_replaces_itself_after_an_upgrade(bus, audit):
    package = shutil.copytree(Path(eventbus.__file__).parent, bus.root / "site" / "eventbus")
    command = (sys.executable, "-m", "eventbus", "daemon")
    daemon = bus.spawn(
        *command, env={"PYTHONPATH": str(package.parent)}, stderr=subprocess.PIPE, text=True
    )
    assert "runs as process" in daemon.stderr.readline()
    assert "already runs" in bus.run("daemon", status=1).stderr

    with (package / "__init__.py").open("a") as file:
        file.write("import sys; print('new code', file=sys.stderr)\n")
    say(bus, "after")
    bus.flush()
    daemon.send_signal(signal.SIGTERM)
    assert "new code" in daemon.communicate(timeout=30)[1]
    assert (daemon.returncode, audit.messages) == (0, ["after"])
    assert not client.is_running(bus.home)


def test_all_state_is_private_and_free_of_the_config_s_secrets(bus):
    secret = "plain-looking-" + "path-4711"
    bus.configure(f'[sinks.webhook]\nurl = "http://127.0.0.1:{bus.closed_port()}/{secret}"')
    bus.hook(payload("UserPromptSubmit", prompt=f"post it to /{secret}"))
    eventually(lambda: sink_status(bus, "webhook")["problem"])
    shown = bus.run("status").stdout + bus.run("events", "--json").stdout
    bus.run("stop")
    assert secret not in shown
    for path in (bus.home.root, *bus.home.root.rglob("*")):
        assert path.stat().st_mode & 0o077 == 0, path
        assert not path.is_file() or secret.encode() not in path.read_bytes(), path
