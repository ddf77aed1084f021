"""Answering permission requests from outside their terminal. `hook/approve.py` is the other end."""

from eventbus.approvals.channel import apply_settings

__all__ = ["apply_settings"]
