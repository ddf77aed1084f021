"""The recipes for jobs, as they are in config/recipes."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from eventbus.testing import Conversation, SinkRunner
from eventbus_sinks.command import CommandSink

RECIPES = Path(__file__).parents[2] / "config/recipes"


def recipe(name):
    (table,) = tomllib.loads((RECIPES / f"{name}.toml").read_text())["sinks"].values()
    assert table["type"] == "command"
    return SinkRunner(CommandSink, **table)


@pytest.fixture
def project(bus, monkeypatch):
    (bus.bin / "python3").symlink_to(sys.executable)
    (bus.bin / "ruff").symlink_to(Path(sys.executable).with_name("ruff"))
    for name in ("PATH", "HOME"):
        monkeypatch.setenv(name, bus.env[name])
    return bus.project


def write(chat, path, text):
    path.write_text(text)
    return chat.event("PostToolUse", tool_name="Write", tool_input={"file_path": path})


def test_syntax_check(project):
    chat = Conversation(project=project)

    with recipe("syntax-check") as runner:
        runner.send(
            write(chat, project / "cart.py", "def f(:\n"), write(chat, project / "a.md", "(")
        )
        (note,) = runner.notes()
        assert f'"{project}/cart.py", line 1' in note
        assert "SyntaxError" in note

        runner.send(write(chat, project / "cart.py", "open('ran', 'w')\n"))
        assert runner.notes() == []

    assert sorted(path.name for path in project.iterdir()) == ["a.md", "cart.py"]


def test_lint_when_finished(project):
    chat = Conversation(project=project)
    (project / "untouched.py").write_text("import sys\n")

    with recipe("lint-when-finished") as runner:
        runner.send(
            chat.event("UserPromptSubmit", prompt="Add a cart"),
            write(chat, project / "cart.py", "import os\n"),
            chat.event("Stop"),
        )

    (note,) = runner.notes()
    assert "cart.py:1:8: F401" in note
    assert "untouched" not in note


def test_commit_unattended(project):
    def git(*arguments):
        return subprocess.check_output(["git", *arguments], cwd=project, text=True)

    def work(chat, prompt, *names):
        asked = chat.event("UserPromptSubmit", prompt=prompt)
        return [asked, *(write(chat, project / name, "new") for name in names), chat.event("Stop")]

    git("init", "--quiet")
    git("config", "user.name", "Dev")
    git("config", "user.email", "dev@example.com")
    (project / ".git/info/exclude").write_text(".env\n")
    (project / "staged").touch()
    git("add", "staged")

    with recipe("commit-unattended") as runner:
        runner.send(*work(Conversation("watched", project=project), "By hand", "mine"))
        for name in ("first", "repeat"):
            chat = Conversation(name, project=project, attended=False)
            runner.send(*work(chat, 'Fix "$(it)"', "-rf", "*", ".env"))

    assert [event.data["ok"] for event in runner.raised] == [True, True]
    assert git("log", "--format=%s", "--name-only") == 'Claude: Fix "$(it)"\n\n*\n-rf\n'
    assert git("status", "--short") == "A  staged\n?? mine\n"


def test_file_modes(project):
    chat = Conversation(project=project)

    with recipe("file-modes") as runner:
        runner.send(write(chat, project / "-R.sh", "true"), write(chat, project / "notes.txt", ""))

    assert [path.name for path in project.iterdir() if path.stat().st_mode & 0o100] == ["-R.sh"]
