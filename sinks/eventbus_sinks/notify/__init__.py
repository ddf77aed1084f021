"""When to speak and what to say, for every channel. A channel only renders and sends."""

from eventbus_sinks.notify.message import Message
from eventbus_sinks.notify.notifier import Notifier, WebNotifier
from eventbus_sinks.notify.options import NotifyOptions

__all__ = ["Message", "Notifier", "NotifyOptions", "WebNotifier"]
