"""The connection to Redis: its keys and scripts, with the client's errors put into ours."""

import os
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from importlib.resources import files
from typing import Any

import anyio
from redis import exceptions
from redis.asyncio import Redis

from eventbus.privacy.redact import Redactor
from eventbus.queue.interface import QueueUnavailable
from eventbus.settings.redis import RedisConnection

VERSION = 1
REPLY_SECONDS = 5
#: Well below `REPLY_SECONDS`, which a blocking read counts against.
BLOCK_MILLISECONDS = 2000
#: The most items that one script is given, since Redis serves nobody else meanwhile.
PAGE = 500

Argument = str | bytes | int


class GroupMissing(QueueUnavailable):
    """Redis has lost its data, or the sink was retired."""


def _read_scripts() -> dict[str, str]:
    texts = {
        path.name.removesuffix(".lua"): path.read_text("utf-8")
        for path in (files(__package__) / "lua").iterdir()
    }
    common = texts.pop("common")
    texts["append_anyway"] = texts["append"].replace("#!lua", "#!lua flags=allow-oom", 1)
    return {name: text.replace("\n", f"\n{common}\n", 1) for name, text in texts.items()}


_SCRIPTS = _read_scripts()


class Server:
    def __init__(self, client: Redis, settings: RedisConnection) -> None:
        self._client = client
        self._prefix = f"{{{settings.prefix}}}:v{VERSION}:"
        self._scripts = {name: client.register_script(text) for name, text in _SCRIPTS.items()}
        secrets = (settings.url, settings.password)
        self._redactor = Redactor(literals=[one.get_secret_value() for one in secrets if one])

    def key(self, *names: str) -> str:
        return self._prefix + ":".join(names)

    async def call(self, command: str, *arguments: Argument) -> Any:
        with self._translating():
            return await self._client.execute_command(command, *arguments)  # type: ignore[no-untyped-call]

    async def run(self, script: str, *arguments: Argument) -> Any:
        with self._translating():
            return await self._scripts[script]([self.key("events")], arguments)

    async def last_id(self, stream: str) -> bytes:
        last = await self.call("XREVRANGE", self.key(stream), "+", "-", "COUNT", 1)
        return bytes(last[0][0]) if last else b"0-0"

    async def wait_for_bell(self, heard: bytes) -> None:
        """Until it rings after the id `heard`, or for a while."""
        await self.call("XREAD", "BLOCK", BLOCK_MILLISECONDS, "STREAMS", self.key("bell"), heard)

    async def info(self) -> dict[str, Any]:
        """Empty if this user may not ask."""
        with self._translating(), suppress(exceptions.ResponseError):
            return dict(await self._client.info())
        return {}

    @contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except (exceptions.RedisError, OSError) as error:
            kind = GroupMissing if "NOGROUP" in str(error) else QueueUnavailable
            raise kind(self._redactor.redact(_explain(error))) from None


def _explain(error: Exception) -> str:
    match error:
        case exceptions.AuthenticationError():
            return "Redis refused the user name or password"
        case exceptions.TimeoutError():
            return f"Redis did not answer within {REPLY_SECONDS} s"
        case exceptions.OutOfMemoryError():
            return "Redis is out of memory"
        case exceptions.InvalidResponse():
            return "what answers at [redis] url is not Redis"
        case exceptions.ResponseError() if "near '#'" in str(error):
            return "this Redis is too old: version 7 or later is needed"
        case exceptions.ResponseError() if str(error).startswith("FULL"):
            return "Redis is full of events that no worker has delivered"
        case exceptions.ResponseError():
            return f"Redis said: {str(error).partition(' script: ')[0]}"
    match error.__context__ or error:  # the client's own text has the address in it
        case ssl.SSLCertVerificationError(verify_message=message):
            return f"Redis's certificate is not trusted: {message}. See [redis] ca_file."
        case ssl.SSLError(reason=reason):
            return f"TLS with Redis failed: {reason}"
        case OSError(errno=int(number)) as cause:
            return f"cannot reach Redis: {os.strerror(number) if number > 0 else cause.strerror}"
        case OSError():
            return "cannot reach Redis"
    return f"cannot reach Redis: {error}"


@asynccontextmanager
async def open_server(settings: RedisConnection) -> AsyncIterator[Server]:
    """It connects at the first call, and again after a failure."""
    assert settings.url
    optional = {
        "password": settings.password and settings.password.get_secret_value(),
        "ssl_ca_certs": settings.ca_file,
        "ssl_certfile": settings.cert_file,
        "ssl_keyfile": settings.key_file,
    }
    given: dict[str, Any] = {name: str(value) for name, value in optional.items() if value}
    client = Redis.from_url(
        settings.url.get_secret_value(),
        protocol=2,
        socket_timeout=REPLY_SECONDS,
        socket_connect_timeout=REPLY_SECONDS,
        max_connections=10_000,  # each waiting sink takes one
        **given,
    )
    try:
        yield Server(client, settings)
    finally:
        with anyio.move_on_after(1, shield=True), suppress(exceptions.RedisError, OSError):
            await client.aclose()
