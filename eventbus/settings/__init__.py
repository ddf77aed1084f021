"""The user's config: one TOML file, and `EVENTBUS_*` variables that override it."""

from eventbus.settings.loading import load_settings, parse_settings
from eventbus.settings.model import Settings, SinkSettings

__all__ = ["Settings", "SinkSettings", "load_settings", "parse_settings"]
