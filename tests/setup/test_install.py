import json
import stat
import sys
import tomllib

import pytest

from eventbus import client
from eventbus.registration.command import hook_command
from eventbus.registration.registered import registered_hooks
from eventbus.registration.settings_file import SettingsFile
from eventbus.setup.config_file import edit_toml
from eventbus.setup.installer import backup_path
from tests.sandbox import eventually, payload

THEIRS = """{
    "env": {"API_KEY": "hunter2"},
    "hooks": {
        "Stop": [ { "hooks": [{"type": "command", "command": "say d\\u00f6ne"}] } ]
    },
    "cleanupPeriodDays": 3.0e1
}
"""
SLACK = "https://hooks.slack.com/services/T0/B0/hunter2hunter2"


def events_in(path):
    return {hook.event for hook in SettingsFile.read(path).hooks}


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_a_first_install_registers_the_shim_and_writes_a_private_config(
    bus, cli, settings, pretend_client
):
    pretend_client("2.1.358")
    cli("install")

    hooks = SettingsFile.read(settings).hooks
    assert {hook.event for hook in hooks if hook.is_async} == {"PostToolUse", "PostToolUseFailure"}
    assert {"SessionStart", "Stop", "Interrupt", "PreCompact", "SessionEnd"} <= events_in(settings)
    assert all(hook.command == hook_command(bus.home) and hook.timeout for hook in hooks)
    assert bus.home.config.read_text().startswith("#")
    assert (mode(bus.home.config), mode(bus.home.root)) == (0o600, 0o700)


@pytest.mark.parametrize(
    "original",
    [
        None,
        "",
        "{ }",
        '{"hooks": {}}',
        '{"hooks": {"Stop": [\n]}}',
        THEIRS,
        "\ufeff" + THEIRS.replace("\n", "\r\n"),
    ],
)
def test_two_installs_and_an_uninstall_leave_the_settings_as_they_were(cli, settings, original):
    if original is not None:
        settings.write_bytes(original.encode())

    cli("install")
    installed = settings.read_bytes()
    assert "up to date" in cli("install")
    assert settings.read_bytes() == installed
    cli("install", "--approvals")
    cli("uninstall")

    assert (settings.read_bytes().decode() if settings.exists() else None) == original


def test_what_the_user_changed_after_the_install_outlives_the_uninstall(cli, settings):
    cli("install")
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"model": "opus"}))
    cli("install", "--approvals")
    cli("uninstall")
    assert json.loads(settings.read_text()) == {"model": "opus"}


def test_link_and_mode_are_kept_and_the_backup_is_private(bus, cli, settings):
    target = bus.user_home / "dotfiles.json"
    target.write_text(THEIRS)
    target.chmod(0o664)
    settings.symlink_to(target)

    output = cli("install")

    backup = backup_path(bus.home, settings)
    assert (settings.is_symlink(), mode(target)) == (True, 0o664)
    assert "Stop" in events_in(target)
    assert (backup.read_text(), mode(backup)) == (THEIRS, 0o600)
    assert str(backup) in output


@pytest.mark.parametrize("command", ["install", "uninstall"])
def test_invalid_settings_are_refused_and_nothing_is_written(bus, cli, settings, command):
    settings.write_text("{\n// mine\n}")
    assert f"{settings}, line 2: comments" in cli(command, status=1)
    assert settings.read_text() == "{\n// mine\n}"
    assert not bus.home.config.exists()


@pytest.mark.parametrize(
    ("folder", "message"), [("/".join(["x" * 200] * 2), "over 400 bytes"), ("\udce9", "not UTF-8")]
)
def test_a_state_path_that_cannot_work_is_refused(bus, cli, settings, monkeypatch, folder, message):
    monkeypatch.setenv("EVENTBUS_HOME", str(bus.root / folder))
    assert message in cli("install", status=1)
    assert not settings.exists()


def test_a_dry_run_shows_our_changes_alone_and_makes_none(bus, cli, settings):
    settings.write_text(THEIRS)
    before = sorted(bus.root.rglob("*"))

    output = cli("install", "--dry-run", "--slack", SLACK)

    assert "+ SessionEnd" in output
    assert "sinks.slack.url" in output
    assert "hunter2" not in output
    assert (sorted(bus.root.rglob("*")), settings.read_text()) == (before, THEIRS)
    cli("install")
    assert "- SessionEnd" in cli("uninstall", "--dry-run")
    assert "SessionEnd" in events_in(settings)


def test_project_and_named_files_are_remembered(bus, cli, settings):
    project, named = bus.project / ".claude/settings.local.json", bus.project / "ci é.json"
    cli("install", "--project")
    cli("install", "--settings", named.name)
    assert {hook.file for hook in registered_hooks(bus.home)} == {project, named}
    assert not settings.exists()

    assert f"--settings '{named}'" in cli("uninstall", "--project")
    assert {hook.file for hook in registered_hooks(bus.home)} == {named}


@pytest.mark.parametrize(
    ("version", "known"), [("2.1.335", True), ("2.10.0", True), ("2.1.334", False), (None, False)]
)
def test_newer_events_need_a_client_that_knows_them(cli, settings, pretend_client, version, known):
    if version:
        pretend_client(version)
    assert ("Left out Interrupt" in cli("install")) != known
    assert ("Interrupt" in events_in(settings)) == known


def test_a_stated_version_holds_until_auto(cli, settings, pretend_client):
    pretend_client("2.1.358")
    cli("install", "--client-version", "2.1.200")
    cli("install")
    assert "Interrupt" not in events_in(settings)
    cli("install", "--client-version", "auto")
    assert "Interrupt" in events_in(settings)


def test_a_client_without_the_exec_form_is_refused(cli, settings, pretend_client):
    pretend_client("2.1.138")
    assert "2.1.139 or newer" in cli("install", status=1)
    assert not settings.exists()


def test_hooks_follow_the_config(bus, cli, settings):
    bus.configure("""
        [sinks.file]
        path = "~/audit.jsonl"
        events = ["PreToolUse", "CwdChanged", "Task*", "WorktreeCreate", "MessageDisplay"]

        [[rules]]
        action = "deny"
        tools = ["Edit", "Write"]
        paths = ["**/.env"]
        reason = "Secrets are edited by hand."
    """)
    cli("install", "--approvals")
    extended = SettingsFile.read(settings).hooks
    bus.configure("")
    cli("install")
    plain = SettingsFile.read(settings).hooks

    assert {(h.event, h.module, h.matcher, h.is_async) for h in extended if h not in plain} == {
        ("PreToolUse", "shim", None, True),
        ("CwdChanged", "shim", None, False),
        ("PreToolUse", "gate", "Edit|Write", False),
        ("PermissionRequest", "approve", None, False),
    }


def test_flags_edit_the_config_and_never_print_a_url(bus, cli):
    bus.configure("# mine\n[retention]\ndays = 3  # short\n")
    urls = {
        "slack": SLACK,
        "teams": "https://a.logic.azure.com/workflows/1/triggers/manual/paths/invoke?sig=hunter2",
        "discord": "https://discord.com/api/webhooks/1/hunter2",
        "webhook": "https://example.com/hunter2",
    }
    flags = [part for name, url in urls.items() for part in (f"--{name}", url)]

    output = cli("install", *flags, "--redis", "-", input="redis://:hunter2@example.com/0\n")

    text = bus.home.config.read_text()
    assert text.startswith("# mine\n[retention]\ndays = 3  # short\n")
    assert {name: sink["url"] for name, sink in tomllib.loads(text)["sinks"].items()} == urls
    assert tomllib.loads(text)["redis"] == {"url": "redis://:hunter2@example.com/0"}
    assert mode(bus.home.config) == 0o600
    assert "hunter2" not in output


@pytest.mark.parametrize(
    ("config", "flag", "url", "message"),
    [
        ("", "--slack", "hunter2", "sinks.slack.url"),
        ("", "--redis", "http://hunter2", "redis.url"),
        ("[sinks.slack]\ntype = 'file'", "--slack", SLACK, "another type"),
        ("[retention\n", "--slack", SLACK, "line 1"),
        ("sinks = 3", "--slack", SLACK, "sinks"),
    ],
)
def test_a_bad_url_or_config_changes_nothing(bus, cli, settings, config, flag, url, message):
    bus.configure(config)
    output = cli("install", flag, url, status=1)
    assert message in output
    assert "hunter2" not in output
    assert (bus.home.config.read_text(), settings.exists()) == (config, False)


@pytest.mark.parametrize(
    "text",
    [
        "# only a comment",
        "\ufeff[sinks.a]\r\nx = 1\r\n\r\n# about rules\r\n[[rules]]\r\ny = 2\r\n",
        "[sinks.a]\nx = 1\n[ui]\nport = 1\n[sinks.b]\nx = 2\n",
        "sinks.a.x = 1\nui.port = 1\n",
        "sinks = { a = { x = 1 } }\n",
        "[sinks]\na = { x = 1 }\n",
        "[sinks.slack]\nurl = { file = '~/url' }  # old\nx = 1\n",
        "[sinks.slack.url]\nfile = '~/url'\n",
        "[sinks.slack.fields]\nx = 'y'\n",
    ],
)
def test_an_edit_changes_one_value_in_any_layout(text):
    expected = tomllib.loads(text.removeprefix("\ufeff"))
    expected.setdefault("sinks", {}).setdefault("slack", {})["url"] = 'a"b'

    edited = edit_toml(text, {("sinks", "slack"): {"url": 'a"b'}})

    assert tomllib.loads(edited.removeprefix("\ufeff")) == expected
    assert [edited.count(mark) for mark in "#\ufeff"] == [text.count(mark) for mark in "#\ufeff"]
    assert edited.count("\r") == (edited.count("\n") if "\r" in text else 0)


def test_each_name_of_the_interpreter_gives_the_same_hooks(bus, cli, monkeypatch):
    monkeypatch.setattr(sys, "prefix", "/venv")
    monkeypatch.setattr(sys, "executable", "/venv/bin/python3.11")
    cli("install")
    monkeypatch.setattr(sys, "executable", "/venv/bin/python3")
    assert "up to date" in cli("install")


def test_install_replaces_a_running_daemon_and_uninstall_stops_it(bus):
    bus.hook(payload("Stop"))
    old = eventually(lambda: client.daemon_pid(bus.home))

    bus.run("install")
    assert eventually(lambda: client.daemon_pid(bus.home)) != old
    bus.run("uninstall")
    assert not client.is_running(bus.home)


def test_a_link_to_itself_and_a_place_that_cannot_be_written_are_named(bus, cli, settings):
    settings.symlink_to(settings)
    assert f"cannot read {settings}" in cli("install", status=1)

    settings.unlink()
    bus.home.root.write_text("a file")
    assert f"cannot write {bus.home.root}: File exists. EVENTBUS_HOME" in cli("install", status=1)
    assert not settings.exists()
