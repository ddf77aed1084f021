import pytest

from eventbus.home import Home
from eventbus.queue.sqlite import SqliteQueue
from tests.intake.rig import Rig, Story


@pytest.fixture
async def rig(tmp_path):
    home = Home(tmp_path / "state", tmp_path / "config.toml")
    home.create()
    async with SqliteQueue.open(home.database) as queue:
        yield Rig(home, queue)


@pytest.fixture
def story():
    return Story()
