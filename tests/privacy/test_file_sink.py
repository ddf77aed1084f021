import asyncio
import json
import os
import resource
from datetime import UTC, datetime

import pytest
from pydantic import ValidationError

from eventbus import Event, Retry
from eventbus_sinks.file import FileSink
from tests.sandbox import read_json_lines


def sink(path, **options):
    return FileSink("audit", FileSink.Options(path=str(path), **options), None, None)


def events(*numbers, text=""):
    now = datetime(2027, 1, 2, tzinfo=UTC)
    return [Event(id=f"{n:03}", type="Stop", time=now, host="h", data={"a": text}) for n in numbers]


def ids(path):
    return [int(line["id"]) for line in read_json_lines(path)]


LINE = len(events(0)[0].to_json()) + 1


async def test_each_event_is_one_line_of_a_private_file(tmp_path):
    path, batch = tmp_path / "new" / "audit.jsonl", events(1, 2, text="é\n\u2028\x85")
    await sink(path).send_batch(batch)
    assert list(map(Event.from_json, path.read_text().splitlines())) == batch
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)


@pytest.mark.parametrize(
    ("keep", "expected"),
    [(2, {"a": [9], "a.1": [6, 7, 8], "a.2": [3, 4, 5]}), (0, {"a": [9]})],
)
async def test_rotation(tmp_path, keep, expected):
    audit = sink(tmp_path / "log" / "a", megabytes=3.5 * LINE / 1e6, keep=keep)
    await audit.send_batch(events(0, 1))
    await audit.send_batch(events(*range(2, 10)))
    assert {path.name: ids(path) for path in (tmp_path / "log").iterdir()} == expected


async def test_a_link_stays_and_an_event_over_the_limit_gets_a_file_of_its_own(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "a")
    await sink(tmp_path / "link", megabytes=1e-6).send_batch(events(1, 2))
    assert (ids(tmp_path / "a.1"), ids(tmp_path / "link")) == ([1], [2])
    assert (tmp_path / "link").is_symlink()


async def test_writers_that_share_a_file_lose_nothing(tmp_path):
    audit = sink(tmp_path / "log" / "a", megabytes=3.5 * LINE / 1e6, keep=100)
    await asyncio.gather(*(audit.send_batch(events(n, n + 1)) for n in range(0, 60, 2)))
    assert sorted(n for path in (tmp_path / "log").iterdir() for n in ids(path)) == [*range(60)]


async def test_a_torn_line_does_not_spoil_the_next(tmp_path):
    (tmp_path / "a").write_text('{"v":1,"id')
    await sink(tmp_path / "a").send_batch(events(1))
    torn, whole = (tmp_path / "a").read_text().splitlines()
    assert (torn, json.loads(whole)["id"]) == ('{"v":1,"id', "001")


async def test_the_file_can_be_moved_away(tmp_path):
    audit = sink(tmp_path / "log" / "a")
    await audit.send_batch(events(1))
    (tmp_path / "log").rename(tmp_path / "old")
    await audit.send_batch(events(2))
    assert (ids(tmp_path / "old" / "a"), ids(tmp_path / "log" / "a")) == ([1], [2])


async def test_a_write_that_fails_halfway_leaves_no_fragment(tmp_path):
    audit, batch = sink(tmp_path / "a"), events(2, text="x" * 2_000_000)
    await audit.send_batch(events(1))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, limits[1]))
    try:
        with pytest.raises(Retry, match="File too large"):
            await audit.send_batch(batch)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    await audit.send_batch(batch)
    assert ids(tmp_path / "a") == [1, 2]


async def test_what_is_not_a_file(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for path, cause in ((tmp_path, "Is a directory"), (tmp_path / "pipe", "not a regular file")):
        with pytest.raises(Retry, match=cause):
            await sink(path).send_batch(events(1))
    with pytest.raises(ValidationError, match="must start with / or ~"):
        sink("audit.jsonl")


async def test_a_dash_is_standard_output(capsys):
    await sink("-").send_batch(events(1))
    assert json.loads(capsys.readouterr().out)["id"] == "001"
