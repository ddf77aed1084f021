"""Single faults, each of which once broke the promise or stalled the bus."""

import os
import subprocess
import sys
import time

import pytest

from eventbus import client
from eventbus.hook import shim
from eventbus.intake.inbox import Inbox
from tests.chaos.full_disk import SCENARIOS
from tests.chaos.machine import HERE, in_own_mounts
from tests.sandbox import eventually, payload, read_json_lines

FRAIL = """
import errno, os
from eventbus import Sink

class Frail(Sink):
    def send(self, event):
        if event.data["message"] == "poison":
            os._exit(9)
        if event.data["message"] == "large":
            raise OSError(errno.ENOSPC, "No space left on device")
"""


def say(bus, message):
    bus.hook(payload("Notification", message=message))


def heard(bus):
    return [event["data"]["message"] for event in read_json_lines(bus.root / "audit.jsonl")]


def sink_status(bus, name):
    return next((one for one in bus.json("status")["sinks"] if one["name"] == name), {})


@pytest.fixture
def config(bus):
    (bus.root / "frail.py").write_text(FRAIL)
    text = f"""
        intake.redact = ["ACME-[0-9]+"]
        sinks.file.path = "{bus.root}/audit.jsonl"
        sinks.frail.type = "{bus.root}/frail.py"
    """
    bus.configure(text)
    return text


@pytest.mark.parametrize("scenario", [one.__name__ for one in SCENARIOS])
def test_on_a_full_disk(scenario, tmp_path):
    command = [sys.executable, "-m", "tests.chaos.full_disk", scenario, tmp_path]
    subprocess.run(in_own_mounts(command), cwd=HERE.parents[1], check=True)


def test_a_config_that_is_blank_or_gone_while_it_is_saved_removes_nothing(bus, config):
    say(bus, "before")
    bus.flush()
    bus.configure("")
    say(bus, "blank ACME-1")
    eventually(lambda: not client.inbox_size(bus.home))
    bus.home.config.unlink()
    say(bus, "gone")
    eventually(lambda: not client.inbox_size(bus.home))
    bus.configure(config)
    bus.flush()
    assert [message.split()[0] for message in heard(bus)] == ["before", "blank", "gone"]
    assert "ACME-1" not in heard(bus)[1]


def test_a_sink_that_finds_the_disk_full_is_paused_and_keeps_its_events(bus, config):
    say(bus, "large")
    frail = eventually(
        lambda: (one := sink_status(bus, "frail")) and (one["problem"] or one["dead"]) and one
    )
    assert (frail["dead"], frail["backlog"]) == (0, 1)
    assert "No space left" in frail["problem"]["cause"]


def test_a_crash_delays_nothing_until_the_next_hook(bus, config):
    say(bus, "poison")
    eventually(lambda: "frail gave up" in bus.log() and "poison" in heard(bus), timeout=40)


async def test_a_draft_is_left_to_its_hook_when_the_disk_s_clock_is_behind(tmp_path):
    draft = tmp_path / f".{shim.new_id()}"
    draft.touch()
    os.utime(draft, (time.time() - 3600,) * 2)
    assert await Inbox(tmp_path).peek(1) == []
