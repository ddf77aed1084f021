"""The command sink, on real programs."""

import json
import os
import sys
from datetime import UTC, datetime, timedelta

import anyio
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from eventbus import Event
from eventbus.errors import UserError
from eventbus.testing import Conversation, SinkRunner
from eventbus_sinks.command import OUTPUT_LIMIT, CommandSink
from eventbus_sinks.command.options import CommandOptions
from eventbus_sinks.command.schedule import plan_runs

LIST_ARGUMENTS = ["printf", r"%s\n"]
SUBAGENT = {"id": "a1", "type": "subagent", "description": "Audit"}
DEV_SERVER = {"id": "b1", "type": "shell", "description": "Serve"}


@pytest.fixture
def project(tmp_path):
    (tmp_path / "shop").mkdir()
    return tmp_path / "shop"


@pytest.fixture
def chat(project):
    return Conversation(project=project)


def edit(chat, path, text=""):
    path.write_text(text)
    return chat.event("PostToolUse", tool_name="Edit", tool_input={"file_path": path})


def outputs(runner):
    return [event.data["output"] for event in runner.raised]


def python(script):
    return [sys.executable, "-I", "-S", "-c", script]


def test_a_job_runs_in_the_project_with_the_event_and_no_secret_of_the_bus(
    project, chat, monkeypatch
):
    monkeypatch.setenv("EVENTBUS_SINKS__TEAM__URL", "https://chat.example/hook")
    monkeypatch.setenv("eventbus_redis__url", "redis://cache.example")
    monkeypatch.setenv("EVENTBUS_HOME", "/state")
    script = "import json, os; json.dump([input(), dict(os.environ)], open('seen', 'w'))"
    chat.event("UserPromptSubmit", prompt="Add $(a) total\0")
    stop = chat.event("Stop")

    with SinkRunner(CommandSink, command=python(script), env={"MODE": "quick"}) as runner:
        runner.send(stop)

    stdin, env = json.loads((project / "seen").read_text())
    assert Event.from_json(stdin) == stop
    assert {name for name in env if name.upper().startswith("EVENTBUS_")} == {
        "EVENTBUS_HOME",
        "EVENTBUS_NESTED",
    }
    assert (env["EVENT_ID"], env["EVENT_PROJECT"], env["MODE"]) == (stop.id, str(project), "quick")
    assert env["EVENT_REQUEST"].startswith("Add $(a) total")


def test_odd_file_names_stay_files(project, chat):
    names = ["-rf", "a b", "$(touch hit)", "'; touch hit; '", "{project}", "é*"]
    for name in names:
        (project / name).touch()
    events = [chat.event("PostToolUse", tool_input={"file_path": name}) for name in names]

    with SinkRunner(CommandSink, command=[*LIST_ARGUMENTS, "{file}"]) as runner:
        runner.send(*events)

    assert outputs(runner) == [f"{project}/{name}" for name in names]


def test_files_are_those_of_this_request_that_are_still_in_the_project(project, chat):
    chat.event("UserPromptSubmit", prompt="Earlier", prompt_id="1")
    edit(chat, project / "earlier.py")
    chat.event("Stop")
    chat.event("UserPromptSubmit", prompt="Now", prompt_id="2")
    (project / "link.py").symlink_to(project.parent / "outside.py")
    for name in ("a.py", "B.PY", "notes.md", "gone.py", "../outside.py", "link.py"):
        edit(chat, project / name)
    (project / "gone.py").unlink()

    command = [*LIST_ARGUMENTS, "{files}", "{project}"]
    with SinkRunner(CommandSink, command=command, extensions=["*.py"]) as runner:
        runner.send(chat.event("Stop"))

    assert outputs(runner) == [f"{project}/a.py\n{project}/B.PY\n{project}"]


def test_a_job_on_files_does_not_run_without_one(project, chat):
    chat.event("UserPromptSubmit", prompt="Go", prompt_id="1")
    nothing_changed = chat.event("Stop")
    chat.event("UserPromptSubmit", prompt="Again", prompt_id="2")
    edit(chat, project / "gone.py")
    (project / "gone.py").unlink()

    with SinkRunner(CommandSink, command=["true", "{files}"]) as runner:
        runner.send(nothing_changed, gone := chat.event("Stop"))

    assert (runner.raised, runner.waiting) == ([], [])
    assert runner.skipped == {
        nothing_changed.id: "no file that the job is for was changed",
        gone.id: "none of its files exists in the project",
    }


@pytest.mark.parametrize(("placeholder", "runs"), [("{files}", 1), ("{file}", 2)])
def test_a_burst_gives_one_run_for_each_key(project, chat, placeholder, runs):
    burst = [edit(chat, project / f"{number % 2}.py") for number in range(40)]
    config = {"command": [*LIST_ARGUMENTS, placeholder], "events": ["PostToolUse"]}

    with SinkRunner(CommandSink, debounce="1h", **config) as runner:
        runner.send(*burst)

    assert len(runner.raised) == runs
    assert "\n".join(outputs(runner)) == f"{project}/0.py\n{project}/1.py"


START = datetime(2027, 1, 1, tzinfo=UTC)


def at(seconds, project="/a"):
    time = START + timedelta(seconds=seconds)
    return Event(id=f"{project}{seconds}", type="Stop", time=time, host="h", project=project)


def planned(events, seconds, running=(), **options):
    options = CommandOptions(command=["true"], **options)
    return plan_runs(events, START + timedelta(seconds=seconds), options, running)


def test_a_run_is_due_a_pause_after_the_last_event_of_its_own_project():
    events = [at(0), at(1, "/b"), at(2)]

    plan = planned(events, 3.5, debounce=2)

    assert (plan.send, plan.again_at) == ([[events[1]]], at(4).time)


def test_a_steady_stream_does_not_starve_a_job():
    stream = [at(second) for second in range(21)]

    assert planned(stream[:20], 19, debounce=2).send == []
    assert planned(stream, 20, debounce=2).send == [stream]
    assert planned(stream[:6], 5, debounce=2, max_wait=5).send == [stream[:6]]


def test_a_clock_that_was_set_back_does_not_hold_a_job():
    assert planned([at(3600)], 0, debounce=2).send == [[at(3600)]]


def test_a_key_that_is_running_gets_no_second_run():
    events = [at(0), at(1), at(2, "/b"), at(3, "/b")]

    assert planned(events, 9, running={"/a"}, per="project").send == [[events[2]]]
    assert len(planned(events, 9).send) == 4


def test_two_sends_for_one_key_take_turns(project, chat):
    command = ["sh", "-c", "mkdir busy && sleep 0.1 && rmdir busy"]

    async def send_both(sink):
        async with anyio.create_task_group() as tasks:
            for _ in range(2):
                tasks.start_soon(sink.send_batch, [chat.event("Stop")])

    with SinkRunner(CommandSink, command=command, per="project", concurrency=2) as runner:
        runner.call(send_both, runner.sink)

    assert [event.data["ok"] for event in runner.raised] == [True, True]


def test_only_finished_waits_for_subagents_but_not_for_a_dev_server(chat):
    chat.event("UserPromptSubmit", prompt="Audit it", prompt_id="1")
    early = chat.event("Stop", background_tasks=[SUBAGENT, DEV_SERVER])
    chat.event("UserPromptSubmit", prompt="<task-notification>done", prompt_id="2")
    last = chat.event("Stop", background_tasks=[DEV_SERVER])
    chat.event("UserPromptSubmit", prompt="More", prompt_id="3")
    config = {"command": ["sh", "-c", "echo $EVENT_ID"], "events": ["*"]}

    with SinkRunner(CommandSink, only_finished=True, **config) as runner:
        runner.send(early, last, chat.event("Interrupt"))

    assert outputs(runner) == [last.id]


@pytest.mark.parametrize("type", ["Stop", "PostToolUse"])
def test_only_unattended_looks_the_session_up_if_it_must(project, type):
    config = {"command": ["sh", "-c", "echo $EVENT_SESSION"], "events": [type]}

    with SinkRunner(CommandSink, only_unattended=True, **config) as runner:
        for name, attended in (("terminal", True), ("script", False)):
            chat = Conversation(name, project=project, attended=attended)
            runner.send(chat.event("UserPromptSubmit", prompt="Go"), chat.event(type))

    assert outputs(runner) == ["script"]


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"host": "remote"}, "another machine"),
        ({"nested": True}, "a sink started"),
        ({"project": None}, "no project"),
        ({"project": "shop"}, "no project"),
        ({"type": "JobFinished", "data": {"job": "other", "chain": ["test", "other"]}}, "led to"),
    ],
)
def test_events_that_start_no_job(chat, changes, reason):
    event = replace(chat.event("Stop"), **changes)

    with SinkRunner(CommandSink, command=["true"], events=["*"]) as runner:
        runner.send(event)

    assert reason in runner.skipped[event.id]


def test_folder_serves_an_event_without_a_project(tmp_path, chat):
    with SinkRunner(CommandSink, command=["pwd"], folder=tmp_path) as runner:
        runner.send(replace(chat.event("Stop"), project=None))

    assert outputs(runner) == [str(tmp_path)]


@pytest.mark.parametrize(
    ("config", "niceness", "starves"),
    [({}, 5, False), ({"priority": "normal"}, 0, False), ({"priority": "idle"}, 19, True)],
)
def test_a_job_gives_way_but_starves_only_if_asked_to(chat, config, niceness, starves):
    script = "import os; print(os.nice(0), os.sched_getscheduler(0) == os.SCHED_IDLE)"

    with SinkRunner(CommandSink, command=python(script), **config) as runner:
        runner.send(chat.event("Stop"))

    assert outputs(runner) == [f"{min(os.nice(0) + niceness, 19)} {starves}"]


def test_what_only_a_terminal_understands_is_left_out(chat):
    printed = "1%\r99%\r\n\x1b]8;;file:///a\x1b\\a.py\x1b]8;;\x07 \x1b[31mfails\x1b(B\x1b[m"

    with SinkRunner(CommandSink, command=["printf", "%s", printed]) as runner:
        runner.send(chat.event("Stop"))

    assert outputs(runner) == ["1%\n99%\na.py fails"]


def test_a_timeout_is_a_result(chat):
    with SinkRunner(CommandSink, command=["sleep", "300"], timeout=0.1, feedback=True) as runner:
        runner.send(chat.event("Stop"))

    (result,) = (event.data for event in runner.raised)
    assert (result["ok"], result["timed_out"], result["exit_code"]) == (False, True, None)
    assert "timed out" in runner.notes()[0]


def test_output_is_plain_bounded_and_free_of_secrets_also_where_it_is_cut(chat):
    script = r"""
import os
print("\x1b[31mfirst\x1b[0m ```")
print((os.environ["TOKEN"] + " ") * 1500, flush=True)
raise SystemExit("last")
"""
    config = {"command": python(script), "secret_env": {"TOKEN": "QQQQQQQQZZZZZZZZ"}}
    with SinkRunner(CommandSink, feedback=True, **config) as runner:
        runner.send(chat.event("Stop"))

    (output,), (note,) = outputs(runner), runner.notes()
    assert output.startswith("first ```\n")
    assert "last" in output
    assert len(output) == OUTPUT_LIMIT
    assert "\n````\nfirst ```\n" in note
    assert not any(part in output + note for part in ("QQ", "ZZ"))


def test_only_a_success_on_the_same_files_withdraws_a_failure(project, chat):
    config = {"command": ["sh", "-c", '! grep -H bad "$@"', "sh", "{files}"], "debounce": 1}

    with SinkRunner(CommandSink, events=["PostToolUse"], feedback=True, **config) as runner:
        runner.send(edit(chat, project / "a", "bad"))
        runner.send(edit(chat, project / "b", "good"))
        (note,) = runner.notes()
        assert "failed with exit code 1" in note
        assert f"{project}/a:bad" in note

        runner.restart()
        runner.send(edit(chat, project / "a", "good"), edit(chat, project / "b", "good"))
        assert (runner.notes(), runner.state) == ([], {})


def test_each_session_of_a_burst_hears_of_the_failure_if_the_user_asks(project):
    stops = [Conversation(name, project=project).event("Stop") for name in "ab"]

    for feedback in (True, False):
        with SinkRunner(CommandSink, command=["false"], debounce=1, feedback=feedback) as runner:
            runner.send(*stops)

        assert len(runner.raised) == 1
        assert [len(runner.notes(name)) for name in "ab"] == [feedback, feedback]


def test_old_notes_are_forgotten(chat):
    with SinkRunner(CommandSink, command=["false"], feedback=True) as runner:
        runner.send(chat.event("Stop"))
        recent = runner.state
        runner.call(runner.sink.state.set, "old", {"v": 1, "files": [], "at": 0})

        runner.call(runner.sink.maintain)

        assert runner.state == recent != {}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"command": "ruff check ."}, "expected a list"),
        ({"command": []}, "command"),
        ({"command": ["{file}"]}, "must name a program"),
        ({"command": ["ruff", "{fiel}"]}, r"did you mean '\{file\}'"),
        ({"command": ["sh", "-c", "ruff {file}"]}, "an argument by itself"),
        ({"command": ["ruff", "a\0"]}, "NUL"),
        ({"command": ["x", "{file}"], "per": "project", "debounce": 1}, "many files"),
        ({"command": ["x", "{file}"], "only_finished": True}, "no single file"),
        ({"command": ["x"], "max_wait": 5}, "needs a debounce"),
        ({"command": ["x"], "extensions": ["src/*.py"]}, "ending of a file name"),
        ({"command": ["x"], "env": {"A=B": "c"}}, "name of a variable"),
        ({"command": ["x"], "only_finished": True, "events": ["PostToolUse"]}, "needs Stop"),
    ],
)
def test_a_mistake_in_the_config_is_named(config, message):
    with pytest.raises(UserError, match=message), SinkRunner(CommandSink, **config):
        pass


@given(st.lists(st.lists(st.sampled_from(["{", "}", "$", "file", "files", " "])).map("".join)))
def test_an_accepted_command_has_no_placeholder_inside_an_argument(parts):
    try:
        command = CommandOptions(command=["tool", *parts]).command
    except ValueError:
        return
    rest = [item for item in command if item not in ("{file}", "{files}")]
    assert all(item.count("{file}") == item.count("${file}") for item in rest)
