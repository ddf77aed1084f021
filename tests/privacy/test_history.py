import json
import os
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime, timedelta

import pytest

from eventbus import Retry
from eventbus.errors import UserError
from eventbus_sinks.history import store, transcripts
from tests.sandbox import CAPTURES, captured_session, payload, read_json_lines

BASH = {"tool_name": "Bash", "tool_input": {"command": "make"}}
STREAMS = sorted(path.stem for path in (CAPTURES / "sessions").iterdir() if "." not in path.stem)


def ask(text="Add a total", **fields):
    return payload("UserPromptSubmit", prompt=text, **fields)


def edit(path):
    return payload("PostToolUse", tool_name="Edit", tool_input={"file_path": path})


def agent(type, **fields):
    return payload(type, agent_id="a1", agent_type="Explore", **fields)


def days(history):
    rows = store.activity(history.folder, date.min)
    return {row.day.day: (row.prompts, round(row.working_seconds)) for row in rows}


def reply(id, output=40, **changes):
    usage = {"input_tokens": 100, "output_tokens": output, "cache_read_input_tokens": None}
    message = {"id": id, "usage": usage | changes}
    row = {"type": "assistant", "timestamp": "2026-03-02T18:00:00Z", "message": message}
    return json.dumps(row).encode() + b"\n"


@pytest.mark.parametrize("name", STREAMS)
async def test_captured_sessions_add_up_however_often_they_come(history, name):
    stream = captured_session(name)
    types = [one["hook_event_name"] for one in stream]
    for event in history.take(*stream):
        await history.deliver([event, event])
    once = store.report(history.folder, store.Selection(), ["day"])
    await history.deliver(history.events)
    await history.deliver(history.events[::-1])
    assert store.report(history.folder, store.Selection(), ["day"]) == once

    (total,) = once
    typed = [one for one in stream if one["hook_event_name"] == "UserPromptSubmit"]
    assert total.prompts == sum(not one["prompt"].startswith("<task-") for one in typed)
    assert total.tool_failures == types.count("PostToolUseFailure")
    assert total.tool_calls == types.count("PostToolUse") + total.tool_failures
    assert total.subagents == types.count("SubagentStart")
    assert total.compactions == types.count("PreCompact")
    assert sum(total.notifications.values()) == types.count("Notification")


async def test_time_is_split_at_local_midnights_also_when_the_clocks_change(history):
    history.set_clock("2026-03-07 23:50")
    await history.play(ask(), 600 + 23 * 3600 + 300, payload("Stop"))
    assert days(history) == {7: (1, 600), 8: (0, 23 * 3600), 9: (0, 300)}


async def test_a_turn_that_is_found_dead_days_later_counts_on_its_own_day(history):
    await history.play(ask(), 60, payload("PostToolUse", **BASH), 3 * 86_400)
    await history.play(payload("SessionStart", source="resume"))
    assert {day: seconds for day, (_, seconds) in days(history).items() if seconds} == {2: 60}


async def test_the_time_that_an_approved_call_ran_is_work_and_not_waiting(history):
    await history.play(ask(), 5, payload("PermissionRequest", **BASH), 7)
    await history.play(payload("Notification", notification_type="permission_prompt"), 23)
    await history.play(payload("PostToolUse", duration_ms=28_000, **BASH), payload("Stop"))
    found = history.session().session
    assert (found.working_seconds, found.waiting_seconds) == (33, 2)
    assert found.notifications == {"permission_prompt": 1}


async def test_a_denied_prompt_is_taken_back(history):
    await history.play(ask("Never"))
    await history.play(payload("RuleDecided", event="UserPromptSubmit", action="deny"))
    assert (history.session().session.prompts, history.session().requests) == (0, [])


async def test_more_files_and_requests_than_a_summary_holds(history):
    await history.play(ask("0"), *(edit(f"/f{number % 150}") for number in range(200)))
    for number in range(1, 30):
        await history.play(payload("Stop"), ask(str(number)))
    found = history.session()
    assert found.session.files_changed == len(found.files) == 150
    assert [request.text for request in found.requests] == list(map(str, range(30)))


async def test_a_session_resumed_after_the_bus_forgot_it_goes_on_counting(history):
    await history.play(ask(), 10, payload("Stop"), ask(), 10, payload("Stop"), 86_400)
    history.forget_sessions()
    await history.play(ask(), 5, payload("Stop"))
    await history.deliver(history.events)
    assert days(history) == {2: (2, 20), 3: (1, 5)}


async def test_text_expires_and_totals_stay(history):
    history.now = datetime.now(UTC) - timedelta(days=3)
    await history.play(ask("old request"), agent("SubagentStart"), 4)
    await history.play(agent("SubagentStop", last_assistant_message="old result"), payload("Stop"))
    assert history.session().subagents[0].result == "old result"
    await history.play(2 * 86_400, ask("new request"))

    history.configure(keep_text="2d")
    await history.sink.maintain()
    await history.deliver(history.events)
    found = history.session()
    assert [request.text for request in found.requests] == ["new request"]
    assert (found.session.prompts, found.session.subagent_seconds) == (2, 4)
    assert not any(b"old re" in path.read_bytes() for path in history.folder.iterdir())


async def test_a_fork_counts_only_its_own_tokens(history, tmp_path):
    ids = {}
    for name in ("resume", "resume.fork"):
        path = shutil.copy(CAPTURES / "sessions" / f"{name}.transcript.jsonl", tmp_path)
        rows = read_json_lines(tmp_path / path)
        ids[name] = {row["message"]["id"] for row in rows if row["type"] == "assistant"}
        await history.play(payload("Stop", name, transcript_path=path))
    assert history.session("resume").session.input_tokens == 1200 * len(ids["resume"])
    own = ids["resume.fork"] - ids["resume"]
    assert history.session("resume.fork").session.input_tokens == 1200 * len(own) > 0


async def test_transcripts_are_followed_as_they_grow(history, tmp_path, monkeypatch):
    monkeypatch.setattr(transcripts, "LONGEST_ROW", 1000)
    path = tmp_path / "s1.jsonl"

    async def tokens_after(more):
        with path.open("ab") as file:
            file.write(more)
        await history.play(payload("Stop", transcript_path=str(path)))
        found = history.session().session
        return found.input_tokens, found.output_tokens

    assert await tokens_after(reply("m1", 1) + reply("m1", 40) + reply("m2")[:50]) == (100, 40)
    assert await tokens_after(reply("m2")[50:]) == (200, 80)
    junk = b'"usage"\xff\n' + b'{"usage":' * 500 + b"\n" + reply("m3", input_tokens=10**30)
    assert await tokens_after(junk + reply("m4")) == (300, 120)
    (tmp_path / "s1" / "subagents").mkdir(parents=True)
    (tmp_path / "s1" / "subagents" / "agent-a1.jsonl").write_bytes(reply("m5"))
    assert await tokens_after(b"") == (400, 160)
    path.unlink()
    assert await tokens_after(reply("m1") + reply("m6")) == (500, 200)


async def test_transcripts_that_are_not_to_be_read(history, tmp_path):
    real, pipe = tmp_path / "real.jsonl", tmp_path / "pipe.jsonl"
    real.write_bytes(reply("m1"))
    os.mkfifo(pipe)
    for path in (pipe, tmp_path, tmp_path / "missing", "nul\0"):
        await history.play(ask(transcript_path=str(path)))
    await history.play(ask(transcript_path=str(real)), origin="http")
    history.configure(tokens=False)
    await history.play(ask(transcript_path=str(real)))
    assert (history.session().session.prompts, history.session().session.tokens) == (6, 0)


async def test_the_store_is_private_and_a_newer_format_is_left_alone(history):
    assert store.activity(history.folder, date.min) == []
    assert not history.folder.exists()
    await history.play(ask())
    path = history.folder / "history.db"
    assert (path.stat().st_mode & 0o777, history.folder.stat().st_mode & 0o777) == (0o600, 0o700)
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(Retry, match="newer eventbus"):
        await history.play(ask())
    with pytest.raises(UserError, match="newer eventbus"):
        history.session()


async def test_a_damaged_store_is_set_aside_and_a_replay_fills_the_new_one(history):
    await history.play(ask("Before", session_id="s0"))
    (history.folder / "history.db").write_text("not a database" * 100)
    assert "Move it away" in history.run("sessions", status=1)

    await history.play(ask("After"))

    assert (history.folder / "damaged.db").read_text().startswith("not a database")
    assert "replay history --all" in history.run("sessions")
    await history.deliver(history.events)
    assert [history.session(id).session.prompts for id in ("s0", "s1")] == [1, 1]


async def test_past_its_size_it_forgets_the_oldest_sessions_whole(history, tmp_path):
    (transcript := tmp_path / "s0.jsonl").write_bytes(reply("m1"))
    first = history.take(ask(session_id="s0", transcript_path=str(transcript)))
    later = history.take(*(ask("word " * 700, session_id=f"s{n}") for n in range(1, 400)))
    await history.deliver(first + later)
    assert (history.folder / "history.db").stat().st_size > 1e6

    history.configure(keep_text="5000w", megabytes=1)
    await history.sink.maintain()

    assert (history.folder / "history.db").stat().st_size <= 1e6
    kept = [row.id for row in store.sessions(history.folder, store.Selection(), None)]
    assert kept == [f"s{n}" for n in range(399, 399 - len(kept), -1)]
    assert 150 < len(kept) == store.report(history.folder, store.Selection(), [])[0].prompts
    await history.deliver(first)
    found = history.session("s0").session
    assert (found.prompts, found.input_tokens) == (1, 100)


async def test_an_older_clients_failed_edit_and_subagent(history):
    failed = edit("/failed.py") | {"tool_result": {"success": False}}
    stopped = payload("SubagentStop", subagent_id="a", subagent_type="Explore", duration_ms=3100)
    await history.play(ask(), failed, edit("/changed.py"), 10, stopped)
    found = history.session()
    assert (found.files, found.session.subagent_seconds) == (["/changed.py"], 3.1)
