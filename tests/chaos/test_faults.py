"""Single faults, each of which once broke the promise or stalled the bus."""

import json
import os
import subprocess
import sys
import time

import pytest

from eventbus import client
from eventbus.hook import shim
from eventbus.intake.batches import BATCH_FILES, Intake
from eventbus.intake.inbox import Inbox
from eventbus.privacy.redact import Redactor
from eventbus.privacy.scrub import Scrubber
from eventbus.queue.sqlite import SqliteQueue
from tests.chaos.full_disk import SCENARIOS
from tests.chaos.machine import HERE, in_own_mounts, needs_linux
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
PICKY = """
import anyio
from eventbus import Reject, Sink

class Picky(Sink):
    batch_size, timeout = 10, 600

    async def send_batch(self, events):
        if len(events) > 1:
            raise Reject("one at a time")
        if events[0].data["message"] == "slow":
            await anyio.sleep_forever()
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


@needs_linux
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


def test_the_events_of_a_failed_batch_are_settled_as_they_go(bus):
    """Or each crash would start the whole batch again, and use up its first events' attempts."""
    (bus.root / "picky.py").write_text(PICKY)
    bus.configure(f'sinks.picky.type = "{bus.root}/picky.py"')
    lines = [json.dumps(payload("Notification", message=text)) for text in ("a", "b", "slow")]
    bus.run("emit", input="\n".join(lines))
    eventually(lambda: sink_status(bus, "picky").get("sent") == 2)


async def test_a_loss_is_counted_once_although_the_daemon_dies_in_a_backlog(bus):
    bus.home.create()
    (bus.home.inbox / shim.new_id(1)).touch()
    for _ in range(BATCH_FILES + 1):
        client.submit(bus.home, b'{"hook_event_name": "Notification"}')
    async with SqliteQueue.open(bus.home.database) as queue:
        for _ in range(2):
            await Intake(bus.home, queue, Scrubber(Redactor())).take_batch()
        assert (await queue.totals()).counters == {"lost": 1}


async def test_a_draft_is_left_to_its_hook_when_the_disk_s_clock_is_behind(tmp_path):
    draft = tmp_path / f".{shim.new_id()}"
    draft.touch()
    os.utime(draft, (time.time() - 3600,) * 2)
    assert await Inbox(tmp_path).peek(1) == []
