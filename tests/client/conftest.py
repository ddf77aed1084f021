import os
import shutil
import tempfile

import pytest

from tests.harness.client import Client
from tests.harness.network import enter_private_network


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
    """The system's Chromium, headless, under Playwright's synchronous API."""
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "Chromium is not installed. Run scripts/dev client."
    # Chromium keeps a socket in its temp folder, and a test's own path is too long for one.
    with tempfile.TemporaryDirectory(dir="/tmp") as short, sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, env={"PATH": os.defpath, "HOME": short, "TMPDIR": short}
        )
        yield browser
        browser.close()
