"""A throwaway folder with a bus of its own, and a stand-in for the client and for a chat."""

import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler
from importlib.resources import files
from pathlib import Path
from socketserver import TCPServer
from tempfile import TemporaryDirectory
from typing import Any

from eventbus import client
from eventbus.errors import UserError
from eventbus.home import Home
from eventbus.registration.command import hook_command

_RECORDED_HOME = "/home/dev"
_PACE_SECONDS = 0.1
_CONFIG = """\
[sinks.chat]
type = "webhook"
url = "http://127.0.0.1:{port}/"
format = "messages"
hold = 0
min_turn = 0
"""


class Stage:
    def __init__(self, root: Path, chat: "_Chat") -> None:
        self._root = root
        self.home = Home(root / "state", root / "config.toml")
        self.messages = chat.messages
        self.tmp = root / "tmp"
        self.tmp.mkdir()
        self.home.config.write_text(_CONFIG.format(port=chat.server_address[1]))

        recording = files(__package__).joinpath("session.jsonl").read_text("utf-8")
        recording = recording.replace(_RECORDED_HOME, json.dumps(str(root))[1:-1])
        self._payloads = [json.loads(line) for line in recording.splitlines()]
        self.session_id: str = self._payloads[0]["session_id"]
        # None of the user's settings, proxies or programs.
        self._env = {
            "HOME": os.path.expanduser("~"),  # only so that Python finds a `pip install --user`
            "PATH": str(root / "bin"),
            "TMPDIR": str(self.tmp),
            "EVENTBUS_HOME": str(self.home.root),
            "EVENTBUS_CONFIG": str(self.home.config),
            "CLAUDE_CONFIG_DIR": str(root / ".claude"),
            "CLAUDE_PROJECT_DIR": self._payloads[0]["cwd"],
            "CLAUDE_PID": str(os.getpid()),
            "CLAUDE_CODE_SESSION_ATTENDED": "1",
        }

    def play_through(self, last: str) -> str:
        """Run the hook for each payload up to the next `last` event, and let the sinks finish.

        Returns what the last hook gave to Claude.
        """
        while True:
            payload = self._payloads.pop(0)
            time.sleep(_PACE_SECONDS)
            reply = self._run(hook_command(self.home), json.dumps(payload) + "\n")
            if payload["hook_event_name"] == last:
                break
        self._run([sys.executable, "-P", "-m", "eventbus", "flush", "--timeout", "60"])
        said = json.loads(reply or "{}").get("hookSpecificOutput", {})
        return str(said.get("additionalContext", ""))

    def leave_temp_files(self) -> None:
        """What a session that ran a build leaves behind."""
        folder = self.tmp / f"claude-{os.getuid()}" / "shop" / self.session_id / "tasks"
        folder.mkdir(parents=True)
        (folder / "build.output").write_text("compiling...\n" * 100_000)
        (self.tmp / f"claude_lint_{self.session_id}.log").write_text("cart.py: ok\n" * 200)

    def shorten(self, text: str) -> str:
        """The folder stands for the user's home, and the start of the id is enough to read."""
        text = text.replace(str(self.tmp), "$TMPDIR").replace(str(self._root), "~")
        return text.replace(self.session_id, f"{self.session_id[:8]}…")

    def fault(self, what: str) -> UserError:
        """The log is about to go with the folder, so its end is part of the message."""
        log = self.home.log.read_text(errors="replace") if self.home.log.exists() else ""
        return UserError(f"The demo failed: {what}\n{log[-2000:]}".strip())

    def _run(self, command: list[str], stdin: str = "") -> str:
        done = subprocess.run(
            command, input=stdin, env=self._env, cwd=self.tmp, capture_output=True, encoding="utf-8"
        )
        if done.returncode:
            raise self.fault(done.stderr)
        return done.stdout


@contextmanager
def open_stage() -> Iterator[Stage]:
    with ExitStack() as stack:
        root = stack.enter_context(TemporaryDirectory(prefix="eventbus-demo-"))
        chat = stack.enter_context(_Chat())
        threading.Thread(target=chat.serve_forever, args=[0.02], daemon=True).start()
        stack.callback(chat.shutdown)
        stage = Stage(Path(root).resolve(), chat)
        stack.callback(client.stop, stage.home)
        yield stage


class _Chat(TCPServer):
    """Not an HTTPServer, whose look-up of the host's name can take seconds."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.messages: list[dict[str, Any]] = []


class _Handler(BaseHTTPRequestHandler):
    server: _Chat
    timeout = 5

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.messages.append(json.loads(body))
        self.send_response(204)
        self.end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        pass
