"""What the server serves from."""

from contextlib import suppress
from dataclasses import dataclass

from eventbus.errors import UserError
from eventbus.home import Home
from eventbus.plugins import load_sink, secrets_of
from eventbus.privacy.redact import Redactor
from eventbus.queue.interface import Store
from eventbus.settings import Settings, load_settings


@dataclass(frozen=True)
class Site:
    home: Home
    settings: Settings
    archive: Store
    #: The archive is the team's Redis. Nothing is changed there, and nothing local is shown.
    team: bool = False

    def redactor(self) -> Redactor:
        """It removes what intake would, by the config as it was at the start and as it is now."""
        known = [self.settings]
        with suppress(UserError):
            known.append(load_settings(self.home))
        secrets = {secret for settings in known for secret in secrets_of(settings)}
        for name, sink in (item for settings in known for item in settings.sinks.items()):
            with suppress(UserError):
                secrets.update(secrets_of(load_sink(name, sink).options))
        patterns = dict.fromkeys(regex for settings in known for regex in settings.intake.redact)
        return Redactor(list(patterns), secrets)
