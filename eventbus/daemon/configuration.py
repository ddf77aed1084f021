"""Putting the config in force, and carrying on when it is broken."""

import json
import logging
import os
from contextlib import suppress
from datetime import UTC, datetime

from eventbus.approvals import apply_settings
from eventbus.daemon.surroundings import HostSurroundings
from eventbus.dispatch.dispatcher import Dispatcher
from eventbus.errors import UserError
from eventbus.files import write_atomically
from eventbus.gate.compiler import keep_as_last_good
from eventbus.gate.hooks import unregistered
from eventbus.home import Home
from eventbus.notes import tell_user
from eventbus.plugins import secrets_of
from eventbus.privacy.redact import Redactor
from eventbus.privacy.scrub import Scrubber
from eventbus.queue.config_record import ConfigRecord, recall_record, remember_record
from eventbus.queue.interface import Problem
from eventbus.queue.sqlite import SqliteQueue
from eventbus.settings import Settings, SinkSettings
from eventbus.settings.loading import parse_settings, read_config, settings_from
from eventbus.settings.model import DEFAULT_SINKS, FORWARDER

log = logging.getLogger("eventbus.daemon")


class Configuration:
    def __init__(
        self, home: Home, queue: SqliteQueue, dispatcher: Dispatcher, host: HostSurroundings
    ) -> None:
        self._home, self._queue, self._dispatcher, self._host = home, queue, dispatcher, host
        self._stamp: list[int] | None = None
        self._in_force: Settings | None = None
        dispatcher.on_secrets = self._renew_redactor

    @property
    def changed(self) -> bool:
        return self._stamp != self._home.config_stamp()

    @property
    def settings(self) -> Settings:
        if self._in_force is None:
            self._in_force = self._last_good()
        return self._in_force

    async def load(self, patience: float = 5) -> None:
        home, stamp = self._home, self._home.config_stamp()
        record = await recall_record(self._queue)
        try:
            text = read_config(home.config)
            if record.had_text and not text.strip():  # an editor is saving it, or the disk is full
                self._in_force = None  # or the user wants its sinks to stop
                raise UserError(
                    f"{home.config} is empty or gone, so its sinks are paused."
                    " To drop them, save it with just a comment."
                )
            settings = parse_settings(text, home.config)
        except UserError as error:
            faults = [str(error)]
            if record.broken_after is None:
                record.broken_after = await self._queue.head()
            await self._enrol(record)
            record.sinks = list({*record.sinks, *self.settings.sinks_on("host")})
        else:
            self._in_force = settings
            await self._enrol(record)
            await self._retire_removed(record)
            record.broken_after, record.redis = None, settings.redis.url is not None
            record.had_text = bool(text.strip())
            faults = unregistered(home, settings.rules)
            with suppress(OSError):  # a full disk must not stop the sinks
                apply_settings(home, settings.approvals)
                keep_as_last_good(home, settings.rules)
                self._save_last_good()
        self._renew_redactor()
        await self._dispatcher.apply(self.settings.sinks_on("host"), patience)
        faults += [f"{home.config}: {fault}" for fault in self._dispatcher.faults.values()]
        await self._record(record, stamp, [self._host.redact(fault) for fault in faults])
        self._stamp = stamp

    def scrubber(self) -> Scrubber:
        return self.settings.intake.scrubber(self._host.redactor)

    def _renew_redactor(self) -> None:
        secrets = {*secrets_of(self.settings), *self._dispatcher.secrets}
        self._host.redactor = Redactor(self.settings.intake.redact, secrets)

    async def _enrol(self, record: ConfigRecord) -> None:
        """A sink that came with a broken edit starts at that edit, not at its mending."""
        for name, sink in self.settings.sinks_on("host").items():
            await self._queue.enrol(name, sink.kind, record.broken_after)

    async def _retire_removed(self, record: ConfigRecord) -> None:
        """A sink that variables defined keeps its place: the next daemon may have them again."""
        wanted = self.settings.sinks_on("host")
        away = [name for name in record.from_env if name not in wanted and not _has_variables(name)]
        for name in {*record.sinks, *record.from_env}.difference(wanted, away):
            await self._queue.retire(name)
        for name in away:
            cause = f"the variables that define it are not set. To drop it: eventbus retire {name}"
            await self._queue.report(name, Problem(cause, datetime.now(UTC)))
        record.sinks, record.from_env = list(wanted), [*away, *filter(_has_variables, wanted)]

    async def _record(self, record: ConfigRecord, stamp: list[int], faults: list[str]) -> None:
        if faults != record.faults:
            for fault in faults:
                log.warning("%s", fault)
            with suppress(OSError):
                tell_user(self._home, "config", "\n".join(faults))
        record.stamp, record.faults = stamp, faults
        await remember_record(self._queue, record)

    def _save_last_good(self) -> None:
        """The part that holds no secret, for a daemon that starts while the config is broken."""
        settings = self.settings
        tables = settings.model_dump(mode="json", include={"intake", "retention", "daemon"})
        tables["sinks"] = {
            name: sink.model_dump(mode="json", exclude_unset=True)
            if (sink := settings.sinks.get(name)) and sink.type == name
            else {"enabled": False}
            for name in DEFAULT_SINKS
        }
        content = json.dumps({"v": 1, "tables": tables}).encode()
        if not self._home.last_good.exists() or self._home.last_good.read_bytes() != content:
            write_atomically(self._home.last_good, content)

    def _last_good(self) -> Settings:
        path = self._home.last_good
        with suppress(OSError, ValueError, LookupError, UserError):
            return settings_from(json.loads(path.read_bytes())["tables"], path)
        return Settings.model_construct(sinks={n: SinkSettings(type=n) for n in DEFAULT_SINKS})


def _has_variables(sink: str) -> bool:
    prefix = "EVENTBUS_REDIS__" if sink == FORWARDER else f"EVENTBUS_SINKS__{sink.upper()}__"
    return any(name.upper().startswith(prefix) for name in os.environ)
