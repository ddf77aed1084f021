"""Listening, and running the application until the user ends it."""

import asyncio
import errno
import os
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import uvicorn
from starlette.types import ASGIApp

from eventbus.errors import UserError

MAX_CONNECTIONS = 256
_LOOK_SECONDS = 1
_LOOPBACK_OF = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise UserError(
                f"Port {port} is in use, perhaps by another `eventbus ui`. Pick one with --port."
            ) from None
        raise UserError(f"Cannot listen on {host}: {error.strerror}") from None
    except TypeError:  # how `bind` reports a name that it cannot encode
        raise UserError(f"Cannot listen on {host!r}: it is not a host name") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener


def link_to(listener: socket.socket, token: str | None) -> str:
    """The token is in the fragment, which a browser sends to no server and no proxy."""
    host, port = listener.getsockname()[:2]
    host = _LOOPBACK_OF.get(host, host)
    address = f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
    return f"{address}#token={quote(token, safe='')}" if token else address


async def serve(
    listener: socket.socket,
    build: Callable[[Callable[[], bool]], ASGIApp],
    until: Callable[[], Awaitable[None]],
) -> bool:
    """True if it ended because `until` returned, and not by a signal. The listener stays open.

    `build` gets a test for "the server is closing", by which endless responses end.
    """
    config = uvicorn.Config(
        build(lambda: server.should_exit),
        log_level="warning",
        access_log=False,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        limit_concurrency=MAX_CONNECTIONS,
        timeout_graceful_shutdown=3,
    )
    server: uvicorn.Server = uvicorn.Server(config)

    async def close_in_time() -> None:
        await until()
        server.should_exit = True

    closer = asyncio.create_task(close_in_time())
    try:
        await server.serve([listener.dup()])
        return closer.done()
    finally:
        closer.cancel()


async def replaced(path: Path) -> None:
    """Return once another file has taken this one's place."""
    first = path.stat()
    while True:
        await asyncio.sleep(_LOOK_SECONDS)
        with suppress(FileNotFoundError):
            if not os.path.samestat(first, path.stat()):
                return
