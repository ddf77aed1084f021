import os
import subprocess

import pytest

from eventbus_sinks.checkpoint.git import MOST_CHANGES, read_git


def git(folder, *args):
    identity = ("-c", "user.name=dev", "-c", "user.email=dev@example.com")
    subprocess.run(["git", "-C", folder, *identity, *args], check=True, capture_output=True)


@pytest.fixture
def repo(tmp_path):
    folder = tmp_path / "shop"
    folder.mkdir()
    git(folder, "init", "-b", "main")
    (folder / "cart.py").write_text("one\n")
    git(folder, "add", ".")
    git(folder, "commit", "-m", "Add a cart for hunter2")
    return folder


def program(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


async def test_it_gives_the_branch_the_changes_and_the_commits_redacted(repo):
    (repo / "cart.py").write_text("two, longer\n")
    (repo / "café hunter2.txt").touch()

    state = await read_git(str(repo), 30, lambda text: text.replace("hunter2", "***"))

    assert state.branch == "main"
    assert state.changes == [" M cart.py", '?? "café ***.txt"']
    assert [commit.partition(" ")[2] for commit in state.commits] == ["Add a cart for ***"]


async def test_a_new_repository_with_many_files(tmp_path):
    git(tmp_path, "init", "-b", "main")
    for number in range(100):
        (tmp_path / f"{number}.py").touch()

    state = await read_git(str(tmp_path), 30, str)

    assert (len(state.changes), state.change_count, state.commits) == (MOST_CHANGES, 100, [])


@pytest.mark.parametrize("key", ["core.fsmonitor", "filter.a.b.clean", "filter.a.b.process"])
async def test_it_runs_no_program_of_the_repository_and_writes_nothing(repo, tmp_path, key):
    ran = tmp_path / "ran"
    git(repo, "config", key, program(tmp_path / "program", f"touch {ran}"))
    (repo / ".gitattributes").write_text("* filter=a.b\n")
    os.utime(repo / "cart.py", (1, 1))  # now git must read the file to see that it is unchanged
    index = (repo / ".git/index").read_bytes()

    state = await read_git(str(repo), 30, str)

    assert state.changes == ["?? .gitattributes"]
    assert (repo / ".git/index").read_bytes() == index
    assert not ran.exists()
    subprocess.run(["git", "-C", repo, "status"], capture_output=True)
    assert ran.exists(), "a plain git status should have run it"


async def test_no_repository_no_git_and_a_git_that_hangs_give_nothing(repo, tmp_path, monkeypatch):
    assert await read_git(str(tmp_path), 30, str) is None
    assert await read_git(str(tmp_path / "gone"), 30, str) is None
    assert await read_git("a\0b", 30, str) is None
    monkeypatch.setenv("PATH", str(tmp_path))
    assert await read_git(str(repo), 30, str) is None
    program(tmp_path / "git", "exec /bin/sleep 600")
    assert await read_git(str(repo), 0.1, str) is None
