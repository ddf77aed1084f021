import pytest

from tests.harness.client import Client
from tests.harness.network import enter_private_network
from tests.web.chromium import open_chromium


def pytest_collection_finish(session):
    """Before any fixture runs, so that servers, daemon, browser and client share one loopback."""
    if any(item.get_closest_marker("client") for item in session.items):
        enter_private_network()


@pytest.fixture
def claude(bus):
    client = Client(bus)
    yield client
    client.close()


@pytest.fixture
def browser():
    with open_chromium() as browser:
        yield browser
