from pathlib import Path

import pytest

from eventbus.errors import UserError
from eventbus.home import Home
from eventbus.plugins import load_sink, secrets_of
from eventbus.settings import load_settings, parse_settings

SECRET = "s3cr3t-" + "marker-0123456789"
WEBHOOK = f'[sinks.team]\ntype = "webhook"\nurl = "https://example.com/{SECRET}"\n'


def load(text):
    settings = parse_settings(text, Path("config.toml"))
    return {name: load_sink(name, sink) for name, sink in settings.sinks.items()}


def test_the_default_sinks_stay_on_until_turned_off():
    assert list(load("")) == ["tasks", "checkpoint", "cleanup", "history"]
    assert list(load(WEBHOOK + "[sinks.cleanup]\nenabled = false")) == [
        *("tasks", "checkpoint", "history", "team")
    ]


def test_a_default_sink_under_another_name_is_still_that_sink():
    renamed = '[sinks.tmp]\ntype = "cleanup"\nkeep = 60\n'
    assert list(load(renamed)) == list(load(""))
    assert load(renamed)["cleanup"].options.keep == 60
    with pytest.raises(UserError, match="only one 'cleanup' sink"):
        load(renamed + "[sinks.cleanup]")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[sink.team]", "config.toml: sink: unknown key (did you mean 'sinks'?)"),
        ("[retention]\nDays = 1", "config.toml: retention.Days: unknown key (did you mean 'days'"),
        ("[retention]\ndays = 0", "retention.days: input should be greater than 0"),
        ("_env_file = '.env'", "_env_file: unknown key"),
        (WEBHOOK + "evnts = []", "sinks.team.evnts: unknown key (did you mean 'events'?)"),
        (WEBHOOK + "events = ['Stopp']", "sinks.team.events: unknown event 'Stopp' (did you mean"),
        (WEBHOOK.replace("url", "ur"), "sinks.team.ur: unknown key (did you mean 'url'?)"),
        (WEBHOOK.replace("webhook", "webhok"), "(did you mean 'webhook'?)"),
        (WEBHOOK.replace("team", "Team"), "the name 'Team' may hold only a-z"),
        (WEBHOOK.replace("[sinks.team]", "[[sinks]]"), "each sink is a table with a name"),
        (WEBHOOK + f"timeout = '{SECRET}'", "sinks.team.timeout: expected a time span"),
        (WEBHOOK + f"secret = {SECRET}", "config.toml: not valid TOML: Invalid value (at line 4"),
        ("[sinks.webhook]\nurl = { file = '/nowhere' }", "cannot read /nowhere: No such file"),
        ("[sinks.tasks]\nrun_on = 'workers'", "sinks.tasks.run_on: this sink needs the session's"),
        ("[sinks.file]\npath = 'relative'", "the path must start with / or ~"),
        ("[intake]\nredact = ['(']", "intake.redact[1]: not a regular expression"),
        ("[[rules]]\naction = 'deny'\ntool = 'Edit'", "rules[1].tool: unknown key (did you mean"),
        ("x = " + "[" * 5000 + "]" * 5000, "nested"),
    ],
)
def test_an_error_names_the_key_and_no_secret(text, message):
    with pytest.raises(UserError) as caught:
        load(text)
    assert message in str(caught.value)
    assert SECRET not in str(caught.value)


def test_variables_override_and_add(monkeypatch):
    monkeypatch.setenv("EVENTBUS_SINKS__TEAM__URL", "https://example.com/from-env")
    monkeypatch.setenv("EVENTBUS_SINKS__TEAM__EVENTS", '["Stop", "SessionEnd"]')
    monkeypatch.setenv("EVENTBUS_SINKS__TEAM__HEADERS", '{"X-Key": "value"}')
    monkeypatch.setenv("EVENTBUS_SINKS__WEBHOOK__URL", "https://example.com/other")
    monkeypatch.setenv("EVENTBUS_SINKS__UNSET__URL", "")
    monkeypatch.setenv("EVENTBUS_RULES", "[ rules come from the file alone")
    sinks = load(WEBHOOK)
    assert set(secrets_of(sinks["team"].options)) == {"https://example.com/from-env", "value"}
    assert sinks["team"].settings.events == ["Stop", "SessionEnd"]
    assert list(sinks)[-2:] == ["team", "webhook"]

    monkeypatch.setenv("EVENTBUS_RETENTION__DAYS", "soon")
    with pytest.raises(UserError, match=r"^EVENTBUS_RETENTION__DAYS: input should be a valid"):
        load("")


def test_a_secret_can_come_from_a_file_as_people_save_it(tmp_path):
    (tmp_path / "url").write_bytes(b"\xef\xbb\xbfhttps://example.com/hook\r\n\r\n")
    sinks = load(f"[sinks.webhook]\nurl = {{ file = '{tmp_path}/url' }}")
    assert list(secrets_of(sinks["webhook"].options)) == ["https://example.com/hook"]


def test_a_config_file_as_people_save_it(tmp_path):
    home = Home(tmp_path, tmp_path / "config.toml")
    assert load_settings(home).retention.days == 30
    home.config.write_bytes(b"\xef\xbb\xbf\r\n[retention]\r\ndays = 7\r\n")
    assert load_settings(home).retention.days == 7
    home.config.write_text("[retention]\n", "utf-16")
    with pytest.raises(UserError, match="Save it as UTF-8"):
        load_settings(home)


def test_a_local_file_is_a_sink_type(tmp_path):
    path = tmp_path / "mine.py"
    config = f"[sinks.mine]\ntype = '{path}'"
    path.write_text("from eventbus import Sink\nclass Mine(Sink):\n def send(self, event): pass")
    assert load(config)["mine"].cls.__name__ == "Mine"
    path.write_text("import sys\nsys.exit(2)")
    with pytest.raises(UserError, match="cannot be imported: SystemExit: 2"):
        load(config)
    path.write_text("from eventbus import Sink\nclass Mine(Sink): pass")
    with pytest.raises(UserError, match="Mine needs a send method"):
        load(config)
