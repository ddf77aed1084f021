"""The process on the user's machine that runs intake and the host's sinks."""
