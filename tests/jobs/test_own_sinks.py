"""Sinks from outside: `new-sink`, the tutorial's package, and `eventbus sinks`."""

import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from click.testing import CliRunner

from eventbus.cli import main
from tests.sandbox import eventually, payload

ROOT = Path(__file__).parents[2]
TUTORIAL = ROOT / "examples/stuck"


def python(bus, *arguments):
    done = subprocess.run(
        [sys.executable, "-B", *map(str, arguments)],
        env=bus.env,
        cwd=bus.project,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_packages_installed_with_pip_pass_their_tests_and_get_events_and_retries(bus):
    bus.run("new-sink", "work-log")
    packages = [bus.project / "work-log", TUTORIAL]
    bus.env["PYTHONPATH"] = str(bus.root / "site")
    offline = ["--no-index", "--no-build-isolation", "--disable-pip-version-check"]
    python(bus, "-m", "pip", "install", *offline, "--target", bus.root / "site", *packages)
    alone = ["-c", "/dev/null", "-p", "no:cacheprovider", "--import-mode=importlib"]
    assert "5 passed" in python(bus, "-m", "pytest", *alone, *packages)

    log = bus.root / "mounted/work.log"
    bus.configure(f"""
        [sinks.stuck]
        type = "stuck"
        failures = 2

        [sinks.log]
        type = "work-log"
        path = "{log}"
        events = ["Stuck"]
    """)
    bus.spawn(sys.executable, "-m", "eventbus", "daemon", stderr=subprocess.DEVNULL)
    eventually(bus.home.wake.exists)  # a daemon that a hook started would lack PYTHONPATH
    for call in "ab":
        bus.hook(payload("PostToolUseFailure", tool_name="Bash", tool_use_id=call))
    eventually(lambda: "cannot write" in bus.run("status", status=None).stdout)

    log.parent.mkdir()
    bus.flush()

    assert re.fullmatch(r".* Stuck\n", log.read_text())
    reply = bus.hook(payload("UserPromptSubmit", prompt="Go on"))
    assert "2 commands failed" in reply["hookSpecificOutput"]["additionalContext"]


def test_the_guide_shows_the_tutorial_package_as_it_is():
    guide = (ROOT / "docs/writing-sinks.md").read_text()

    assert (TUTORIAL / "stuck_sink.py").read_text() in guide


def test_the_first_sink_of_the_guide_works_as_a_local_file(bus):
    guide = (ROOT / "docs/writing-sinks.md").read_text()
    (bus.user_home / "replies.py").write_text(re.findall(r"```python\n(.*?)```", guide, re.S)[0])
    bus.configure(re.findall(r"```toml\n(.*?)```", guide, re.S)[0])

    bus.hook(payload("Stop", last_assistant_message="All done."))
    bus.flush()

    assert "All done." in (bus.user_home / "replies.txt").read_text()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("../up", "cannot name a sink"),
        ("2fast", "cannot name a sink"),
        ("slack", "already installed"),
        ("taken", "already exists"),
    ],
)
def test_new_sink_refuses_and_writes_nothing(tmp_path, name, message):
    (tmp_path / "into/taken").mkdir(parents=True)
    (tmp_path / "into/taken/mine").touch()
    before = set(tmp_path.rglob("*"))

    result = CliRunner().invoke(main, ["new-sink", name, "--into", str(tmp_path / "into")])

    assert (result.exit_code, set(tmp_path.rglob("*"))) == (1, before)
    assert message in result.output


def test_broken_plugins_do_not_spoil_the_list(bus):
    modules = {
        "exits": "raise SystemExit(4)",
        "lacks": "import no_such_library",
        "talks": """
            from pydantic import BaseModel, SecretStr
            from eventbus import Sink
            print("hello")
            class It(Sink):
                class Options(BaseModel):
                    token: SecretStr = "hunter2"
                def send(self, event): ...
        """,
    }
    info = bus.root / "site/odd-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: odd\nVersion: 1.0\n")
    points = "".join(f"{name} = {name}:It\n" for name in modules)
    (info / "entry_points.txt").write_text(f"[eventbus.sinks]\n{points}")
    for name, source in modules.items():
        (info.parent / f"{name}.py").write_text(textwrap.dedent(source))
    bus.env["PYTHONPATH"] = str(info.parent)

    listed = {sink["type"]: sink for sink in bus.json("sinks")}

    assert {name for name, sink in listed.items() if sink["error"]} == {"exits", "lacks"}
    assert "no_such_library" in listed["lacks"]["error"]
    assert listed["talks"]["package"] == "odd 1.0"
    (token,) = listed["talks"]["options"]
    assert (token["kind"], token["default"]) == ("secret", None)


def test_sinks_describes_one_type_or_file():
    def words(*arguments):
        return " ".join(CliRunner().invoke(main, ["sinks", *arguments]).output.split())

    assert "command The program and its arguments." in words("command")
    assert "count as stuck. [integer; default 3]" in words(str(TUTORIAL / "stuck_sink.py"))
    assert "did you mean 'command'" in words("comand")
