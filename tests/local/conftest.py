import subprocess

import pytest

from tests.local.rig import Rig


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path)


@pytest.fixture
def dead_pid():
    with subprocess.Popen(["true"]) as process:
        return process.pid
