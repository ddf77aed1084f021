"""The part of the gate that needs a full interpreter. What decides is in `eventbus.hook`."""
