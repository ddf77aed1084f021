"""Where events wait for their sinks: one interface, kept in SQLite or in Redis."""
