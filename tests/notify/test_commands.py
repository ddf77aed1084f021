"""`eventbus test` and `eventbus mute`."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner

from eventbus.cli import main
from eventbus_sinks.notify.silence import muted_until
from tests.notify import services
from tests.receiver import Answer


@pytest.fixture
def run(bus, receiver, monkeypatch):
    monkeypatch.chdir(bus.project)
    url = f"{receiver.url}/MARKER-path"
    bus.configure(
        f"""
        sinks.slack.url = "{url}"
        sinks.webhook.url = "{url}"
        sinks.blog = {{ type = "discord", url = "{url}", projects = ["blog"] }}
        sinks.grave = {{ type = "slack", url = "{url}", min_severity = "error" }}
        sinks.team = {{ type = "slack", url = "{url}", run_on = "workers" }}
        sinks.audit = {{ type = "file", path = "{bus.root}/audit.jsonl" }}
        sinks.job = {{ type = "command", command = ["true"], events = "Stop", projects = "blog" }}
        redis.url = "redis://127.0.0.1:{receiver.port}"
        """
    )

    def run(*args, status=0):
        result = CliRunner().invoke(main, args, env=bus.env, catch_exceptions=False)
        assert result.exit_code == status, result.output
        assert "MARKER" not in result.output
        return result

    return run


def test_a_dry_run_prints_what_a_real_run_sends(run, receiver):
    receiver.answer = services.slack_webhook
    printed = json.loads(run("test", "slack", "--dry-run").stdout)
    assert not receiver.requests

    assert run("test", "slack").stdout == "slack accepted a sample Stop.\n"
    assert receiver.accepted == [printed]


def test_the_sample_is_one_that_the_sink_takes(run, receiver, bus):
    assert "sample StopFailure" in run("test", "grave").stdout
    run("test", "webhook", "--event", "PermissionRequest")
    assert receiver.accepted[-1]["session"]["state"] == "waiting"
    run("test", "audit")
    assert json.loads((bus.root / "audit.jsonl").read_text())["session_id"] == "eventbus-test"


def test_a_channel_is_tried_outside_its_filter_but_a_job_is_not(run, receiver):
    assert "no match for projects" in run("test", "blog").stderr
    assert len(receiver.accepted) == 1
    assert "sample Stop: no match for projects" in run("test", "job", status=1).stderr


def test_a_refusal_is_explained(run, receiver):
    receiver.script(Answer(404, "no_service /MARKER-path"), Answer(400, "invalid_blocks"))
    assert "wrong or was revoked): no_service" in run("test", "slack", status=1).stderr
    assert "refused it: HTTP 400: invalid_blocks" in run("test", "slack", status=1).stderr
    receiver.stop()
    assert "connection refused" in run("test", "slack", status=1).stderr


@pytest.mark.parametrize(
    ("args", "complaint"),
    [
        (("test", "slak"), "did you mean 'slack'"),
        (("test", "cleanup"), "real sessions only"),
        (("test", "slack", "--event", "stop"), "did you mean 'Stop'"),
        (("test", "grave", "--event", "Stop"), "min_severity is error"),
        (("mute", "60"), "such as 30s"),
        (("mute", "9" * 400 + "w"), "longest mute"),
    ],
)
def test_a_mistake_is_named(run, args, complaint):
    assert complaint in run(*args, status=1).stderr


def test_mute_reaches_the_channels_on_this_host_and_says_so(run, bus):
    def until(name):
        return muted_until(bus.home.sink_folder(name), datetime.now(UTC))

    said = run("mute", "1h").stdout
    assert "slack: muted for 1h" in said
    assert "team: not muted. It runs on workers" in said
    assert until("slack") - datetime.now(UTC) <= timedelta(hours=1)
    assert until("webhook") is None
    assert "blog: muted for" in run("mute").stdout
    assert "is muted" in run("test", "slack").stderr

    assert "slack: not muted" in run("mute", "OFF").stdout
    assert until("slack") is None
