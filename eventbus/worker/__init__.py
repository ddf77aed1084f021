"""Both ends of the shared queue: the host's forwarder, and the workers that read from it."""
