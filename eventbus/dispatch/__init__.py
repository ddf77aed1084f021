"""From the queue to the sinks. Each sink has a lane of its own, so none can delay another."""
