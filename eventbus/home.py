"""Where the bus keeps things."""

import os
from collections.abc import Mapping
from pathlib import Path


class Home:
    """The state folder, with the config file that belongs to it."""

    def __init__(self, root: Path, config: Path) -> None:
        self.root, self.config = root, config
        # The hook package cannot import this module and spells these five names itself.
        self.inbox = root / "inbox"
        self.notes = root / "notes"
        self.waits = root / "waits"
        self.wake = root / "wake"
        self.lock = root / "daemon.lock"

        self.database = root / "events.db"
        self.damaged = root / "damaged.db"
        self.damage_mark = root / "damage-found"
        self.last_good = root / "last-good-config.json"
        self.log = root / "daemon.log"
        self.rejected = root / "rejected"

    @classmethod
    def from_env(cls, env: Mapping[str, str] = os.environ) -> "Home":
        def locate(override: str, base: str, default: str, name: str) -> Path:
            path = env.get(override) or Path(env.get(base) or default, name)
            return Path(os.path.abspath(os.path.expanduser(path)))

        return cls(
            locate("EVENTBUS_HOME", "XDG_STATE_HOME", "~/.local/state", "eventbus"),
            locate("EVENTBUS_CONFIG", "XDG_CONFIG_HOME", "~/.config", "eventbus/config.toml"),
        )

    def create(self) -> None:
        """Make the folder, readable by its owner only."""
        self.root.mkdir(parents=True, exist_ok=True, mode=0o700)
        self.root.chmod(0o700)
        self.inbox.mkdir(exist_ok=True, mode=0o700)

    def config_stamp(self) -> list[int]:
        """It changes whenever the config file does."""
        try:
            status = self.config.stat()
        except OSError:
            return []
        return [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]

    def sink_folder(self, name: str) -> Path:
        return self.root / "sinks" / name
