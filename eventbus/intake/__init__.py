"""From the inbox to the queue. This is the only code that knows a client's payloads."""

from eventbus.intake.batches import Intake

__all__ = ["Intake"]
