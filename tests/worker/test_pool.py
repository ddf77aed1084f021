"""Real hosts, real workers and a real Redis, with some of them killed."""

import json
import signal
import threading
from collections import Counter
from contextlib import closing
from itertools import pairwise

from prometheus_client.parser import text_string_to_metric_families

from tests.notify import services
from tests.receiver import Answer, Receiver
from tests.redis_server import PASSWORD
from tests.sandbox import Sandbox, eventually, payload
from tests.worker.pool import WorkerProcess, command, emit, listed


def shared_sinks(bus):
    return {sink["name"]: sink for sink in listed(bus, "status", "--redis")["sinks"]}


def test_two_machines_feed_three_workers_through_kills_and_restarts(
    bus, server, tmp_path, record_property
):
    def send_round(number):
        for name, machine in machines.items():
            session = f"{name}-{number}"
            emit(machine, [payload("Deployed", session, text="☃" * n) for n in range(40)])

    def hold_requests():
        """Until the returned event is set, so that a kill finds each worker in mid-send."""
        receiver.answer = Answer(until=(release := threading.Event()))
        return release, len(receiver.requests) + 3

    with Receiver() as receiver, closing(Sandbox(tmp_path / "desktop")) as desktop:
        machines = {"laptop": bus, "desktop": desktop}
        for machine in machines.values():
            machine.configure(
                server.toml(lease=2)
                + f"detail = 'full'\n[sinks.webhook]\nurl = '{receiver.url}'\nevents = '*'\n"
                + "run_on = 'workers'\ntool_output = true"
            )
        workers = [WorkerProcess(bus) for _ in range(3)]
        for worker in workers:
            worker.ready()

        release, all_busy = hold_requests()
        send_round(1)
        eventually(lambda: len(receiver.requests) >= all_busy)
        for worker in workers[:2]:
            worker.kill()
        workers[:2] = WorkerProcess(bus), WorkerProcess(bus)
        server.kill()
        receiver.answer = Answer()
        release.set()

        send_round(2)
        bus.hook(payload("UserPromptSubmit", "offline", prompt="Mend the till"))
        bus.hook(payload("PreCompact", "offline", trigger="auto"))
        note = bus.hook(payload("SessionStart", "offline", source="compact"))
        assert "Mend the till" in json.dumps(note)
        bus.hook(payload("Interrupt", "offline"))
        eventually(lambda: "interrupted" in command(bus, "tasks", "--json"))
        assert "cannot reach Redis" in command(bus, "status")

        server.start()
        send_round(3)
        server.restart()
        sent = {}
        for machine in machines.values():
            machine.flush()
            sent |= {event["id"]: event for event in listed(machine, "events", "--limit", "1000")}
        eventually(lambda: shared_sinks(bus)["webhook"]["backlog"] == 0, timeout=60)

        assert len(sent) == 244
        assert all(event == sent[event["id"]] for event in receiver.accepted)
        arrivals = Counter(event["id"] for event in receiver.accepted)
        assert arrivals.keys() == sent.keys()
        record_property("repeats", repeats := arrivals.total() - len(sent))
        assert 2 <= repeats < len(sent)  # at least what the killed two were sending
        status = shared_sinks(bus)["webhook"]
        assert (status["sent"], status["dead"]) == (len(sent), 0)
        assert not any("Traceback" in worker.log for worker in workers)


def test_a_chat_sink_speaks_with_one_voice_across_workers(bus, server):
    def ask(session, line):
        request = {"tool_name": "Bash", "tool_input": {"command": line}}
        return payload("PermissionRequest", session, **request)

    def answer(session, line):
        return ask(session, line) | {"hook_event_name": "PostToolUse"}

    def posts():
        return [one.json for one in slack.requests if one.path.endswith("postMessage")]

    with Receiver(services.SlackApi("xoxb-test-token")) as slack:
        bus.configure(
            server.toml(lease=2)
            + f"[sinks.slack]\ntoken = 'xoxb-test-token'\nchannel = 'C1'\napi_url = '{slack.url}'\n"
            + "hold = 1\nrun_on = 'workers'"
        )
        workers = [WorkerProcess(bus) for _ in range(3)]
        for worker in workers:
            worker.ready()

        emit(bus, [ask("s1", "make one"), ask("s2", "answered"), answer("s2", "answered")])
        eventually(lambda: posts() and shared_sinks(bus)["slack"]["backlog"] == 0)
        emit(bus, [answer("s1", "make one"), ask("s1", "make two")])
        for end in (WorkerProcess.stop, WorkerProcess.kill):
            (holder,) = eventually(lambda: [one for one in workers if "its turn" in one.log])
            workers.remove(holder)
            if end is WorkerProcess.kill:
                eventually(lambda: posts()[1:] and shared_sinks(bus)["slack"]["backlog"] == 0)
            end(holder)
        emit(bus, [ask("s3", "make three")])
        eventually(lambda: len(posts()) == 3)

        assert "slack: muted for 1h" in command(bus, "mute", "1h", "--redis")
        eventually(lambda: list(bus.root.glob("worker-*/state/sinks/slack/muted*")))
        emit(bus, [ask("s4", "make four")])
        bus.flush()
        eventually(lambda: shared_sinks(bus)["slack"]["backlog"] == 0)

    first, second, third = posts()
    for post, line in ((first, "make one"), (second, "make two"), (third, "make three")):
        assert line in json.dumps(post)
    assert second["thread_ts"] == "1700000000.000010"
    assert "answered" not in json.dumps(posts())
    posted_at = [one.time for one in slack.requests if one.path.endswith("postMessage")]
    assert all(later - earlier > 0.99 for earlier, later in pairwise(posted_at))


def test_a_worker_reports_on_itself_and_drains(bus, server):
    def metric(name, **labels):
        families = text_string_to_metric_families(worker.get("/metrics").text)
        samples = [sample for family in families for sample in family.samples]
        wanted = f"eventbus_{name}", {"sink": "webhook", **labels}
        return next((one.value for one in samples if (one.name, one.labels) == wanted), None)

    with Receiver() as receiver:
        bus.configure(
            server.toml()
            + f"[sinks.webhook]\nurl = '{receiver.url}/MARKER-path'\nrun_on = 'workers'"
        )
        server.kill()
        worker = WorkerProcess(bus, "--json-logs")
        worker.said("waits for the queue")
        assert worker.get("/healthz").status_code == 503
        server.start()
        eventually(lambda: worker.get("/healthz").text == "ok\n")
        assert worker.get("/other").status_code == 404

        receiver.script(Answer(503, "/MARKER-path is down"), Answer(400, "bad /MARKER-path"))
        emit(bus, [payload("Stop", "s1"), payload("Stop", "s2")], "--redis")
        eventually(lambda: metric("dead_letters") == 1 and metric("backlog") == 0)
        eventually(lambda: metric("failures_total") == 2)
        assert metric("deliveries_total", outcome="sent") == metric("latency_seconds_count") == 1

        receiver.answer = Answer(until=(release := threading.Event()))
        emit(bus, [payload("Stop", "s3"), payload("Stop", "s4")], "--redis")
        eventually(lambda: len(receiver.accepted) == 2 and metric("oldest_event_age_seconds"))
        worker.process.send_signal(signal.SIGTERM)
        eventually(lambda: worker.get("/healthz").text == "draining\n")
        release.set()
        assert worker.process.wait(30) == 0

    status = shared_sinks(bus)["webhook"]
    assert (status["sent"], status["backlog"], status["workers"]) == (2, 1, 0)
    assert {json.loads(line)["level"] for line in worker.log.splitlines()} >= {"info", "error"}
    everything = worker.log + command(bus, "dead", "list", "--redis")
    assert "MARKER" not in everything
    assert PASSWORD not in everything
