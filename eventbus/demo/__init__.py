"""`eventbus demo`: a recorded session goes through the real hook, daemon and sinks."""
