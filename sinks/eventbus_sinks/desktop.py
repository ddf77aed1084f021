"""The desktop's own notifications, on Linux and macOS."""

import html
import sys

import anyio

from eventbus import Retry
from eventbus.words import clip
from eventbus_sinks.notify import Message, Notifier, NotifyOptions

# The text arrives as arguments, so none of it is read as AppleScript.
_APPLESCRIPT = """on run argv
display notification (item 2 of argv) with title (item 1 of argv)
end run"""


class DesktopSink(Notifier):
    """Show a desktop notification when Claude needs you, has finished or has failed."""

    class Options(NotifyOptions):
        pass

    host_only = True
    interval = 1.0

    def render(self, message: Message) -> list[str]:
        """The command that shows it."""
        if sys.platform == "darwin":
            return ["osascript", "-e", _APPLESCRIPT, "--", message.title, message.body]
        # The desktop reads tags in the body, and notify-send reads backslashes.
        body = html.escape(message.body, quote=False).replace("\\", "\\\\")
        urgency = "critical" if message.needs_input else "normal"
        flags = ["--app-name=Claude Code", f"--urgency={urgency}"]
        return ["notify-send", *flags, "--", message.title, body]

    async def deliver(self, message: Message) -> None:
        command = self.render(message)
        try:
            done = await anyio.run_process(command, check=False)
        except FileNotFoundError:
            raise Retry(f"{command[0]} is not installed; libnotify provides it") from None
        if done.returncode:
            said = " ".join(done.stderr.decode(errors="replace").split())
            raise Retry(f"{command[0]} failed: {clip(said, 200) or 'is a desktop running?'}")
