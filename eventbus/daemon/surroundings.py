"""What the host gives its sinks."""

from pathlib import Path

from eventbus import client, notes
from eventbus.event import Event
from eventbus.home import Home
from eventbus.privacy.redact import Redactor
from eventbus.sink import Retry


class HostSurroundings:
    def __init__(self, home: Home, redactor: Redactor | None = None) -> None:
        self._home = home
        self.redactor = redactor or Redactor()

    def folder(self, sink: str) -> Path:
        return self._home.sink_folder(sink)

    async def publish(self, payload: bytes, about: Event) -> None:
        """Through the inbox, so that intake treats it like any other event."""
        env = {"CLAUDE_PROJECT_DIR": about.project or "", "EVENTBUS_NESTED": "1" * about.nested}
        try:
            client.submit(self._home, payload, origin="bus", env=env)
        except OSError as error:
            raise Retry(f"cannot write to the inbox: {error.strerror}") from None
        client.wake(self._home)

    def leave_note(self, sink: str, session_id: str, key: str, text: str) -> None:
        notes.leave_note(self._home, session_id, sink, key, text)

    def redact(self, text: str) -> str:
        return self.redactor.redact(text)
