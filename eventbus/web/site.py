"""What the server serves from."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from eventbus.errors import UserError
from eventbus.home import Home
from eventbus.plugins import load_sink, secrets_of
from eventbus.privacy.redact import Redactor
from eventbus.queue.interface import Store
from eventbus.settings import Settings


@dataclass(frozen=True)
class Site:
    home: Home
    settings: Settings
    archive: Store
    #: The archive is the team's Redis. Nothing is changed there, and nothing local is shown.
    team: bool = False

    @cached_property
    def redactor(self) -> Redactor:
        """It removes what intake would."""
        secrets = set(secrets_of(self.settings))
        for name, sink in self.settings.sinks.items():
            with suppress(UserError):
                secrets.update(secrets_of(load_sink(name, sink).options))
        return Redactor(self.settings.intake.redact, secrets)
