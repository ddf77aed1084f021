"""The two ways to be left alone: quiet hours, which delay messages, and mute, which drops them."""

import re
from datetime import UTC, datetime, time, timedelta
from pathlib import Path
from typing import NamedTuple, Self
from zoneinfo import ZoneInfo

from eventbus.files import write_atomically

_HOURS = re.compile(r"(\d\d?):(\d\d) *[-–] *(\d\d?):(\d\d)(?: +(\S+))?")
_MUTE_FILE = "muted-until.v1"


class QuietHours(NamedTuple):
    start: time
    end: time
    zone: ZoneInfo | None  # None for the machine's

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (found := _HOURS.fullmatch(text.strip())):
            raise ValueError('expected hours such as "22:00-07:00" or "22:00-07:00 Europe/Berlin"')
        start, end = time(int(found[1]), int(found[2])), time(int(found[3]), int(found[4]))
        if start == end:
            raise ValueError("the start and the end are the same")
        try:
            return cls(start, end, ZoneInfo(found[5]) if found[5] else None)
        except (KeyError, ValueError, OSError):
            raise ValueError("unknown time zone; expected a name such as Europe/Berlin") from None

    def over_at(self, now: datetime) -> datetime | None:
        """When they end, if `now` falls within them."""
        local = now.astimezone(self.zone)
        started, ended = local.time() >= self.start, local.time() >= self.end
        if not ((started and not ended) if self.start < self.end else (started or not ended)):
            return None
        day = local.date() + timedelta(days=ended)
        # `fold` picks the right one of an hour that repeats as clocks go back.
        return datetime.combine(day, self.end.replace(fold=local.fold), self.zone).astimezone(UTC)


def muted_until(folder: Path, now: datetime) -> datetime | None:
    """`folder` is the sink's own. A file that cannot be read mutes nothing."""
    try:
        until = datetime.fromisoformat((folder / _MUTE_FILE).read_text().strip())
        return until if until > now else None
    except (OSError, ValueError, TypeError):
        return None


def set_mute(folder: Path, until: datetime | None) -> None:
    if until is None:
        (folder / _MUTE_FILE).unlink(missing_ok=True)
    else:
        write_atomically(folder / _MUTE_FILE, until.isoformat().encode())
