"""Runs the real Claude Code client offline, against a scripted API. It needs Linux and tmux.

`scripts/dev client` installs the pinned client and runs the tests in `tests/client`, which get a
`Client` from the `claude` fixture. It needs no account: the key is a dummy, the environment is
built from nothing, and the only network is a private loopback.
"""
