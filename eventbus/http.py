"""Posting to a service, with failures sorted into `Retry` and `Reject`. Part of the public API."""

import ipaddress
import logging
import math
import os
import re
import ssl
import time
from collections.abc import Mapping
from contextlib import aclosing, suppress
from email.utils import parsedate_to_datetime
from typing import Annotated, Any, NamedTuple
from urllib.parse import unquote

import anyio
import httpx
import msgspec
import truststore
from pydantic import AfterValidator, SecretStr

from eventbus.errors import describe
from eventbus.options import Secret
from eventbus.sink import Reject, Retry
from eventbus.words import clip, duration

MAX_REPLY_BYTES = 64 * 1024
MAX_RETRY_AFTER = 3600.0
_REPLY_SECONDS = 2  # for the body; by then the status has decided the outcome

# These say nothing against the event: it can go once the address or the credentials are mended.
_OUR_SETUP = {
    401: "the credentials were refused",
    403: "the credentials were refused",
    404: "the URL is wrong or was revoked",
    405: "the URL takes no POST",
    407: "the proxy wants credentials",
    410: "the URL was withdrawn",
}
_BUSY = (408, 425, 429)

# httpx logs every request with its whole URL, and a webhook's URL is its password.
for _name in ("httpx", "httpcore"):
    logging.getLogger(_name).setLevel(logging.WARNING)


def _check_url(url: SecretStr) -> SecretStr:
    text = url.get_secret_value()
    with suppress(httpx.InvalidURL, ValueError):
        parsed = httpx.URL(text)
        addressed = parsed.host and 0 <= (parsed.port or 0) < 2**16
        if parsed.scheme in ("http", "https") and addressed and not re.search(r"\s", text):
            return url
    raise ValueError("expected a URL that starts with https:// or http:// and has no spaces")


#: An option that holds an http(s) URL, which is treated as a secret.
Url = Annotated[Secret, AfterValidator(_check_url)]


class Reply(NamedTuple):
    status: int
    body: bytes

    def field(self, name: str) -> Any:
        """A member of the JSON object in the body, or None."""
        try:
            return msgspec.json.decode(self.body, type=dict).get(name)
        except (ValueError, RecursionError, msgspec.DecodeError):
            return None


def classify(status: int, detail: str = "", retry_after: str | None = None) -> None:
    """Return if the request was taken. Raise `Retry` if it may be later, else `Reject`."""
    if 200 <= status < 300:
        return
    reason = f"HTTP {status}"
    if hint := "redirects are not followed" if 300 <= status < 400 else _OUR_SETUP.get(status):
        reason += f" ({hint})"
    if detail:
        reason += f": {detail}"
    if hint or status in _BUSY or status >= 500:
        raise Retry(reason, after=MAX_RETRY_AFTER if status == 410 else _seconds(retry_after))
    raise Reject(reason)


def _seconds(retry_after: str | None) -> float | None:
    """The header holds seconds or a date."""
    if retry_after is None:
        return None
    try:
        seconds = float(retry_after)
    except ValueError:
        try:
            seconds = parsedate_to_datetime(retry_after).timestamp() - time.time()
        except (ValueError, OverflowError):
            return None
    return None if math.isnan(seconds) else min(max(seconds, 0), MAX_RETRY_AFTER)


class Endpoint:
    """One URL that takes JSON. Make it in a sink's `start` and close it in `stop`.

    `timeout` is the sink's. A request gives up a little sooner, so that a silent service counts
    as down, and not as a sink that hangs. No error quotes the URL or a header's value.
    """

    def __init__(self, url: str, timeout: float, headers: Mapping[str, str] | None = None) -> None:
        headers = headers or {}
        self._url = httpx.URL(url)
        self._patience = timeout * 0.8
        self._secrets = _pieces(url, unquote(url), *headers.values())
        self._client = httpx.AsyncClient(
            headers={
                "content-type": "application/json",
                "accept-encoding": "identity",
                "user-agent": "eventbus",
            },
            verify=truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            trust_env=not _is_loopback(self._url.host),  # a proxy's loopback is not ours
            timeout=None,  # httpx times each read, which a dripping reply never exceeds
        )
        self._client.headers.update(headers)

    async def post(
        self, body: bytes, headers: Mapping[str, str] | None = None, *, path: str = ""
    ) -> Reply:
        """Return the 2xx reply, or raise `Retry` or `Reject`. `path` is relative to the URL."""
        url = self._url.join(path) if path else self._url
        request = self._client.build_request("POST", url, content=body, headers=headers)
        deadline = anyio.current_time() + self._patience
        try:
            with anyio.fail_after(self._patience):
                response = await self._client.send(request, stream=True)
        except TimeoutError:
            raise Retry(f"no reply within {duration(math.ceil(self._patience))}") from None
        except (httpx.HTTPError, OSError) as error:
            raise Retry(f"cannot reach the service: {self._quote(_cause(error))}") from None
        async with aclosing(response):
            reply = Reply(response.status_code, await _read_start(response, deadline))
        if not response.is_success:
            detail = self._quote(reply.body.decode(errors="replace"))
            classify(reply.status, detail, response.headers.get("retry-after"))
        return reply

    async def close(self) -> None:
        await self._client.aclose()

    def _quote(self, text: str) -> str:
        """Error pages often repeat the path or the token that they were sent."""
        for secret in self._secrets:
            text = text.replace(secret, "…")
        return clip(" ".join(text.split()), 200)


def _pieces(*secrets: str) -> list[str]:
    """Each whole, and each part that is long enough to be a token, the longest first."""
    parts = {part for secret in secrets for part in re.split(r"[\s/?&=:@#]", secret)}
    found = {part for part in parts if len(part) >= 6} | set(filter(None, secrets))
    return sorted(found, key=len, reverse=True)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


async def _read_start(response: httpx.Response, deadline: float) -> bytes:
    body = b""
    deadline = min(deadline, anyio.current_time() + _REPLY_SECONDS)
    with anyio.CancelScope(deadline=deadline), suppress(httpx.HTTPError, OSError):
        async for chunk in response.aiter_raw():
            body += chunk
            if len(body) >= MAX_REPLY_BYTES:
                break
    return body[:MAX_REPLY_BYTES]


def _cause(error: BaseException) -> str:
    """The system's own words lie under several wrappers that say "connection failed"."""
    inner: BaseException | None = error
    while inner is not None:
        if isinstance(inner, ConnectionError) and inner.errno:
            return os.strerror(inner.errno).lower()
        inner = inner.__cause__ or inner.__context__
    return describe(error)
