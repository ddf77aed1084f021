"""A durable map of JSON values for one owner."""

from typing import Any

import msgspec

from eventbus.queue.redis.server import Server


class RedisState:
    def __init__(self, server: Server, owner: str) -> None:
        self._server, self._owner, self._key = server, owner, server.key("state", owner)

    async def get(self, key: str) -> Any:
        value = await self._server.call("HGET", self._key, key)
        return None if value is None else msgspec.json.decode(value)

    async def set(self, key: str, value: Any) -> None:
        await self._server.run("remember", self._owner, key, msgspec.json.encode(value))

    async def delete(self, key: str) -> None:
        await self._server.call("HDEL", self._key, key)

    async def items(self, prefix: str = "") -> dict[str, Any]:
        stored = await self._server.call("HGETALL", self._key)
        return {
            key.decode(): msgspec.json.decode(value)
            for key, value in sorted(stored.items())
            if key.startswith(prefix.encode())
        }
