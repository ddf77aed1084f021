import os

import pytest

from eventbus.approvals import apply_settings
from eventbus.hook.launch import take_lock
from eventbus.settings.web import ApprovalSettings


@pytest.fixture
def no_daemon(bus):
    """Holds the daemon's lock, so that none starts and events stay in the inbox."""
    bus.home.create()
    lock = take_lock(str(bus.home.root))
    yield
    os.close(lock)


@pytest.fixture
def approvals_on(bus, no_daemon):
    apply_settings(bus.home, ApprovalSettings(enabled=True, wait=100))
