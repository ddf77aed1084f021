"""Email, SMS, Telegram, ntfy and the long tail, through the optional Apprise library."""

import importlib.util
import logging
import re
from typing import Any

import anyio
from pydantic import Field, SecretStr, field_validator

from eventbus import Retry
from eventbus.errors import UserError
from eventbus.options import Secret
from eventbus_sinks.notify import Message, Notifier, NotifyOptions

# Apprise passes text on as it is, and several of its services would ping on these.
_PING = re.compile(r"<(?=[!@#]|/?at>)|(?<!\w)@(?=\w)")
_TYPES = {"good": "success", "warning": "warning", "attention": "failure", "default": "info"}


class AppriseSink(Notifier):
    """Send notifications to any service that Apprise knows."""

    class Options(NotifyOptions):
        url: Secret = Field(description="An Apprise URL, such as ntfys://ntfy.sh/TOPIC.")
        mention: str | None = Field(
            None, max_length=100, description="Text to put first when input is needed."
        )

        @field_validator("url")
        @classmethod
        def _usable(cls, url: SecretStr) -> SecretStr:
            if not importlib.util.find_spec("apprise"):
                raise ValueError("Apprise is missing; install eventbus with its [apprise] extra")
            if not re.match(r"\w+://", url.get_secret_value()):
                raise ValueError("expected an Apprise URL, such as ntfys://ntfy.sh/TOPIC")
            return url

    options: Options
    interval = 5.0  # ntfy's rate, the lowest of the usual services

    async def start(self) -> None:
        await super().start()
        self._service = await anyio.to_thread.run_sync(self._open)

    def render(self, message: Message) -> dict[str, str]:
        title, body = (_PING.sub("\\g<0>\u200b", text) for text in (message.title, message.body))
        mention = self.options.mention if message.needs_input else None
        return {
            "title": title,
            "body": "\n".join(filter(None, [mention, body])) or title,
            "notify_type": _TYPES[message.colour],
            "body_format": "text",
        }

    async def deliver(self, message: Message) -> None:
        sent = False
        with anyio.move_on_after(self.timeout * 0.8):
            sent = await self._service.async_notify(**self.render(message))
        if not sent:  # Apprise does not tell an outage from a refusal
            raise Retry("Apprise could not send it; `apprise -vv -b test URL` shows why")

    def _open(self) -> Any:
        import apprise

        logging.getLogger("apprise").disabled = True  # its lines quote URLs and replies
        service = apprise.Apprise()
        if not service.add(self.options.url.get_secret_value()):
            raise UserError("Apprise does not accept the url; `apprise --details` lists the forms")
        return service
