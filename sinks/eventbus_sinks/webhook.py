"""Posts events, or the messages of the chat channels, to a URL. Signs as Standard Webhooks."""

import base64
import hmac
import re
import time
import zlib
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

import msgspec
from pydantic import AfterValidator, Field, SecretStr, field_validator, model_validator

from eventbus import LIFECYCLE, Event, Sink
from eventbus.http import Endpoint, Url
from eventbus.options import Secret
from eventbus_sinks.notify import Message, Notifier, NotifyOptions

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HEADER_VALUE = re.compile(r"[ -~]*")
_OWN_HEADERS = ("content-length", "transfer-encoding")
_CREDENTIAL = re.compile("auth|key|token|secret|pass|cookie|sig|session|cred", re.IGNORECASE)
_PLAIN_WORDS = re.compile(r"[a-z]{1,12}([/ +-][a-z]{1,12})?", re.IGNORECASE)


def signature(secret: str, message_id: str, timestamp: int, body: bytes) -> str:
    signed = f"{message_id}.{timestamp}.".encode() + body
    return "v1," + base64.b64encode(hmac.digest(_key(secret), signed, "sha256")).decode()


def _key(secret: str) -> bytes:
    encoded = secret.removeprefix("whsec_").rstrip("=")
    return base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)


def _check_headers(headers: dict[str, SecretStr]) -> dict[str, SecretStr | str]:
    """A secret is cut out of every event, so a label such as "production" must not stay one."""
    checked: dict[str, SecretStr | str] = {}
    for name, value in headers.items():
        text = value.get_secret_value()
        if not _HEADER_NAME.fullmatch(name):
            raise ValueError("a header's name holds only letters, digits and dashes")
        if name.lower() in _OWN_HEADERS:
            raise ValueError(f"{name} is set by the sink")
        if not _HEADER_VALUE.fullmatch(text):
            raise ValueError(f"the value of {name} must be one line of ASCII")
        is_label = _PLAIN_WORDS.fullmatch(text) and not _CREDENTIAL.search(name)
        checked[name] = text if is_label else value
    return checked


class WebhookSink(Sink):
    """POST events as JSON to a URL."""

    class Options(NotifyOptions):
        url: Url = Field(description="Where to POST.")
        headers: Annotated[dict[str, Secret], AfterValidator(_check_headers)] = Field(
            {}, description="Headers to add to each request."
        )
        secret: Secret | None = Field(None, description="A `whsec_` key to sign requests with.")
        format: Literal["events", "messages"] = Field(
            "events", description="Raw events, or the messages that the chat channels send."
        )

        @model_validator(mode="after")
        def _check_format(self) -> Self:
            idle = sorted(self.model_fields_set & NotifyOptions.model_fields.keys())
            if idle and self.format == "events":
                raise ValueError(f'{idle[0]} has an effect only with format = "messages"')
            return self

        @field_validator("secret")
        @classmethod
        def _check_secret(cls, secret: SecretStr | None) -> SecretStr | None:
            try:
                if secret is None or len(_key(secret.get_secret_value())) >= 24:
                    return secret
            except ValueError:
                pass
            raise ValueError(
                "expected whsec_ and at least 24 bytes in base64; "
                "make one with: echo whsec_$(openssl rand -base64 32)"
            )

    options: Options
    events: Sequence[str] = LIFECYCLE
    cooperative = True

    def __new__(cls, name: str, options: Options, *args: Any, **kwargs: Any) -> "WebhookSink":
        return super().__new__(MessageWebhook if options.format == "messages" else cls)

    async def start(self) -> None:
        headers = {
            name: value.get_secret_value() if isinstance(value, SecretStr) else value
            for name, value in self.options.headers.items()
        }
        self._endpoint = Endpoint(self.options.url.get_secret_value(), self.timeout, headers)

    async def stop(self) -> None:
        await self._endpoint.close()

    async def send(self, event: Event) -> None:
        await self._post(event.id, event.to_json())

    async def _post(self, message_id: str, body: bytes) -> None:
        now = int(time.time())
        headers = {"webhook-id": message_id, "webhook-timestamp": str(now)}
        if secret := self.options.secret:
            headers["webhook-signature"] = signature(
                secret.get_secret_value(), message_id, now, body
            )
        await self._endpoint.post(body, headers)


class MessageWebhook(Notifier, WebhookSink):
    options: WebhookSink.Options

    async def start(self) -> None:
        await Notifier.start(self)
        await WebhookSink.start(self)

    def render(self, message: Message) -> dict[str, Any]:
        return {"v": 1, **msgspec.structs.asdict(message), "text": message.body}

    async def deliver(self, message: Message) -> None:
        # A digest that has grown since the last attempt must not pass for a repeat.
        first, *others = message.event_ids
        message_id = f"{first}-{zlib.crc32(' '.join(others).encode()):x}" if others else first
        await self._post(message_id, msgspec.json.encode(self.render(message)))
