from contextlib import AsyncExitStack

import pytest

from eventbus.daemon.surroundings import HostSurroundings
from eventbus.home import Home
from eventbus.queue.sqlite import SqliteQueue
from tests.notify.rig import Rig
from tests.receiver import Receiver


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server


@pytest.fixture
async def make_rig(tmp_path):
    """Takes the keys of a sink's table, and gives that sink, started."""
    async with AsyncExitStack() as stack:
        queue = await stack.enter_async_context(SqliteQueue.open(tmp_path / "events.db"))

        async def make(toml):
            rig = Rig(toml, queue, HostSurroundings(Home(tmp_path, tmp_path / "config.toml")))
            await rig.restart()
            stack.push_async_callback(lambda: rig.sink.stop())
            return rig

        yield make


@pytest.fixture
def chat(make_rig, receiver):
    """A webhook that posts messages to `receiver`."""
    return lambda toml="": make_rig(
        f'type = "webhook"\nformat = "messages"\nurl = "{receiver.url}"\n{toml}'
    )
