"""What runs inside a Claude Code hook, and all that is specific to POSIX.

The client waits for this code, so it is loaded as the top-level package `hook`, without `site`.
It uses built-in modules (`posix`, not `os`), relative imports, and nothing else from `eventbus`.
"""
