"""A durable map of JSON values for one owner."""

from typing import Any

import msgspec

from eventbus.queue.sqlite.database import Database

GET = "SELECT value FROM state WHERE owner = ? AND key = ?"
SET = "INSERT OR REPLACE INTO state VALUES (?, ?, ?)"
DELETE = "DELETE FROM state WHERE owner = ? AND key = ?"
ITEMS = """SELECT key, value FROM state
    WHERE owner = ?1 AND key >= ?2 AND substr(key, 1, length(?2)) = ?2 ORDER BY key"""


class SqliteState:
    def __init__(self, database: Database, owner: str) -> None:
        self._database, self._owner = database, owner

    async def get(self, key: str) -> Any:
        value = await self._database.value(GET, self._owner, key)
        return None if value is None else self._database.decode(msgspec.json.decode, value)

    async def set(self, key: str, value: Any) -> None:
        await self._database.run(SET, self._owner, key, msgspec.json.encode(value))

    async def delete(self, key: str) -> None:
        await self._database.run(DELETE, self._owner, key)

    async def items(self, prefix: str = "") -> dict[str, Any]:
        rows = await self._database.run(ITEMS, self._owner, prefix)
        return {key: self._database.decode(msgspec.json.decode, value) for key, value in rows}
