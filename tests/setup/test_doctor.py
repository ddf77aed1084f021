import json
import shutil
import signal
from pathlib import Path

import anyio
import msgspec
import pytest
from click.testing import CliRunner

import eventbus
from eventbus.cli import main
from eventbus.home import Home
from eventbus.queue.redis import RedisQueue
from eventbus.registration.command import hook_command
from eventbus.settings import load_settings
from eventbus.setup.doctor import delivery, storage
from eventbus.setup.doctor.hooks import check_hooks, check_switches
from tests.receiver import Answer, Receiver
from tests.redis_server import RedisServer
from tests.sandbox import eventually, payload

PYTHON = hook_command(Home.from_env())[0]
RULE = "[[rules]]\naction = 'deny'\ntools = ['Bash']\nreason = 'No.'"


def troubles(findings):
    """Each finding that needs the user, as one line."""
    return "\n".join(
        f"{one['state']}: {one['detail']} → {one['fix']}"
        for one in findings
        if one["state"] in ("warning", "fault")
    )


def hook_troubles(bus):
    findings = [*check_hooks(bus.home, load_settings(bus.home)), *check_switches(bus.home)]
    return troubles(msgspec.to_builtins(findings))


def doctor(cli, status=1):
    return troubles(json.loads(cli("doctor", "--json", status=status)))


def replace(path, old, new):
    assert json.dumps(str(old)) in path.read_text()
    path.write_text(path.read_text().replace(json.dumps(str(old)), json.dumps(str(new))))


def change(path, edit):
    values = json.loads(path.read_text())
    edit(values)
    path.write_text(json.dumps(values))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda bus, file: file.unlink(), "none is registered"),
        (lambda bus, file: change(file, lambda v: v["hooks"].pop("Stop")), "outdated: Stop"),
        (
            lambda bus, file: change(file, lambda v: v["hooks"]["Stop"].extend(v["hooks"]["Stop"])),
            "the Stop hook is there twice",
        ),
        (lambda bus, file: replace(file, PYTHON, "/gone/python"), "python, which is gone"),
        (lambda bus, file: replace(file, PYTHON, "/bin/sh"), "another installation"),
        (lambda bus, file: replace(file, bus.home.root, "/other"), "they feed /other"),
        (lambda bus, file: bus.configure(RULE), "PreToolUse (for rules)"),
        (lambda bus, file: bus.configure("approvals.enabled = true"), "(for approvals)"),
    ],
)
def test_each_fault_of_the_hooks_is_named_and_its_fix_works(bus, cli, settings, damage, message):
    cli("install")
    damage(bus, settings)

    found = hook_troubles(bus)
    assert found.startswith("fault")
    assert message in found
    assert "`eventbus install`" in found
    cli("install")
    assert hook_troubles(bus) == ""


def test_a_client_that_became_older_than_its_hooks_is_a_fault(bus, cli, pretend_client):
    pretend_client("2.1.358")
    cli("install")
    pretend_client("2.1.328")
    assert "2.1.328 does not know Interrupt" in hook_troubles(bus)


def test_only_differing_hooks_in_two_files_are_doubled(bus, cli):
    project = bus.project / ".claude/settings.local.json"
    cli("install")
    cli("install", "--project")
    assert hook_troubles(bus) == ""
    replace(project, PYTHON, "/bin/sh")
    assert f"own copy → Run `eventbus uninstall --settings {project}`" in hook_troubles(bus)


def test_whatever_switches_hooks_off_is_found(bus, cli, settings, monkeypatch):
    cli("install")
    monkeypatch.setenv("EVENTBUS_DISABLE", "1")
    change(settings, lambda values: values.update(env={"EVENTBUS_DISABLE": "1"}))
    (bus.project / ".claude").mkdir()
    (bus.project / ".claude/settings.json").write_text('{"disableAllHooks": true}')

    shell, user, project = hook_troubles(bus).splitlines()
    assert "set in this shell" in shell
    assert f"{settings} sets EVENTBUS_DISABLE" in user
    assert "shop/.claude/settings.json sets disableAllHooks" in project


def test_broken_files_are_all_reported_in_one_run(bus, cli, settings):
    settings.write_text("{\n,}")
    bus.configure("[retention]\ndais = 3")
    bus.home.root.mkdir()
    bus.home.root.chmod(0o755)
    found = doctor(cli)
    for message in (f"{settings}, line 2", "did you mean 'days'", f"chmod 700 {bus.home.root}"):
        assert message in found

    bus.configure("[sinks.slak]")
    shutil.rmtree(bus.home.root)
    bus.home.root.write_text("a file in its place")
    found = doctor(cli)
    assert "did you mean 'slack'" in found
    assert f"cannot write in {bus.home.root}" in found


def test_a_full_disk_is_a_fault(cli, monkeypatch):
    monkeypatch.setattr(storage, "LOW_SPACE", 10**18)
    assert "Free some space" in doctor(cli)


def test_a_hook_that_cannot_run_is_reported_with_its_error(bus, cli, settings):
    cli("install")
    replace(settings, Path(eventbus.__file__).parent, bus.project)
    assert "the hook failed: ModuleNotFoundError" in doctor(cli)


def test_a_daemon_that_crashes_is_reported_with_the_cause_from_its_log(bus, cli):
    cli("install")
    bus.home.wake.mkdir()
    assert "it does not come up. Its log says: " in (found := doctor(cli))
    assert str(bus.home.wake) in found

    bus.home.wake.rmdir()
    assert doctor(cli, status=0) == ""  # at once, although hooks still hold off


def test_a_bus_goes_from_healthy_to_failing_to_suspended(bus, cli):
    with Receiver(Answer(503)) as down, Receiver(Answer(400)) as picky:
        bus.configure(f"""
            sinks.down = {{ type = "webhook", url = "{down.url}/hunter2hunter2" }}
            sinks.picky = {{ type = "webhook", url = "{picky.url}/hunter2hunter2" }}
        """)
        cli("install")
        output = cli("doctor")
        assert "reached the daemon" in output
        assert "No faults." in output
        assert json.loads(cli("events", "--json") or "[]") == []  # a probe is no event

        bus.play([b"not JSON", payload("Stop")])
        eventually(lambda: down.requests and picky.requests)
        eventually(lambda: doctor(cli, status=None).count("fault") == 2)
        found = doctor(cli)

    assert "fault: down has failed" in found
    assert "fault: picky has 1 dead letter" in found
    assert "warning: 1 event could not be parsed" in found
    assert "hunter2" not in found

    [daemon] = bus.daemons()
    daemon.send_signal(signal.SIGSTOP)
    assert f"it is suspended → Run `kill -CONT {daemon.pid}`" in doctor(cli)


def test_redis_without_persistence_without_a_worker_and_out_of_reach(bus, cli):
    async def enrol(settings):
        async with RedisQueue.open(settings) as queue:
            await queue.enrol("team", "webhook")

    with RedisServer(bus.root / "redis", aof=False) as server:
        cli("install", "--redis", server.url)
        assert doctor(cli, status=0).startswith("warning: Redis has no persistence")

        anyio.run(enrol, server.settings())
        bus.hook(payload("Stop"))
        bus.flush()
        assert "fault: team has 1 event waiting, and no worker" in doctor(cli)

    found = doctor(cli)
    assert "Check the server and [redis] url" in found
    assert server.password not in found


def test_a_sink_that_only_the_daemon_refuses_is_a_fault(bus, cli):
    bus.configure(job := '[sinks.lint]\ntype = "command"\ncommand = ["true"]\n')
    cli("install")
    assert doctor(cli, status=0) == ""

    bus.configure(job + 'tools = ["Edit"]')  # the daemon runs on with the last good options

    assert "`tools` and `paths` never match Stop" in cli("status")
    assert "`tools` and `paths` never match Stop" in doctor(cli)


def test_a_sink_that_prints_and_hangs_as_it_loads_is_named(bus, cli, monkeypatch):
    monkeypatch.setattr(delivery, "IMPORT_SECONDS", 0.2)
    (bus.root / "slow.py").write_text("import time\nprint('hello')\ntime.sleep(3)")
    bus.configure(f'[sinks.slow]\ntype = "{bus.root}/slow.py"')

    result = CliRunner().invoke(main, ["doctor", "--json"])

    assert "sinks.slow: its import did not end" in troubles(json.loads(result.stdout))


def test_losses_are_told_until_they_are_dismissed_and_new_ones_again(bus, cli):
    cli("install")
    for number, told in ((2, "2 events could not be parsed"), (1, "1 event could not be parsed")):
        bus.play([b"not JSON"] * number)
        cli("flush")
        assert told in cli("status")
        assert told in doctor(cli, status=0)

        assert "parsed" not in cli("status", "--dismiss") + doctor(cli, status=0)

    assert json.loads(cli("status", "--json"))["counters"]["unreadable"] == 3
