"""The built-in sinks. They use only the public API and register by entry point."""
