import pytest

from tests.harness.client import Client
from tests.harness.network import enter_private_network


def pytest_collection_finish(session):
    """Before any fixture runs, so that the tests' servers share the client's loopback."""
    if any("claude" in item.fixturenames for item in session.items):
        enter_private_network()


@pytest.fixture
def claude(bus):
    client = Client(bus)
    yield client
    client.close()
