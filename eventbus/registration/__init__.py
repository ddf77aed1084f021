"""Our hooks in Claude Code's settings files: their commands, and reading and editing them."""
