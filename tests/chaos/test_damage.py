"""Damage to the database file while the daemon runs."""

import json
import sqlite3
from contextlib import closing

import pytest

from eventbus import client
from tests.sandbox import eventually, payload, read_json_lines

BACKLOG = 1500  # more than a lane has in hand


@pytest.fixture
def audit(bus):
    path = bus.root / "audit.jsonl"
    bus.configure(f'sinks.file.path = "{path}"')
    return path


def messages(audit):
    return [event["data"]["message"] for event in read_json_lines(audit)]


def test_damage_in_the_middle_costs_only_the_events_that_it_hit(bus, audit):
    audit.mkdir()  # pauses the sink
    sent = [f"message {n:04}" for n in range(BACKLOG)]
    bus.run("emit", input="\n".join(json.dumps(payload("Notification", message=m)) for m in sent))
    eventually(lambda: not client.inbox_size(bus.home, 1))
    with closing(sqlite3.connect(bus.home.database)) as other:
        eventually(lambda: other.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0] == 0)
        (page,) = other.execute("PRAGMA page_size").fetchone()
    with bus.home.database.open("r+b") as file:
        content = file.read()
        start = content.index(b'"message":"message 1000"') // page * page
        file.seek(start)
        file.write(b"\xff" * page)
    hit = [message for message in sent if message.encode() in content[start : start + page]]

    audit.rmdir()
    bus.flush()
    bus.hook(payload("Notification", message="fresh"))
    bus.flush()
    assert list(dict.fromkeys(messages(audit))) == [m for m in sent if m not in hit] + ["fresh"]
    status = bus.json("status")
    assert status["counters"]["damaged"] == len(hit)
    assert any(str(bus.home.damaged) in warning for warning in status["warnings"])


def test_a_damaged_counter_does_not_swallow_new_events(bus, audit):
    bus.hook(payload("Notification", message="before"))
    bus.flush()
    with closing(sqlite3.connect(bus.home.database)) as other, other:
        other.execute("DELETE FROM sqlite_sequence")
    bus.hook(payload("Notification", message="after"))
    bus.flush()
    assert messages(audit) == ["before", "after"]
    assert bus.home.damaged.exists()
