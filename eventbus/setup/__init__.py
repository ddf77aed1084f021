"""Registering the hooks in Claude Code's settings, and checking that they work."""
