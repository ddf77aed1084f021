import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eventbus.intake import records
from tests.sandbox import eventually, payload, read_json_lines

EVENTS = [payload("Tick", n=n, text='}{ "\\ \u2028 é', more=[{"event": {}}]) for n in range(3)]
LINES = [json.dumps(event, ensure_ascii=False) for event in EVENTS]
LAYOUTS = [
    "\n".join(LINES),
    "\ufeff" + "\r\n\r\n".join(LINES) + "\r\n",
    "".join(LINES),
    "[\n" + ",\n".join(LINES) + "\n]\n",
    "\n".join(json.dumps(event, indent=2) for event in EVENTS),
    *(json.dumps(EVENTS, indent=indent) for indent in (None, 0, 2, "\t")),
]


def split(text, size=1 << 20):
    splitter = records.Splitter()
    chunks = [text[at : at + size] for at in range(0, len(text), size)]
    return [record for chunk in [*chunks, b""] for record in splitter.feed(chunk)]


@given(st.sampled_from(LAYOUTS), st.integers(1, 400))
def test_any_layout_in_any_pieces_gives_the_same_events(layout, size):
    assert [json.loads(record.text) for record in split(layout.encode(), size)] == EVENTS


@given(st.integers(1, len(LINES[0]) - 1), st.binary(max_size=8))
def test_a_broken_line_costs_no_other(length, junk):
    broken = LINES[0].encode()[:length] + junk.replace(b"\n", b"")
    found = split(b"\n".join([broken, LINES[1].encode(), LINES[2].encode()]))
    assert found[0].line == 1
    assert [(one.line, json.loads(one.text)) for one in found[-2:]] == [
        (2, EVENTS[1]),
        (3, EVENTS[2]),
    ]


@pytest.mark.parametrize("indent", [None, 1])
def test_a_record_that_is_too_large_is_not_held(monkeypatch, indent):
    monkeypatch.setattr(records, "MAX_PAYLOAD", 300)
    large = json.dumps({"numbers": list(range(300))}, indent=indent)
    found = split(f"{large}\n{LINES[0]}\n".encode(), 50)
    assert [one.text for one in found] == [None, LINES[0].encode()]


def test_emit_streams_and_reports_bad_lines(bus):
    log = bus.root / "all.jsonl"
    bus.configure(f'[sinks.all]\ntype = "file"\npath = "{log}"\nevents = ["*"]\n')
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    emit = bus.spawn(
        sys.executable, "-m", "eventbus", "emit", env={"EVENTBUS_NESTED": "1"}, **pipes
    )
    emit.stdin.write(LINES[0] + "\n")
    emit.stdin.flush()
    eventually(lambda: read_json_lines(log))  # while stdin is still open

    _, errors = emit.communicate(f'{{"cut": \n{LINES[1]}\n{{"a": 1}}\n{LINES[1]}')
    assert emit.returncode == 1
    assert "line 2: not JSON" in errors
    assert "line 4: it has no hook_event_name" in errors
    assert "took 3 events and refused 2" in errors
    bus.flush()
    assert [(e["data"]["n"], e["nested"]) for e in read_json_lines(log)] == [
        (0, True),
        (1, True),
        (1, True),
    ]
    assert len(list(bus.home.rejected.iterdir())) == 2
