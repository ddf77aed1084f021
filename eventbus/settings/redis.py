"""The `[redis]` table."""

from typing import Any

from eventbus.options import Secret
from eventbus.settings.filters import Filter


class RedisSettings(Filter):
    url: Secret | None = None

    def forwarder(self) -> dict[str, Any] | None:
        """The config table of the host's sink that forwards events, if Redis is on."""
        return None
