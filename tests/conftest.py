import os

import pytest
from hypothesis import settings

from tests.sandbox import Sandbox

pytest.register_assert_rewrite("tests.queue.contract")
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=100
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _no_real_home(monkeypatch, tmp_path):
    """Code that runs inside the test process gets a throwaway home too."""
    for name in list(os.environ):
        if name.upper().startswith(("EVENTBUS_", "CLAUDE", "XDG_")) or "PROXY" in name.upper():
            monkeypatch.delenv(name)
    for name in ("HOME", "CLAUDE_CONFIG_DIR", "TMPDIR"):
        monkeypatch.setenv(name, str(tmp_path / "in-process"))
    (tmp_path / "in-process").mkdir()


@pytest.fixture
def bus(tmp_path):
    sandbox = Sandbox(tmp_path)
    yield sandbox
    sandbox.close()
