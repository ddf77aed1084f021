"""A Redis of the test's own, on a loopback port, that can be killed and restarted.

EVENTBUS_TEST_REDIS_SERVER names another program than `redis-server`, such as `valkey-server`.
"""

import os
import shutil
import socket
import subprocess
from contextlib import suppress

import pytest
import redis

from eventbus.settings.redis import RedisSettings
from tests.sandbox import eventually

# Read on import, before a fixture clears the EVENTBUS_ variables.
PROGRAM = shutil.which(os.environ.get("EVENTBUS_TEST_REDIS_SERVER") or "redis-server")
PASSWORD = "marker-7Hq2xWm9"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class RedisServer:
    """Use it in a `with`. `options` are more arguments, such as "--maxmemory", "5mb"."""

    def __init__(self, folder, *options, aof=True, password=PASSWORD, tls=False):
        if PROGRAM is None:
            pytest.skip("NO REDIS SERVER IS INSTALLED, so nothing that needs one is tested")
        self.folder, self.password, self.port = folder, password, free_port()
        self.data = folder / "data"
        self.data.mkdir(parents=True)
        self.ca_file = folder / "certificate.pem" if tls else None
        self.process = None
        self._options = [
            *("--bind", "127.0.0.1", "--dir", self.data, "--logfile", folder / "redis.log"),
            *("--save", "", "--appendonly", "yes" if aof else "no", "--appendfsync", "always"),
            *(("--requirepass", password) if password else ()),
            *(self._tls_options() if tls else ("--port", self.port)),
            *options,
        ]
        login = f":{password}@" if password else ""
        self.url = f"{'rediss' if tls else 'redis'}://{login}127.0.0.1:{self.port}/0"
        trust = {"ssl_ca_certs": str(self.ca_file)} if tls else {}
        #: A plain client, to look behind the queue.
        self.client = redis.Redis.from_url(self.url, protocol=2, decode_responses=True, **trust)

    def settings(self, **changes):
        return RedisSettings(**{"url": self.url, "ca_file": self.ca_file} | changes)

    def toml(self, lease=15):
        """The start of a config. More keys of `[redis]` can follow it."""
        trust = f"ca_file = '{self.ca_file}'\n" if self.ca_file else ""
        return f"[redis]\nurl = '{self.url}'\nlease = {lease}\n{trust}"

    def start(self):
        self.process = subprocess.Popen([PROGRAM, *map(str, self._options)], env={"LANG": "C"})
        eventually(self._answers)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def restart(self, *, keep_data=True):
        self.kill()
        if not keep_data:
            shutil.rmtree(self.data)
            self.data.mkdir()
        self.start()

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.client.close()
        self.kill()

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "redis.log").read_text()
        with suppress(redis.ConnectionError):
            return self.client.ping()
        return False

    def _tls_options(self):
        key = self.folder / "key.pem"
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
        names = "-subj /CN=test -addext subjectAltName=IP:127.0.0.1"
        command = ["openssl", *request.split(), *names.split(), "-keyout", key]
        subprocess.run([*command, "-out", self.ca_file], check=True, capture_output=True)
        return (
            *("--port", 0, "--tls-port", self.port, "--tls-auth-clients", "no"),
            *("--tls-cert-file", self.ca_file, "--tls-key-file", key),
            *("--tls-ca-cert-file", self.ca_file),
        )
