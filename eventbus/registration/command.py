"""The command line that a hook is registered with."""

import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import eventbus
from eventbus.home import Home

# `python missing.py` exits 2, which blocks the user's prompts. A failed import exits 1.
_BOOTSTRAP = "import sys;sys.path[0]=sys.argv[1];from hook.{} import main;main()#eventbus"
# Looser than today's bootstrap, so that one version can replace the hooks of another.
_ANY_BOOTSTRAP = re.compile(r"\bhook\.(\w+) .*#eventbus$")


def hook_command(home: Home, module: str = "shim") -> list[str]:
    """Runs `main` of a module in `eventbus.hook`. It needs no shell and no environment."""
    package = Path(eventbus.__file__).parent
    arguments = [str(package), str(home.root), str(home.config)]
    return [_interpreter(), "-IS", "-c", _BOOTSTRAP.format(module), *arguments]


def _interpreter() -> str:
    """A virtual environment has several names for it, and the command must not depend on which."""
    in_venv = sys.prefix != sys.base_prefix
    return str(Path(sys.executable).with_name("python")) if in_venv else sys.executable


@dataclass(frozen=True)
class Hook:
    """One of our entries in the client's settings."""

    event: str
    command: list[str]
    timeout: float | None
    matcher: str | None = None
    is_async: bool = False

    @classmethod
    def recognise(cls, event: str, matcher: Any, handler: Any) -> "Hook | None":
        """None for any other program's handler."""
        match handler:
            case {"command": str(program), "args": [*arguments]}:
                command = [program, *arguments]
                if all(isinstance(part, str) for part in command) and _module_of(command):
                    is_async = handler.get("async") is True
                    return cls(event, command, handler.get("timeout"), matcher, is_async)
        return None

    @property
    def module(self) -> str:
        return _module_of(self.command)

    @property
    def package(self) -> Path:
        return Path(self.command[-3])

    @property
    def home(self) -> Home:
        return Home(Path(self.command[-2]), Path(self.command[-1]))

    def as_group(self) -> dict[str, Any]:
        program, *arguments = self.command
        handler = {"type": "command", "command": program, "args": arguments}
        timing = {"timeout": self.timeout} | ({"async": True} if self.is_async else {})
        matcher = {} if self.matcher is None else {"matcher": self.matcher}
        return {**matcher, "hooks": [handler | timing]}


def _module_of(command: list[str]) -> str:
    found = _ANY_BOOTSTRAP.search(command[-4]) if len(command) > 4 else None
    return found[1] if found else ""
