"""The `[redis]` table."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr, model_validator

from eventbus.options import Seconds, Secret, Table, UserPath
from eventbus.settings.filters import Filter

_EXAMPLE = "expected a URL such as redis://:password@host:6379/0, rediss://… or unix:///path"
_ESCAPES = "In a password, write / ? # [ ] as %2F %3F %23 %5B %5D, or give it as `password`"


def _check_url(secret: SecretStr) -> SecretStr:
    """The client would take part of an unescaped password for the host, and look that up."""
    url = secret.get_secret_value()
    if not re.fullmatch(r"(?i)(rediss?|unix)://\S+", url):
        raise ValueError(_EXAMPLE)
    try:
        parts = urlsplit(url)
        _ = parts.port, (parts.hostname or "").encode("idna")
    except ValueError:
        raise ValueError(f"the host or the port cannot be read. {_ESCAPES}") from None
    if parts.fragment or "@" in parts.query or (parts.scheme != "unix" and "@" in parts.path):
        raise ValueError(f"the URL cannot be read. {_ESCAPES}")
    if not re.fullmatch(r"(db=[0-9]+)?", parts.query):
        raise ValueError("the only option that may follow ? is db. For TLS, see `ca_file`")
    if not (parts.path if parts.scheme == "unix" else parts.hostname):
        raise ValueError(_EXAMPLE)
    if parts.scheme != "unix" and not re.fullmatch(r"/?[0-9]*", parts.path):
        raise ValueError("what follows the host must be the number of a database, such as /0")
    return secret


def _check_prefix(prefix: str) -> str:
    if not re.fullmatch(r"[\w.:-]{1,64}", prefix, re.ASCII):
        raise ValueError("expected up to 64 letters, digits and _ . : -")
    return prefix


def _check_file(path: Path) -> Path:
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    return path


File = Annotated[UserPath, AfterValidator(_check_file)]
Detail = Literal["metadata", "default", "full"]


class RedisConnection(Table):
    url: Annotated[Secret, AfterValidator(_check_url)] | None = Field(
        default=None, description="The server. Without it, nothing goes to Redis."
    )
    password: Secret | None = Field(default=None, description="If it is not in the URL.")
    prefix: Annotated[str, AfterValidator(_check_prefix)] = Field(
        default="eventbus", description="Starts every key. Each prefix is a bus of its own."
    )
    ca_file: File | None = Field(default=None, description="A private authority to trust.")
    cert_file: File | None = Field(default=None, description="A certificate for this client.")
    key_file: File | None = Field(default=None, description="Its key, if not in `cert_file`.")
    lease: Annotated[Seconds, Field(ge=1, le=3600)] = Field(
        default=15, description="How long a dead worker keeps its events."
    )

    @model_validator(mode="after")
    def _check_tls(self) -> Self:
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs a cert_file")
        plain = self.url and not self.url.get_secret_value().lower().startswith("rediss:")
        if plain and (self.ca_file or self.cert_file):
            raise ValueError("ca_file and cert_file are for TLS, so the url must start rediss://")
        return self


class RedisSettings(RedisConnection, Filter):
    """The filter and `detail` say what leaves this machine."""

    detail: Detail = Field(
        default="default",
        description="`metadata` has no free text, `default` no tool output, `full` all.",
    )

    def forwarder(self) -> dict[str, Any] | None:
        """The config table of the host's sink that forwards events, if Redis is on."""
        if self.url is None:
            return None
        return {"type": "eventbus.worker.forwarder:Forwarder"} | self.model_dump(exclude_none=True)
