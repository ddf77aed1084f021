"""Each service's own command, environment and health check, run as plain processes.

Only what a container would isolate is changed: ports, addresses and mounted paths.
"""

import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
import yaml

from tests.notify import services
from tests.receiver import Receiver
from tests.redis_server import PROGRAM, free_port
from tests.sandbox import eventually, payload, read_json_lines
from tests.worker.pool import emit, listed

ROOT = Path(__file__).parents[2]
TEXT = (ROOT / "docker-compose.yml").read_text()
SERVICES = yaml.safe_load(TEXT)["services"]
VARIABLE = re.compile(r"\$\{(\w+):([-+?])([^}]*)\}")
EXAMPLE = dict(re.findall(r"(?m)^(\w+)=(.*)", (ROOT / ".env.example").read_text()))
PASSWORD, TOKEN = "a/b+c#d@e=f-marker", "a-token-for-the-page"


class Stack:
    def __init__(self, bus, **variables):
        if PROGRAM is None:
            pytest.skip("NO REDIS SERVER IS INSTALLED, so the compose stack is not tested")
        self.bus, self.variables = bus, EXAMPLE | variables
        self.ports = {port: str(free_port()) for port in ("6379", "9464", "8765")}
        self.changes = self.ports | {
            "//redis:": "//127.0.0.1:",
            "0.0.0.0": "127.0.0.1",
            "/tmp/": f"{bus.tmp}/",
        }
        for service in SERVICES.values():
            for source, target, *_ in (volume.split(":") for volume in service["volumes"]):
                if source.startswith("."):
                    self.changes[target] = str(ROOT / source)
        self.programs = {
            "eventbus": [sys.executable, "-m", "eventbus"],
            "python": [sys.executable],
            "redis-server": [PROGRAM],
            "redis-cli": [shutil.which(PROGRAM.removesuffix("server") + "cli")],
        }

    def up(self, name):
        command = self._command(SERVICES[name]["command"])
        if name == "redis":
            command += "--bind", "127.0.0.1", "--port", self.ports["6379"]
        with (self.bus.root / f"{name}.out").open("wb") as output:
            process = self.bus.spawn(*command, env=self._environment(name), stdout=output)
        eventually(lambda: self._listens(name) or process.poll() is not None, timeout=60)
        eventually(lambda: self.is_healthy(name) or process.poll() is not None, timeout=60)
        assert process.poll() is None
        return process

    def is_healthy(self, name):
        form, *words = SERVICES[name]["healthcheck"]["test"]
        assert form == "CMD"
        env = self.bus.env | self._environment(name)
        return subprocess.run(self._command(words), env=env, capture_output=True).returncode == 0

    def _listens(self, name):
        """Cheaper to ask again and again than the health check, which starts a program."""
        port = self.ports[{"redis": "6379", "worker": "9464", "ui": "8765"}[name]]
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", int(port))) == 0

    def _command(self, words):
        return [*self.programs[words[0]], *map(self._expand, words[1:])]

    def _environment(self, name):
        return {key: self._expand(value) for key, value in SERVICES[name]["environment"].items()}

    def _expand(self, text):
        def value_of(found):
            value = self.variables[found[1]]
            assert value or found[2] != "?"
            return (value and found[3]) if found[2] == "+" else (value or found[3])

        local = re.sub("|".join(map(re.escape, self.changes)), lambda m: self.changes[m[0]], text)
        return VARIABLE.sub(value_of, local)


def test_the_stack_logs_without_a_url_and_delivers_with_them(bus):
    def fail(session):
        emit(bus, [payload("StopFailure", session, error="rate_limit")], "--redis")

    stack = Stack(bus, REDIS_PASSWORD=PASSWORD, UI_TOKEN=TOKEN)
    bus.configure(
        f"[redis]\nurl = 'redis://127.0.0.1:{stack.ports['6379']}'\npassword = '{PASSWORD}'"
    )
    assert not any(map(stack.is_healthy, SERVICES))
    redis, worker, _ = map(stack.up, SERVICES)
    fail("s1")
    (logged,) = eventually(lambda: read_json_lines(bus.root / "worker.out"))
    assert logged["type"] == "StopFailure"
    assert listed(bus, "status", "--redis")["warnings"] == []
    page, login = f"http://127.0.0.1:{stack.ports['8765']}", {"Authorization": f"Bearer {TOKEN}"}
    assert httpx.get(f"{page}/api/sessions").status_code == 401
    assert "s1" in httpx.get(f"{page}/api/sessions", headers=login).text
    worker.terminate()
    assert worker.wait(30) == 0

    with (
        Receiver(services.slack_webhook) as slack,
        Receiver(services.teams) as teams,
        Receiver() as webhook,
    ):
        urls = {"SLACK": slack.url, "TEAMS": f"{teams.url}/?sig=abc", "WEBHOOK": webhook.url}
        stack.variables |= {f"{name}_URL": url for name, url in urls.items()}
        bus.env |= {f"EVENTBUS_SINKS__{name}__HOLD": "0" for name in ("SLACK", "TEAMS")}
        stack.up("worker")
        fail("s2")
        assert [len(receiver.wait_for(1, 40)) for receiver in (slack, teams, webhook)] == [1, 1, 1]
    redis.kill()
    eventually(lambda: not stack.is_healthy("worker"))


def test_the_stack_is_closed_to_others():
    assert {found[0] for found in VARIABLE.findall(TEXT)} == EXAMPLE.keys()
    assert "${REDIS_PASSWORD:?" in SERVICES["redis"]["command"][-1]
    ports = [port for service in SERVICES.values() for port in service.get("ports", ())]
    assert [port.startswith("127.0.0.1:") for port in ports] == [True, True]
    assert "container_name" not in SERVICES["worker"]  # it would forbid --scale
    assert re.findall(r"(?m)^USER (.*)", (ROOT / "Dockerfile").read_text()) == ["10001"]
