import os
import stat

import pytest

from eventbus.hook import shim
from eventbus.intake import Intake, batch, batches, inbox, rejected
from eventbus.privacy.redact import Redactor
from eventbus.privacy.scrub import Scrubber
from eventbus.queue.interface import QueueUnavailable
from tests.intake.rig import SCRUBBER, bash
from tests.sandbox import payload

TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "F6g7H8"


async def test_an_event_has_the_name_time_and_stamp_of_its_file(rig):
    env = {"CLAUDE_PROJECT_DIR": "/srv/shop", "TMPDIR": "/scratch/", "EVENTBUS_NESTED": 1}
    name = rig.put(payload("SessionStart", novel={"a": 1}), CLAUDE_CODE_SESSION_ATTENDED=0, **env)
    assert await rig.intake.take_batch() == [name]
    assert await rig.intake.take_batch() == []
    (event,) = await rig.drain()
    assert (event.id, round(event.time.timestamp() * 1e6)) == (name, int(name[:14], 16))
    assert (event.project, event.nested, event.data["novel"]) == ("/srv/shop", True, {"a": 1})
    assert (event.session.attended, event.session.temp_dirs[0]) == (False, "/scratch")
    assert not any(rig.home.inbox.iterdir())


async def test_a_failed_commit_loses_and_doubles_nothing(rig, monkeypatch):
    async def full(*_):
        raise QueueUnavailable

    names = [rig.put(bash("PostToolUse", "ls", tool_use_id=f"t{n}")) for n in range(3)]
    with monkeypatch.context() as patch:
        patch.setattr(rig.queue, "commit", full)
        with pytest.raises(QueueUnavailable):
            await rig.intake.take_batch()
    assert sorted(os.listdir(rig.home.inbox)) == names
    assert [event.id for event in await rig.drain()] == names
    assert (await rig.queue.session("s1")).counts.tool_calls == 3


async def test_a_crash_after_the_commit_doubles_nothing(rig, monkeypatch):
    for body in (payload("PreCompact"), payload("PreCompact"), payload("Stop")):
        rig.put(body)
    commit = rig.queue.commit

    async def commit_and_die(*arguments):
        await commit(*arguments)
        raise SystemError

    with monkeypatch.context() as patch:
        patch.setattr(rig.queue, "commit", commit_and_die)
        with pytest.raises(SystemError):
            await rig.intake.take_batch()
    rig.intake = Intake(rig.home, rig.queue, SCRUBBER)
    assert [event.type for event in await rig.drain()] == ["PreCompact", "Stop"]
    assert (await rig.queue.session("s1")).counts.compactions == 1


async def test_a_backlog_longer_than_memory_drains_in_order(rig, monkeypatch):
    monkeypatch.setattr(inbox, "RUN_LENGTH", 40)
    monkeypatch.setattr(inbox, "BULK_REMOVAL", 100)
    monkeypatch.setattr(inbox, "_BLOATED_BYTES", 0)
    monkeypatch.setattr(batches, "BATCH_FILES", 64)
    names = [rig.put(payload("Tick", n=n), age=n * 37 % 101) for n in range(300)]
    (rig.home.inbox / "odd\nname \udcff").write_text("{}")
    with rig.intake._inbox.opened() as old_folder:
        assert [event.id for event in await rig.drain()] == sorted(names)
        assert os.fstat(old_folder).st_ino != rig.home.inbox.stat().st_ino
    assert stat.S_IMODE(rig.home.inbox.stat().st_mode) == 0o700
    assert os.listdir(rig.home.inbox) == []


async def test_a_batch_is_bounded_in_bytes(rig, monkeypatch):
    monkeypatch.setattr(batch, "BATCH_BYTES", 50_000)
    names = [rig.put(payload("Big", n=n, text="x " * 15_000)) for n in range(3)]
    assert [await rig.intake.take_batch() for _ in range(3)] == [names[:2], names[2:], []]


async def test_a_name_from_a_clock_that_ran_ahead_is_taken(rig):
    name = rig.put(payload("Stop"), age=-3600)
    assert await rig.intake.take_batch() == [name]


async def test_losses_are_counted(rig):
    old, young = (rig.home.inbox / f".{shim.new_id(at)}" for at in (1, 0))
    for path in (old, young, rig.home.inbox / shim.new_id()):
        path.touch()
    os.utime(old, (0, 0))
    rig.put(b"", origin="oversize")
    assert await rig.drain() == []
    assert await rig.counters() == {"lost": 2, "oversize": 1}
    assert list(rig.home.inbox.iterdir()) == [young]


async def test_a_probe_is_remembered_and_is_no_event(rig):
    rig.put({"hook_event_name": "EventbusProbe", "token": "t-1"})
    assert await rig.drain() == []
    assert await rig.queue.recall("probe") == "t-1"


async def test_what_cannot_be_parsed_is_kept_redacted_with_the_reason(rig):
    rig.put(f'{{"hook_event_name": "Stop", "text": "first\\n{TOKEN}'.encode())
    rig.put([1])
    rig.put({"session_id": "s1"})
    rig.put({"hook_event_name": ["Stop"]})
    rig.put(b"x " * (rejected.MAX_BYTES // 2 - 10) + TOKEN.encode() + b" y" * 100_000)
    (rig.home.inbox / shim.new_id()).write_bytes(b"2\0from a newer version")
    good = rig.put(payload("Stop"))
    assert [event.id for event in await rig.drain()] == [good]
    assert await rig.counters() == {"unreadable": 6}
    kept = rig.rejected()
    assert [one["reason"] for one in kept] == [
        "not JSON: unterminated string starting at character 37",
        "not a JSON object",
        "it has no hook_event_name",
        "hook_event_name is not a name of 1 to 100 characters",
        "not JSON: expecting value at character 1",
        "not an inbox file of format 1",
    ]
    assert "first" in kept[0]["text"]
    assert TOKEN[:12] not in str(kept)
    assert max(len(one["text"]) for one in kept) <= rejected.MAX_BYTES
    assert {stat.S_IMODE(p.stat().st_mode) for p in rig.home.rejected.iterdir()} == {0o600}


async def test_only_the_latest_rejected_payloads_are_kept(rig, monkeypatch):
    monkeypatch.setattr(rejected, "MAX_FILES", 3)
    for n in range(8):
        rig.put(f"bad {n}".encode())
        if n == 5:
            await rig.drain()
    await rig.drain()
    assert [one["text"] for one in rig.rejected()] == ["bad 5", "bad 6", "bad 7"]


async def test_a_fault_on_one_payload_holds_up_no_other(rig):
    class Faulty:
        redactor, hash_prompts = SCRUBBER.redactor, False

        def scrub(self, type, data):
            return {"quotient": 1 // data["n"]}

    rig.intake.scrubber = Faulty()
    for n in (0, 1):
        rig.put(payload("Tick", n=n))
    assert [event.data for event in await rig.drain()] == [{"quotient": 1}]
    assert "ZeroDivisionError" in rig.rejected()[0]["reason"]


CALL, OTHER_CALL = (bash("PostToolUse", "ls", tool_use_id=name) for name in ("t1", "t2"))
PROMPT, STOP = payload("UserPromptSubmit", prompt="again"), payload("Stop")


@pytest.mark.parametrize(
    ("bodies", "gap", "origin", "expected"),
    [
        ([CALL, OTHER_CALL, STOP, CALL], 1, "hook", 3),
        ([CALL, CALL], 6, "hook", 2),
        ([STOP, CALL, STOP], 0.1, "hook", 2),
        ([STOP, STOP], 0.1, "http", 1),
        ([STOP, STOP], 1.1, "hook", 2),
        ([PROMPT, STOP, PROMPT, STOP], 0.01, "hook", 4),
        ([STOP, STOP, CALL, CALL], 0.01, "emit", 4),
    ],
)
def test_a_hook_that_is_registered_twice_gives_one_event(story, bodies, gap, origin, expected):
    for body in bodies:
        story.tell(body, after=gap, origin=origin)
    assert len(story.events) == expected


async def test_with_hashed_prompts_no_text_of_a_rejected_payload_stays(rig):
    rig.intake.scrubber = Scrubber(Redactor(), hash_prompts=True)
    rig.put(b'{"hook_event_name": "UserPromptSubmit", "prompt": "my private plan')
    await rig.drain()
    (record,) = rig.rejected()
    assert (record["text"], record["bytes"]) == (None, 66)
