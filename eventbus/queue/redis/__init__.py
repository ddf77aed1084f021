"""The shared queue, on a Redis stream. `lua/common.lua` describes its keys."""

from eventbus.queue.redis.queue import RedisQueue

__all__ = ["RedisQueue"]
