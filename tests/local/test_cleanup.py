import os
from contextlib import suppress
from datetime import timedelta

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from pydantic import ValidationError

from eventbus_sinks.cleanup import CleanupSink, finding, store
from tests.local.rig import ID, OTHER, ask, end, hook, start


async def test_only_this_sessions_files_go_and_they_come_back_on_resume(rig):
    mine = [rig.scratch_file(), rig.temp_file(f"claude_hook_{ID}.log")]
    others = [rig.scratch_file(OTHER), rig.temp_file(f"claude_hook_{OTHER}"), rig.temp_file(ID)]
    folder = mine[0].parents[1]
    (folder / "agent.output").symlink_to(others[0])

    events = rig.take(start(), end())
    await rig.deliver(events + events[1:])

    assert not folder.exists()
    assert not mine[1].exists()
    assert all(path.exists() for path in others)
    assert rig.raised == [("TempCleared", ID, {"bytes": 18, "paths": [str(folder), str(mine[1])]})]

    await rig.play(start("resume"))
    assert [path.read_text() for path in mine] == ["real work"] * 2
    assert rig.note("cleanup") == ""


async def test_claude_is_told_of_a_file_that_came_back_under_another_name(rig):
    draft = rig.scratch_file()
    await rig.play(start(), end())
    rig.scratch_file().write_text("newer")

    await rig.play(start("resume"))

    assert f"{draft}.restored" in rig.note("cleanup")


async def test_no_link_is_followed_on_the_way(rig):
    precious = rig.temp_file(f"elsewhere/{ID}/precious")
    (rig.tmp / f"claude-{os.getuid()}").mkdir()
    (rig.tmp / f"claude-{os.getuid()}/project").symlink_to(rig.tmp / "elsewhere")
    (link := rig.tmp / f"claude_link_{ID}").symlink_to(precious.parent)

    await rig.play(start(), end())
    store.expire(rig.home.sink_folder("cleanup"), 0)

    assert precious.exists()
    assert not link.is_symlink()


async def test_another_users_files_stay(rig, monkeypatch):
    files = [rig.scratch_file(), rig.temp_file(f"claude_hook_{ID}")]
    monkeypatch.setattr(os, "getuid", lambda: files[0].stat().st_uid + 1)

    await rig.play(start(), end())

    assert all(path.exists() for path in files)
    assert rig.raised == []


@pytest.mark.parametrize(
    "session", ["..", ".", "*", "", "??????*", "[a-z]uild-12", "../-home-dev-shop", "1", "build-1"]
)
async def test_an_odd_or_partial_id_takes_nobody_elses_files(rig, session):
    rig.add("cleanup", CleanupSink, patterns=["*{session_id}*"])
    names = ("claude_x_build-12", "claude_x_build-1-b", "rebuild-1", "a_1")
    files = [rig.scratch_file("build-12"), *map(rig.temp_file, names)]

    await rig.play(start(session=session), end(session=session))

    assert all(path.exists() for path in files)


@pytest.mark.parametrize("session", ["1", "s1", "abc123", "test-run-1"])
async def test_a_short_id_clears_its_own_files_and_no_others(rig, session):
    mine = [rig.scratch_file(session), rig.temp_file(f"claude_lint_{session}.log")]
    others = [rig.scratch_file(f"{session}0"), rig.temp_file(f"claude_lint_{session}0.log")]
    if len(session) < 6:
        others.append(rig.temp_file(f"claude_lint_{OTHER}_{session}.log"))
    else:
        mine.append(rig.temp_file(f"claude_lint_{session}_2.log"))

    await rig.play(start(session=session), end(session=session))

    assert not any(path.exists() for path in mine)
    assert all(path.exists() for path in others)


@pytest.mark.parametrize("rival", ["ci_worker", "worker_2", "ci_worker_2"])
async def test_a_name_that_fits_a_known_session_with_a_longer_id_stays(rig, rival):
    mine, theirs = rig.temp_file("claude_x_worker_1"), rig.temp_file("claude_x_ci_worker_2.log")

    await rig.play(start(session=rival), start(session="worker"), end(session="worker"))

    assert (mine.exists(), theirs.exists()) == (False, True)


async def test_an_unsafe_id_is_named_in_the_log(rig, caplog):
    await rig.play(start(session="a/b"), end(session="a/b"))
    assert "'a/b' is not safe" in caplog.text


async def test_a_session_that_two_terminals_have_open_keeps_its_files(rig):
    first, second, draft = os.getppid(), os.getpid(), rig.scratch_file()
    await rig.play(start(), pid=first)
    await rig.play(start("resume"), ask("Ship"), pid=second)

    await rig.play(end(), pid=first)
    assert (draft.exists(), rig.statuses(), rig.checkpoints()) == (True, {"Ship": "working"}, [])

    await rig.play(start("resume"), end(), pid=first)
    assert not draft.exists()
    await rig.play(ask("Go on"), pid=second)
    assert draft.exists()


async def test_a_full_trash_gives_up_its_largest_files_after_a_day(rig, monkeypatch):
    rig.add("cleanup", CleanupSink, megabytes=0.003)
    folder, draft = rig.home.sink_folder("cleanup"), rig.scratch_file()
    runaway, build = draft.with_name("runaway.output"), draft.with_name("build.output")
    runaway.write_bytes(bytes(5000))
    build.write_bytes(bytes(2000))
    await rig.play(start(), end())

    await rig.sinks["cleanup"].maintain()
    assert [entry.bytes for entry in store.list_entries(folder)] == [7009]
    monkeypatch.setattr(store, "GRACE", timedelta(0))
    await rig.sinks["cleanup"].maintain()
    assert [entry.bytes for entry in store.list_entries(folder)] == [2009]

    await rig.play(start("resume"))
    assert sorted(draft.parent.iterdir()) == [build, draft]
    assert rig.note("cleanup") == f"eventbus deleted {runaway}: its trash was full."


async def test_a_session_resumed_before_a_late_cleanup_keeps_its_files(rig):
    draft = rig.scratch_file()

    await rig.deliver(rig.take(start(), end(), start("resume"))[:-1])

    assert draft.exists()


async def test_it_sweeps_after_a_death_only_if_it_saw_the_start(rig, dead_pid):
    known, unknown = rig.scratch_file(), rig.scratch_file(OTHER)
    await rig.play(start(), ask("Ship", OTHER), pid=dead_pid)

    await rig.notice_death()
    await rig.notice_death(OTHER)

    assert rig.statuses() == {"Ship": "interrupted"}
    assert (known.exists(), unknown.exists()) == (False, True)


async def test_a_session_on_another_machine_has_no_files_here(rig):
    rig.add("cleanup", CleanupSink, patterns=[f"{rig.tmp}/{{session_id}}"])
    files = [rig.scratch_file(), rig.temp_file(ID)]

    await rig.play(start(), end(), origin="http")

    assert all(path.exists() for path in files)


@pytest.mark.parametrize("exit", ["announced", "silent"])
async def test_after_clear_the_clients_folder_waits_for_its_exit(rig, dead_pid, exit):
    pid = os.getpid() if exit == "announced" else dead_pid
    in_use, done_with = rig.scratch_file(), rig.temp_file(f"claude_hook_{ID}")

    await rig.play(start(), end("clear"), start("clear", OTHER), pid=pid)
    assert (in_use.exists(), done_with.exists()) == (True, False)

    await rig.sinks["cleanup"].maintain()
    assert in_use.exists() == (exit == "announced")
    await rig.play(end(session=OTHER), pid=pid)
    assert not in_use.exists()
    assert rig.sinks["cleanup"].state == {}


async def test_the_users_patterns(rig, monkeypatch):
    monkeypatch.setenv("HOME", str(rig.tmp / "me"))
    patterns = [
        "build-{session_id}*",
        "build-{session_id}/inner",
        "~/out/*/{session_id}.log",
        "{project}/.cache/{session_id}",
        "{project}/linked/{session_id}",
    ]
    rig.add("cleanup", CleanupSink, patterns=patterns)
    names = (f"build-{ID}/inner", f"me/out/a/{ID}.log", f"sh[o]p/.cache/{ID}")
    going = [rig.temp_file(name) for name in names]
    staying = [rig.temp_file(f"me/out/a/{OTHER}.log"), rig.temp_file(f"elsewhere/{ID}")]
    (rig.tmp / "sh[o]p/linked").symlink_to(rig.tmp / "elsewhere")

    await rig.play(hook("SessionStart", cwd=str(rig.tmp / "sh[o]p")), end())

    assert not any(path.exists() for path in going)
    assert all(path.exists() for path in staying)
    assert len(rig.raised[0][2]["paths"]) == 3


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("/tmp/*", "must hold {session_id}"),
        ("", "must hold {session_id}"),
        ("a-{session-id}", "did you mean '{session_id}'"),
        ("{session_id}/..", "cannot hold"),
        ("**/{session_id}", "cannot hold"),
        ("$TMPDIR/{session_id}", "start with /"),
        ("a/{project}/{session_id}", "first folder"),
        ("[{session_id}]*", "between"),
    ],
)
def test_a_pattern_that_is_not_tied_to_the_session_is_refused(pattern, message):
    with pytest.raises(ValidationError, match=message):
        CleanupSink.Options(patterns=[pattern])


@given(st.lists(st.sampled_from([*"*?[]!/.{}a-", "{session_id}"]), max_size=8).map("".join))
@example("[!{session_id}]")
def test_whatever_an_accepted_pattern_matches_has_the_id_in_its_name(pattern):
    with suppress(ValueError):
        finding.check_pattern(pattern)
        part = next(part for part in pattern.split("/") if "{session_id}" in part)
        assert not any(finding._fits(name, part, ID) for name in ("a", "0", "a-", OTHER, ID[:-1]))
