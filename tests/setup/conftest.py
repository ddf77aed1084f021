import pytest
from click.testing import CliRunner

from eventbus.cli import main


@pytest.fixture
def cli(bus, monkeypatch):
    """The command inside this process, in the sandbox. Returns what it printed."""
    for name, value in bus.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(bus.project)

    def run(*args, status=0, input=None):
        result = CliRunner().invoke(main, list(map(str, args)), input, catch_exceptions=False)
        assert status in (None, result.exit_code), result.output
        return result.output

    return run


@pytest.fixture
def settings(bus):
    return bus.claude_config / "settings.json"


@pytest.fixture
def pretend_client(bus):
    """Puts a `claude` on the PATH that only tells this version."""

    def pretend(version):
        (bus.bin / "claude").write_text(f"#!/bin/sh\necho '{version} (Claude Code)'\n")
        (bus.bin / "claude").chmod(0o755)

    return pretend
