"""One job under its supervisor."""

import os
import signal
import sys

import anyio
import psutil
import pytest

from eventbus_sinks.command import process, supervisor


def job(folder, *command, timeout=60, stdin=""):
    return process.Job(list(command), str(folder), {"PATH": "/usr/bin:/bin"}, stdin, timeout)


async def run(folder, *command, **more):
    return await process.run(job(folder, *command, **more), folder / "lock")


async def pids_in(path):
    with anyio.fail_after(20):
        while not (path.exists() and path.read_text().endswith("\n")):
            await anyio.sleep(0.01)
    return [int(word) for word in path.read_text().split()]


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


async def test_it_gets_stdin_and_gives_both_streams_and_its_exit_code(tmp_path):
    result = await run(tmp_path, "sh", "-c", r"cat; printf '\377!' >&2; exit 3", stdin="é\n")

    assert (result.exit_code, result.output) == (3, "é\n\ufffd!")


async def test_a_large_event_that_is_never_read_does_no_harm(tmp_path):
    assert (await run(tmp_path, "true", stdin="x" * 2_000_000)).exit_code == 0


async def test_of_a_flood_only_both_ends_are_kept(tmp_path):
    result = await run(tmp_path, "sh", "-c", "echo first; yes | head -c 50000000; echo last")

    assert result.output.startswith("first\n")
    assert result.output.endswith("last\n")
    assert len(result.output) < 2 * supervisor.KEPT_BYTES + 10


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (["no-such-tool"], "no-such-tool is not on the job's PATH (/usr/bin:/bin)"),
        (["./lock"], "cannot run ./lock: Permission denied"),
        (["true", "x" * 3_000_000], "cannot run true: Argument list too long"),
    ],
)
async def test_a_program_that_cannot_start_is_a_result(tmp_path, command, cause):
    assert await run(tmp_path, *command) == process.Result(127, cause)


async def test_a_file_that_seems_to_be_missing_is_explained(tmp_path):
    (tmp_path / "check").write_bytes(b"#!/bin/sh\r\ntrue\r\n")
    (tmp_path / "check").chmod(0o755)

    assert "its #! line names no program" in (await run(tmp_path, "./check")).output
    assert "each argument as an item" in (await run(tmp_path, "ruff check .")).output


async def test_a_folder_that_is_gone_is_a_result(tmp_path):
    result = await process.run(job(tmp_path / "gone", "true"), tmp_path / "lock")

    assert result.output == f"cannot enter {tmp_path}/gone: No such file or directory"


async def test_a_timeout_ends_the_group_even_if_it_ignores_sigterm(tmp_path):
    script = "trap '' TERM; sleep 300 & echo $$ $! > pids; echo so far; wait"

    result = await run(tmp_path, "sh", "-c", script, timeout=0.3)

    assert (result.exit_code, result.output) == (None, "so far\n")
    assert not any(map(alive, await pids_in(tmp_path / "pids")))


async def test_what_a_job_leaves_in_the_background_is_ended(tmp_path):
    result = await run(tmp_path, "sh", "-c", "sleep 300 & echo $!")

    assert result.exit_code == 0
    assert not alive(int(result.output))


async def test_a_process_that_left_the_group_does_not_hold_up_the_result(tmp_path):
    script = "import subprocess as s; print(s.Popen(['sleep', '300'], start_new_session=True).pid)"

    escaped = int((await run(tmp_path, sys.executable, "-c", script)).output)

    assert alive(escaped)
    os.kill(escaped, signal.SIGKILL)


async def test_cancelling_lets_the_job_clean_up_and_waits_for_it(tmp_path):
    script = "trap 'touch tidied; exit' TERM; echo $$ > pids; sleep 300"
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(run, tmp_path, "sh", "-c", script)
        (pid,) = await pids_in(tmp_path / "pids")
        tasks.cancel_scope.cancel()

    assert not alive(pid)
    assert (tmp_path / "tidied").exists()


async def test_a_killed_supervisor_is_a_fault_and_leaves_no_orphan(tmp_path):
    # It reads its event first, which comes only once the supervisor has named it to the daemon.
    script = "cat; echo $$ > pids; kill -9 $PPID; exec sleep 300"

    with pytest.raises(RuntimeError, match="supervisor ended early"):
        await run(tmp_path, "sh", "-c", script)

    (pid,) = await pids_in(tmp_path / "pids")
    with anyio.fail_after(20):
        while alive(pid):
            await anyio.sleep(0.01)


async def test_a_job_that_was_ended_with_its_supervisor_gives_no_result(tmp_path):
    with pytest.raises(RuntimeError, match="supervisor ended early"):
        await run(tmp_path, "sh", "-c", "kill $PPID; exec sleep 300")


async def test_a_new_daemon_waits_for_the_jobs_of_the_last_one(tmp_path):
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(run, tmp_path, "sh", "-c", "echo $$ > pids; sleep 0.3; touch ended")
        await pids_in(tmp_path / "pids")

        await process.wait_for_leftovers(tmp_path / "lock")

        assert (tmp_path / "ended").exists()
