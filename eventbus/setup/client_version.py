"""The client's version, and the events that it knows. An unknown name opens a dialog in it."""

import re
import subprocess
from collections.abc import Iterable
from typing import NamedTuple


class Version(NamedTuple):
    major: int
    minor: int
    patch: int

    @classmethod
    def find(cls, text: str) -> "Version | None":
        found = re.search(r"(\d{1,9})\.(\d{1,9})\.(\d{1,9})", text)
        return cls(*map(int, found.groups())) if found else None

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}.{self.patch}"


#: The first to run a hook without a shell. It knows every event that is not listed below.
OLDEST = Version(2, 1, 139)
#: The oldest release in which each later name was seen.
_SINCE = {
    "DirectoryAdded": Version(2, 1, 328),
    "PreModelSwitch": Version(2, 1, 328),
    "PostModelSwitch": Version(2, 1, 328),
    "PreSkillShellCommand": Version(2, 1, 335),
    "Interrupt": Version(2, 1, 335),
}


def client_version(stated: str | None) -> Version | None:
    """The stated version, else that of the `claude` on the PATH, else None."""
    if stated:
        return Version.find(stated)
    try:
        done = subprocess.run(
            ["claude", "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=15
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return Version.find(done.stdout.decode(errors="replace")) if done.returncode == 0 else None


def unknown_events(events: Iterable[str], version: Version | None) -> list[str]:
    """Those that this version may not know, in order."""
    return sorted({event for event in events if _SINCE.get(event, OLDEST) > (version or OLDEST)})
