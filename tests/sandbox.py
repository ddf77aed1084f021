"""A throwaway machine for the product: its own home, temp folder, settings and daemon."""

import json
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from eventbus.home import Home
from eventbus.registration.command import hook_command

CAPTURES = Path(__file__).parent / "captures"


def captured_payload(name, **changes):
    return json.loads((CAPTURES / "payloads" / f"{name}.json").read_bytes()) | changes


def captured_session(name):
    return read_json_lines(CAPTURES / "sessions" / f"{name}.jsonl")


def read_json_lines(path):
    """Whole lines only, and split as bytes: U+2028 is no line break here."""
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    return [json.loads(line) for line in lines if line]


def payload(type, session_id="s1", **fields):
    return {"hook_event_name": type, "session_id": session_id, "cwd": "/home/dev/shop", **fields}


def eventually(condition, timeout=20):
    """Wait until `condition()` is true, and return its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return value


class Sandbox:
    def __init__(self, root, state_name="state"):
        self.root = root
        self.user_home, self.tmp, self.bin = root / "home", root / "tmp", root / "bin"
        self.project = self.user_home / "shop"
        self.claude_config = self.user_home / ".claude"
        for folder in (self.project, self.claude_config, self.tmp, self.bin):
            folder.mkdir(parents=True, exist_ok=True)
        self.home = Home(root / state_name, root / "config.toml")
        # The PATH holds these programs and no others, so it never finds the user's `claude`.
        for name in ("git", "sh", "bash", "cat", "sleep", "env", "true", "false", "chmod"):
            if found := next(
                (p for d in ("/usr/bin", "/bin") if (p := Path(d, name)).exists()), None
            ):
                with suppress(FileExistsError):
                    (self.bin / name).symlink_to(found)
        self.env = {
            "PATH": str(self.bin),
            "HOME": str(self.user_home),
            "CLAUDE_CONFIG_DIR": str(self.claude_config),
            "TMPDIR": str(self.tmp),
            "LANG": "C.UTF-8",
            "EVENTBUS_HOME": str(self.home.root),
            "EVENTBUS_CONFIG": str(self.home.config),
        }
        self._children, self._sockets = [], []

    def configure(self, toml):
        self.home.config.write_text(toml)

    def run(self, *args, input=None, env=None, status=0):
        """Run the `eventbus` command. `status=None` accepts any exit status."""
        done = subprocess.run(
            [sys.executable, "-m", "eventbus", *map(str, args)],
            input=input or "",
            env=self.env | (env or {}),
            cwd=self.project,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
            timeout=90,
        )
        assert status in (None, done.returncode), done.stdout + done.stderr + self.log()
        return done

    def json(self, *args):
        return json.loads(self.run(*args, "--json").stdout)

    def spawn(self, *command, env=None, **options):
        """Start any program. It is ended with the sandbox."""
        child = subprocess.Popen(command, env=self.env | (env or {}), cwd=self.project, **options)
        self._children.append(child)
        return child

    def hook(self, payload, env=None):
        """Run the shim as the client does, and return what it printed."""
        done = subprocess.run(
            hook_command(self.home),
            input=payload if isinstance(payload, bytes) else json.dumps(payload).encode() + b"\n",
            env=self.env | (env or {}),
            cwd=self.project,
            capture_output=True,
            timeout=30,
        )
        assert (done.returncode, done.stderr) == (0, b"")
        return json.loads(done.stdout) if done.stdout else None

    def play(self, payloads, env=None):
        for one in payloads:
            self.hook(one, env)

    def flush(self):
        self.run("flush", "--timeout", "60")

    def closed_port(self):
        """A loopback port that refuses connections for as long as the sandbox holds it."""
        self._sockets.append(held := socket.socket())
        held.bind(("127.0.0.1", 0))
        return held.getsockname()[1]

    def log(self):
        return self.home.log.read_text() if self.home.log.exists() else ""

    def processes(self):
        """The running processes that descend from this sandbox, known by their environment."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("HOME") == str(self.user_home):
                    found.append(process)
        return found

    def daemons(self):
        found = []
        for process in self.processes():
            with suppress(psutil.Error):
                if "eventbus.daemon" in process.cmdline():
                    found.append(process)
        return found

    def close(self):
        while running := self.processes():
            for process in running:
                with suppress(psutil.Error):
                    process.kill()
            time.sleep(0.01)
        for held in self._sockets:
            held.close()
        for child in self._children:
            child.kill()
            with child:  # closes its pipes and reaps it
                pass
