"""The command line that a hook is registered with."""

import sys
from pathlib import Path

import eventbus
from eventbus.home import Home

# `python missing.py` exits 2, which blocks the user's prompts. A failed import exits 1.
_BOOTSTRAP = "import sys;sys.path[0]=sys.argv[1];from hook.{} import main;main()#eventbus"


def hook_command(home: Home, module: str = "shim") -> list[str]:
    """Runs `main` of a module in `eventbus.hook`. It needs no shell and no environment."""
    package = Path(eventbus.__file__).parent
    arguments = [str(package), str(home.root), str(home.config)]
    return [sys.executable, "-IS", "-c", _BOOTSTRAP.format(module), *arguments]
