"""The whole gate process, beside a script that only parses its stdin."""

import json
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack

from benchmarks.measure import Row, compare, interleave, sandbox, timed
from eventbus.registration.command import hook_command
from tests.sandbox import Sandbox, captured_payload

ROUNDS = 100
COMMAND = "cd shop && git push origin main --dry-run | tail -n 5"
# Without `site`, as the gate is: the fastest that such a script can start.
JSON_ONLY = [sys.executable, "-IS", "-c", "import json,sys;json.load(sys.stdin)"]


def rules(total: int) -> str:
    """Ten rules are run on the call, up to their exception. Half of the others are on Bash too."""
    close = [
        f"tools = 'Bash'\nfields.command = '^git push'\nunless.fields.command = 'dry-run|x{n}'\n"
        for n in range(10)
    ]
    kinds = (
        "tools = 'Bash'\nfields.command = '^tool{0} .*--force'\n",
        "tools = 'Bash'\nprojects = '/srv/project{0}'\nfields.command = 'push'\n",
        "tools = ['Edit', 'Write']\npaths = 'src/area{0}/**/*.py'\n",
        "fields.prompt = '(?i)topic {0}\\b'\n",
    )
    others = [kinds[n % len(kinds)].format(n) for n in range(total - len(close))]
    return "".join(f"[[rules]]\naction = 'deny'\n{conditions}" for conditions in close + others)


def process(bus: Sandbox, command: list[str]) -> Callable[[], float]:
    payload = json.dumps(captured_payload("PreToolUse-Bash", tool_input={"command": COMMAND}))

    def run() -> None:
        subprocess.run(
            command, input=payload.encode(), env=bus.env, stdout=subprocess.PIPE, check=True
        )

    return timed(run)


def run() -> list[Row]:
    with ExitStack() as stack:
        contenders = {}
        for total in (200, 2000):
            bus = stack.enter_context(sandbox())
            bus.configure(rules(total))
            bus.run("install", "--client-version", "2.1.358")
            verdict = bus.json("rules", "test", "--command", COMMAND)
            assert sum("unless" in one["cause"] for one in verdict["unmatched"]) == 10
            contenders[str(total)] = process(bus, hook_command(bus.home, "gate"))
        contenders["json"] = process(bus, JSON_ONLY)
        took = interleave(contenders, ROUNDS)
    return [
        compare("Gate, 200 rules", took["200"], "`import json`, parse", took["json"], at_most=1),
        compare("Gate, 2,000 rules", took["2000"], "200 rules", took["200"], at_most=1.2),
    ]
