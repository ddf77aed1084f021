"""The real client inside a sandbox, in print mode or in a terminal."""

import json
import shutil
import subprocess
from pathlib import Path

from tests.harness.api import ScriptedAPI
from tests.harness.network import in_private_network
from tests.sandbox import eventually

_PACKAGES = Path(__file__).parents[2] / ".cache/client/node_modules/@anthropic-ai"
_KEY = "sk-ant-dummy-key-for-the-scripted-api"
_PROGRAMS = ("tmux", "ls", "mkdir", "touch", "rm", "grep", "sed", "awk", "head", "cut", "base64")


def pinned_client():
    for binary in _PACKAGES.glob("claude-code-linux-*/claude"):
        return binary
    raise RuntimeError("The client is not installed. Run scripts/dev client.")


class Client:
    """It shares the sandbox's home and project, is the `claude` on its PATH, and ends with it."""

    def __init__(self, sandbox, binary=None):
        assert in_private_network(), "the client must not run with a real network"
        self.sandbox, self.api = sandbox, ScriptedAPI()
        self.settings = sandbox.claude_config / "settings.json"
        self.binary = sandbox.bin / "claude"
        self.binary.symlink_to(binary or pinned_client())
        for name in _PROGRAMS:
            if (found := shutil.which(name)) and not (sandbox.bin / name).exists():
                (sandbox.bin / name).symlink_to(found)
        (sandbox.root / "run").mkdir(mode=0o700)
        # Installed hooks must work without the EVENTBUS_ variables.
        self.env = {
            name: value for name, value in sandbox.env.items() if not name.startswith("EVENTBUS_")
        } | {
            "XDG_RUNTIME_DIR": str(sandbox.root / "run"),
            "SHELL": str(sandbox.bin / "bash"),
            "TERM": "xterm-256color",
            "ANTHROPIC_API_KEY": _KEY,
            "ANTHROPIC_BASE_URL": self.api.url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
        }
        first_run_answers = {
            "hasCompletedOnboarding": True,
            "theme": "dark",
            "customApiKeyResponses": {"approved": [_KEY[-20:]], "rejected": []},
            "projects": {str(sandbox.project): {"hasTrustDialogAccepted": True}},
        }
        (sandbox.claude_config / ".claude.json").write_text(json.dumps(first_run_answers))

    def configure(self, **settings):
        """Set top-level keys of the user's settings."""
        current = json.loads(self.settings.read_bytes()) if self.settings.exists() else {}
        self.settings.write_text(json.dumps(current | settings, indent=2))

    def allow(self, *tools):
        self.configure(permissions={"allow": tools})

    def print(self, prompt, *args, status=0):
        """Run `claude -p` to its end, and return its result as JSON."""
        done = self._run(*self._command("-p", prompt, "--output-format", "json", *args))
        assert done.returncode == status, done.stdout + done.stderr
        return json.loads(done.stdout)

    def open_terminal(self, *args):
        """Start the terminal interface, and wait for its prompt."""
        terminal = Terminal(self._tmux)
        size = ("-x", "130", "-y", "50")
        keep_screen = ("set", "-g", "remain-on-exit", "on")
        self._tmux(*keep_screen, ";", "new-session", "-d", *size, *self._command(*args))
        terminal.expect("❯")
        return terminal

    def close(self):
        self.api.close()

    def _command(self, *args):
        # The client's own default, auto mode, needs a check that only the real API provides.
        return [self.binary, "--permission-mode", "default", *args]

    def _tmux(self, *args):
        done = self._run("tmux", "-f", "/dev/null", "-S", self.sandbox.root / "run/tmux", *args)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def _run(self, *command):
        return subprocess.run(
            command,
            env=self.env,
            cwd=self.sandbox.project,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=100,
        )


class Terminal:
    """The user's keyboard and screen."""

    def __init__(self, tmux):
        self._tmux = tmux

    @property
    def pid(self):
        return int(self._tmux("display", "-p", "#{pane_pid}"))

    def screen(self):
        return self._tmux("capture-pane", "-p", "-J")

    def expect(self, text):
        try:
            eventually(lambda: text in self.screen(), timeout=40)
        except AssertionError:
            raise AssertionError(f"{text!r} never appeared on:\n{self.screen()}") from None

    def press(self, key):
        """A key as tmux names it: `Enter`, `Escape`, `C-c`."""
        self._tmux("send-keys", key)

    def submit(self, line):
        """Type one short line. Enter waits for its echo, or it would count as part of a paste."""
        before = self.screen().count(line)
        self._tmux("send-keys", "-l", line)
        eventually(lambda: self.screen().count(line) > before)
        self.press("Enter")

    def exit(self):
        self.submit("/exit")
        eventually(lambda: self._tmux("display", "-p", "#{pane_dead}").strip() == "1")
