"""Closing what the client leaves open, and what else intake learns from the machine."""

import json
import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import psutil
import pytest

from eventbus.intake import machine, pipeline, transcript
from eventbus.intake.inbox import is_event_id
from tests.sandbox import CAPTURES, captured_session, eventually, payload

ESC = "[Request interrupted by user]"


def row(type, text, **fields):
    at = (datetime.now(UTC) - timedelta(seconds=30)).isoformat()
    content = [{"type": "text", "text": text}]
    return {"type": type, "timestamp": at, "message": {"content": content}, **fields}


PROMPT = row("user", "Go", promptId="A")
API_ERROR = row("assistant", "API Error: 529", isApiErrorMessage=True)


@pytest.fixture
def write_transcript(tmp_path):
    def write(*rows):
        path = tmp_path / "transcript.jsonl"
        path.write_text("".join(json.dumps(one) + "\n" for one in rows))
        return str(path)

    return write


@pytest.fixture
def client():
    command = [sys.executable, "-IS", "-c", "input()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        yield process
        process.kill()


def test_esc_on_a_client_without_the_interrupt_hook(story):
    path = str(CAPTURES / "sessions/interrupt-2.1.328.transcript.jsonl")
    story.now = 1_900_000_000_000_000
    for body in captured_session("interrupt-2.1.328"):
        story.tell(body | {"transcript_path": path})
    abandoned, end = story.events[-2:]
    assert (abandoned.type, abandoned.session.state) == ("TurnAbandoned", "interrupted")
    assert abandoned.data["cause"] == "session_end"
    assert "T16:49:15.681" in abandoned.data["ended_at"]
    assert is_event_id(abandoned.id)
    assert abandoned.id < end.id


@pytest.mark.parametrize(
    ("rows", "outcome"),
    [
        ([PROMPT, API_ERROR], "failed"),
        ([PROMPT, API_ERROR, row("user", "Next", promptId="B"), row("assistant", "Hi")], "failed"),
        ([PROMPT, row("user", "Next", promptId="B"), API_ERROR], "interrupted"),
        ([PROMPT, API_ERROR, row("assistant", "Recovered")], "interrupted"),
        ([PROMPT, API_ERROR | {"isSidechain": True}, [], {"type": "user"}], "interrupted"),
    ],
)
def test_the_next_prompt_reveals_how_the_turn_ended(story, write_transcript, rows, outcome):
    story.say("UserPromptSubmit", "A", prompt="First", transcript_path=write_transcript(*rows))
    story.say("UserPromptSubmit", "B", prompt="Second")
    assert story.types == ["UserPromptSubmit", "TurnAbandoned", "UserPromptSubmit"]
    assert story.outcomes == [("First", outcome), ("Second", "working")]
    assert story.events[1].session.error == ("API Error: 529" if outcome == "failed" else None)


def test_only_the_end_of_a_transcript_is_read(story, write_transcript):
    path = write_transcript(PROMPT, API_ERROR, {"blob": "x" * transcript.TAIL_BYTES})
    story.say("UserPromptSubmit", "A", prompt="Go", transcript_path=path)
    assert story.say("SessionEnd").request.outcome == "interrupted"


def test_a_transcript_that_is_a_pipe_does_not_block(story, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    story.say("UserPromptSubmit", "A", prompt="Go", transcript_path=str(tmp_path / "pipe"))
    assert story.say("SessionEnd").request.outcome == "interrupted"


def test_nothing_on_disk_is_read_for_another_machine(story, write_transcript, tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / ".git/HEAD").write_text("ref: refs/heads/main\n")
    where = {"transcript_path": write_transcript(PROMPT, API_ERROR), "cwd": str(tmp_path)}
    story.say("UserPromptSubmit", "A", prompt="Go", origin="http", **where)
    story.say("SessionEnd", origin="http", **where)
    session = story.say("JobFinished", origin="bus")
    assert (session.request.outcome, session.branch) == ("interrupted", None)
    assert (session.remote, session.temp_dirs) == (True, [])
    assert {event.host for event in story.events} == {"remote"}


def test_resuming_a_killed_session_closes_its_turn_at_the_last_sign_of_life(story):
    story.say("UserPromptSubmit", "A", prompt="Go")
    story.say("PostToolUse", "A", after=7)
    session = story.say("SessionStart", source="resume", after=86_400)
    assert story.events[-2].data["cause"] == "died"
    assert (session.request.outcome, session.counts.working_seconds) == ("interrupted", 7)


async def test_a_killed_client_is_noticed_once(rig, client):
    for body in captured_session("killed"):
        rig.put(body, CLAUDE_PID=client.pid)
    alive = await rig.drain()
    assert await rig.intake.close_dead_sessions()
    assert await rig.drain() == alive

    client.kill()  # not reaped, so it is a zombie
    eventually(lambda: psutil.Process(client.pid).status() == psutil.STATUS_ZOMBIE)
    assert not await rig.intake.close_dead_sessions()
    assert not await rig.intake.close_dead_sessions()
    abandoned, died = (await rig.drain())[len(alive) :]
    assert (abandoned.data["cause"], abandoned.session.state) == ("died", "interrupted")
    assert (died.type, died.data) == ("SessionDied", {"mid_turn": True})
    assert (died.session.state, died.session.end_reason) == ("ended", "died")


async def test_a_goodbye_still_in_the_inbox_is_no_death(rig, client):
    rig.put(payload("SessionStart"), CLAUDE_PID=client.pid)
    await rig.drain()
    rig.put(payload("SessionEnd", reason="other"))
    client.kill()
    client.wait()
    await rig.intake.close_dead_sessions()
    assert [event.type for event in await rig.drain()] == ["SessionStart", "SessionEnd"]


async def test_a_reused_process_id_hides_no_death(rig, client):
    rig.put(payload("SessionStart"), CLAUDE_PID=client.pid, age=3600)
    await rig.drain()
    await rig.intake.close_dead_sessions()
    assert (await rig.drain())[-1].data == {"mid_turn": False}


async def test_clear_and_resume_follow_the_right_process(rig, client):
    rig.put(payload("SessionStart", "old"), CLAUDE_PID=client.pid)
    rig.put(payload("SessionEnd", "old", reason="clear"), CLAUDE_PID=client.pid)
    rig.put(payload("SessionStart", "new", source="clear"), CLAUDE_PID=client.pid)
    rig.put(payload("SessionStart", "old", source="resume"), CLAUDE_PID=os.getpid())
    rig.put(payload("PostToolUse", "old"), CLAUDE_PID=client.pid)
    await rig.drain()
    client.kill()
    client.wait()
    assert await rig.intake.close_dead_sessions()
    assert [e.session_id for e in await rig.drain() if e.type == "SessionDied"] == ["new"]


@pytest.mark.parametrize("moved", ["before", "after"])
async def test_a_process_of_another_container_is_not_judged(rig, client, monkeypatch, moved):
    rig.put(payload("SessionStart"), CLAUDE_PID=client.pid)
    client.kill()
    client.wait()
    if moved == "after":
        await rig.drain()
    monkeypatch.setattr(machine, "PID_NAMESPACE", "pid:[1]")
    await rig.drain()
    assert not await rig.intake.close_dead_sessions()
    assert len(await rig.drain()) == 1


@pytest.mark.parametrize(("grace", "state"), [(0, "interrupted"), (600, "working")])
async def test_a_silent_turn_is_closed_from_the_transcript(
    rig, write_transcript, monkeypatch, grace, state
):
    monkeypatch.setattr(pipeline, "_HOOK_GRACE", timedelta(seconds=grace))
    path = write_transcript(PROMPT, row("user", ESC, promptId="A"))
    prompt = payload("UserPromptSubmit", prompt_id="A", prompt="Go", transcript_path=path)
    rig.put(prompt, CLAUDE_PID=os.getpid())
    await rig.drain()
    assert await rig.intake.close_dead_sessions()
    assert (await rig.queue.session("s1")).state == state


def test_the_branch_comes_from_repositories_and_worktrees(story, tmp_path):
    def git(*arguments):
        identity = ["-c", "user.name=dev", "-c", "user.email=dev@example.com"]
        command = ["git", "-C", repository, *identity, *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def branch(folder):
        return story.say("Stop", cwd=str(folder)).branch

    repository = tmp_path / "shop"
    (repository / "src").mkdir(parents=True)
    git("init", "-b", "feature/café")
    git("commit", "--allow-empty", "-m", "Start")
    git("worktree", "add", "-b", "side", tmp_path / "side")
    assert (branch(repository / "src"), branch(tmp_path / "side")) == ("feature/café", "side")
    git("switch", "--detach")
    assert branch(repository) == git("rev-parse", "HEAD")[:8]
    assert branch("relative") is None
