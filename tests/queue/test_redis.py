import re

import pytest

from eventbus.queue.redis import RedisQueue
from tests.queue.contract import (
    QueueContract,
)
from tests.redis_server import RedisServer

KEY = re.compile(
    r"\{eventbus\}:v1:(events|ids|bell|meta|sessions|active|sinks|retired"
    r"|(?:sink|leases|fates|dead|state):(?P<sink>.+))"
)


def check_keys(client):
    """Nothing is stored but what the stream's entries, the sessions and the sinks account for."""
    key = "{{eventbus}}:v1:{}".format
    entries = {entry_id for entry_id, _ in client.xrange(key("events"))}
    for name in client.keys():
        assert (known := KEY.fullmatch(name)), name
        assert not known["sink"] or client.hexists(key("sinks"), known["sink"]), name
    for sink in client.hkeys(key("sinks")):
        assert set(client.hkeys(key(f"fates:{sink}"))) <= entries
        assert set(client.zrange(key(f"dead:{sink}"), 0, -1)) <= entries
    assert set(client.hvals(key("ids"))) <= entries
    assert client.hlen(key("sessions")) == client.zcard(key("active"))
    assert client.xlen(key("bell")) <= 1


@pytest.fixture
def server(tmp_path):
    with RedisServer(tmp_path / "redis") as running:
        yield running
        check_keys(running.client)


@pytest.fixture
async def queue(server):
    async with RedisQueue.open(server.settings()) as opened:
        yield opened


@pytest.fixture
def opening(server):
    return (
        "from eventbus.queue.redis import RedisQueue\n"
        "from eventbus.settings.redis import RedisSettings\n"
        f"opening = RedisQueue.open(RedisSettings(url={server.url!r}, lease=1))"
    )


class TestContract(QueueContract):
    pass
