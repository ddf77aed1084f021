"""The commands, pointed at Redis."""

import asyncio
import json
import subprocess
import sys
from functools import partial

import pytest

from eventbus.privacy.redact import Redactor
from eventbus.privacy.scrub import Scrubber
from eventbus.queue.redis import RedisQueue
from eventbus.worker.surroundings import WorkerSurroundings
from tests.queue.contract import claim, found, make_event, only_stops, settle
from tests.sandbox import captured_session, eventually, payload
from tests.worker.pool import command, emit, listed

TOKEN = "ghp_" + "a1B2" * 9


@pytest.fixture
def run(bus, server):
    """As in a container: there is no state folder, and none can be made."""
    bus.configure(server.toml())
    return partial(command, bus, env={"EVENTBUS_HOME": str(bus.home.config / "state")})


@pytest.fixture
def events(server):
    """A tool call that the sink `team` passed over, one of its dead letters, and one sent."""

    async def fill():
        async with RedisQueue.open(server.settings()) as queue:
            await queue.enrol("team", "slack")
            await queue.append(events)
            async with queue.subscribe("team", only_stops) as subscription:
                dead, sent = await claim(subscription, 2)
                await settle(subscription, [dead], "dead", "HTTP 400")
                await settle(subscription, [sent])

    events = [make_event("PostToolUse", tool_name="Bash"), make_event(), make_event()]
    asyncio.run(fill())
    return events


def test_looking_replaying_and_retiring(run, events):
    def shared(*args):
        return json.loads(run(*args, "--redis", "--json"))

    passed, dead, sent = events
    assert [event["id"] for event in shared("events")] == [event.id for event in events]
    fates = [shared("explain", event.id)["sinks"][0]["state"] for event in events]
    assert fates == ["filtered", "dead", "sent"]
    assert "HTTP 400" in run("dead", "list", "--redis")
    status = " ".join(run("status", "--redis").split())
    assert "no worker" in status
    assert "`eventbus dead list --redis`" in status
    assert "1 dead letter. To give them up" in run("retire", "team", "--redis", status=1)

    assert "Queued 1 dead letter" in run("dead", "replay", dead.id, "--redis")
    assert "Queued 2 events" in run("replay", "team", passed.id, sent.id, "--redis")
    assert "no worker runs it" in run("status", "--redis")
    assert "did you mean 'team'" in run("retire", "taem", "--redis", status=1)
    assert "gave up 3 waiting events" in run("retire", "team", "--redis", "--force")
    assert shared("status")["sinks"] == []
    assert "nothing to mute" in run("mute", "1h", "--redis", status=1)


def test_dead_letters_that_gave_way_are_told_of_until_dismissed(run, server, events):
    server.client.hset("{eventbus}:v1:meta", "overflowed", 3)
    assert "3 events dropped" in run("status", "--redis")
    assert "dropped" not in run("status", "--redis", "--dismiss")


async def test_a_sink_that_a_worker_runs_is_not_retired(run, server):
    async with RedisQueue.open(server.settings()) as queue:
        await queue.enrol("team", "slack")
        async with queue.subscribe("team", only_stops):
            said = await asyncio.to_thread(run, "retire", "team", "--redis", "--force", status=1)
    assert "still runs on 1 worker" in said


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ("", 'has run_on = "workers"'),
        ("[sinks.tasks]\nrun_on = 'workers'", "needs the session's files"),
        ("[sinks.slack]\nrun_on = 'workers'", "set either url"),
    ],
)
def test_a_worker_with_a_bad_config_ends_at_once(run, bus, server, config, said):
    bus.configure(server.toml() + config)
    assert said in run("worker", status=1)
    assert server.client.dbsize() == 0


def test_emit_and_tail_need_no_daemon(run, bus, server):
    stream = captured_session("background")
    session = stream[0]["session_id"]
    stream.append(payload("PostToolUse", session, tool_input={"command": f"gh --with {TOKEN}"}))
    emit(bus, stream, "--redis")
    stored = run("events", "--redis", "--json", "--limit", "1000")
    assert "gh --with [redacted]" in stored
    assert TOKEN not in stored
    assert "tool_response" not in stored
    assert [event for event in json.loads(stored) if event["session"]][-1]["session"][
        "state"
    ] == "ended"

    line = sys.executable, "-m", "eventbus", "tail", "--redis", "--json", "--lines", "1"
    tail = bus.spawn(*line, stdout=subprocess.PIPE)
    assert b"gh --with" in tail.stdout.readline()
    eventually(lambda: server.client.info()["blocked_clients"])
    emit(bus, [payload("Deployed")], "--redis")
    assert json.loads(tail.stdout.readline())["type"] == "Deployed"
    assert not bus.home.root.exists()

    server.kill()
    refused = emit(bus, [payload("Stop")], "--redis", status=1)
    assert refused == "Error: cannot reach Redis: Connection refused\n"


def test_install_connects_a_host_that_forwards_only_what_its_filter_lets_go(bus, server):
    command(bus, "install", "--redis", "-", input=server.url)
    text = bus.home.config.read_text()
    bus.configure(
        text.replace("[redis]", "[redis]\ndetail = 'metadata'\nunless.projects = 'diary'")
    )
    bus.hook(payload("UserPromptSubmit", "s1", prompt="Mend the till"))
    bus.hook(payload("UserPromptSubmit", "s2", prompt="Dear diary", cwd="/home/dev/diary"))
    bus.flush()
    (event,) = listed(bus, "events", "--redis", "--type", "UserPromptSubmit")
    assert (event["project"], event["session"]["state"]) == ("/home/dev/shop", "working")
    assert "till" not in json.dumps(event)
    assert "no worker" in command(bus, "doctor", status=None)


def test_a_sink_that_only_variables_defined_is_retired_on_the_host(bus):
    variables = {"EVENTBUS_SINKS__FILE__PATH": str(bus.root / "events.jsonl")}
    bus.hook(payload("Stop"), variables)
    bus.flush()
    assert "still configured" in command(bus, "retire", "file", env=variables, status=1)
    assert "eventbus stop" in command(bus, "retire", "file", status=1)
    bus.run("stop")
    assert command(bus, "retire", "file") == "Retired file.\n"
    bus.hook(payload("Stop", "s2"))
    bus.flush()
    assert "file" not in [sink["name"] for sink in listed(bus, "status")["sinks"]]


async def test_an_event_raised_on_a_worker_is_scrubbed_and_stored(bus, server):
    about = make_event()
    raised = payload("JobFinished", output=f"token {TOKEN}")
    async with RedisQueue.open(server.settings()) as queue:
        surroundings = WorkerSurroundings(bus.home, queue, Scrubber(Redactor()))
        await surroundings.publish(json.dumps(raised).encode(), about)
        (event,) = await found(queue)
    assert (event.type, event.host, event.project) == ("JobFinished", about.host, about.project)
    assert event.data["output"] == "token [redacted]"


def test_mute_knows_a_channel_by_its_class(bus):
    bus.configure(
        "sinks.own = { type = 'eventbus_sinks.desktop:DesktopSink' }\n"
        "sinks.hook = { type = 'webhook', format = 'messages' }\n"
        "sinks.broken = { type = 'no_such_module:Sink' }"
    )
    said = command(bus, "mute", "1h").splitlines()
    assert [line.partition(" for ")[0] for line in said] == ["own: muted", "hook: muted"]


def test_doctor_finds_a_workers_sink_on_a_host_without_redis(run, bus):
    bus.configure("[sinks.team]\ntype = 'slack'\nrun_on = 'workers'")
    assert "no event reaches team" in run("doctor", status=1)
