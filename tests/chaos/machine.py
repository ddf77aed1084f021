"""A sandbox with a disk that can fill and a clock that can jump, neither of them the real one."""

import errno
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from contextlib import suppress
from pathlib import Path

import pytest

from tests.sandbox import Sandbox

HERE = Path(__file__).parent
_IN_NAMESPACE = "CHAOS_HAS_OWN_MOUNTS"

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="it needs a mount namespace")


def in_own_mounts(command):
    """The command, run where no other process sees what it mounts."""
    return ["unshare", "--map-root-user", "--mount", "env", f"{_IN_NAMESPACE}=1", *command]


def has_own_mounts():
    return _IN_NAMESPACE in os.environ


class Disk:
    """A tmpfs."""

    def __init__(self, folder, size):
        assert has_own_mounts()
        self.folder, self._size = folder, size
        self._ballast = folder / "ballast"
        folder.mkdir(exist_ok=True)
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "chaos", folder], check=True)

    def fill(self, spare=0):
        """It is shrunk first, so that little has to be written."""
        self._resize(shutil.disk_usage(self.folder).used + (16 << 20))
        with self._ballast.open("ab", buffering=0) as ballast:
            try:
                while True:
                    ballast.write(bytes(1 << 20))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise
            ballast.truncate(max(ballast.tell() - spare, 0))

    def free(self):
        self._ballast.unlink()
        self._resize(self._size)

    def close(self):
        subprocess.run(["umount", "--lazy", self.folder], check=True)

    def _resize(self, size):
        options = ["--options-mode", "ignore", "-o", f"remount,size={size}"]
        subprocess.run(["mount", *options, self.folder], check=True)


class Machine(Sandbox):
    """Its state folder is on `disk`, and whatever its `python` runs follows its clock."""

    def __init__(self, root, disk_size, sabotage=False):
        super().__init__(root, state_name="disk/state")
        self.disk = Disk(root / "disk", disk_size)
        self._clock = root / "clock"
        self._clock.write_bytes(bytes(8))
        self.python = self._make_interpreter(root / "venv", sabotage)

    def shift_clock(self, seconds):
        with self._clock.open("r+b") as file:
            file.write(seconds.to_bytes(8, sys.byteorder, signed=True))

    def ask(self, *args):
        """The JSON of an `eventbus` command, or None if it failed."""
        with suppress(ValueError):
            return json.loads(self.run(*args, "--json", status=None).stdout)
        return None

    def close(self):
        super().close()
        self.disk.close()

    def _make_interpreter(self, folder, sabotage):
        """A daemon gets no PYTHONPATH from its hook, but it does get the same interpreter."""
        venv.create(folder, symlinks=True)
        packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
        calls = f"import tests.chaos.startup as s; s.follow_clock({str(self._clock)!r})"
        if sabotage:
            calls += "; s.acknowledge_before_sending()"
        (packages / "chaos.pth").write_text("\n".join([*map(os.path.abspath, sys.path), calls]))
        return str(folder / "bin/python")
