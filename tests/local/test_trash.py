"""The trash itself, within one file system and across two."""

import errno
import os
import shutil
from itertools import count
from pathlib import Path

import pytest

from eventbus.errors import UserError
from eventbus_sinks.cleanup import store


class Crash(BaseException):
    pass


def snapshot(root):
    return {
        str(path.relative_to(root)): os.readlink(path) if path.is_symlink() else path.read_bytes()
        for path in root.rglob("*")
        if path.is_symlink() or path.is_file()
    }


class Disk:
    def __init__(self, root):
        self.trash, self.tmp = root / "trash", root / "tmp"
        self.work = self.tmp / "claude" / "session"
        (self.work / "scratchpad").mkdir(parents=True)
        (self.work / "scratchpad/draft.md").write_text("real work")
        (self.work / os.fsdecode(b"odd\xff")).write_text("bytes")
        self.outside = root / "outside"
        self.outside.mkdir()
        (self.outside / "precious").write_text("precious")
        (self.work / "link").symlink_to(self.outside)
        self.before = snapshot(self.tmp)

    def put(self):
        return store.put(self.trash, "session", self.tmp, self.work)

    def restore_all(self):
        return [p for e in store.list_entries(self.trash) for p in store.restore(self.trash, e)]


@pytest.fixture
def disk(tmp_path):
    return Disk(tmp_path)


@pytest.fixture
def two_file_systems(monkeypatch):
    rename = os.rename

    def within_one(source, target):
        if ("trash" in Path(source).parts) != ("trash" in Path(target).parts):
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        rename(source, target)

    monkeypatch.setattr(os, "rename", within_one)
    monkeypatch.setattr(store, "RESERVE", 0)


@pytest.fixture(params=["one file system", "two"])
def either(request):
    if request.param == "two":
        request.getfixturevalue("two_file_systems")


def test_what_goes_in_comes_back_the_same(disk, either):
    draft = disk.work / "scratchpad/draft.md"
    draft.chmod(0o750)
    os.utime(draft, (5, 5))
    os.mkfifo(disk.work / "pipe")

    entry = disk.put()

    assert entry.bytes == len("real work") + len("bytes")
    assert list(disk.work.parent.iterdir()) == []
    disk.work.parent.rmdir()  # as a reboot would
    assert disk.restore_all() == []
    assert snapshot(disk.tmp) == disk.before
    assert (draft.stat().st_mode & 0o777, draft.stat().st_mtime) == (0o750, 5)
    assert list(disk.trash.iterdir()) == []


def test_restoring_overwrites_nothing(disk, either):
    disk.put()
    (disk.work / "scratchpad").mkdir(parents=True)
    (disk.work / "scratchpad/draft.md").write_text("newer")
    (disk.work / "link").symlink_to(disk.outside)

    assert disk.restore_all() == [disk.work / "scratchpad/draft.md.restored"]
    assert snapshot(disk.tmp) == disk.before | {
        "claude/session/scratchpad/draft.md": b"newer",
        "claude/session/scratchpad/draft.md.restored": b"real work",
    }


def test_a_read_only_folder_comes_back_into_a_new_one(disk):
    """Only for a user other than root can the move itself be refused."""
    (disk.work / "scratchpad").chmod(0o500)
    disk.put()
    disk.work.mkdir()

    disk.restore_all()

    assert snapshot(disk.tmp) == disk.before
    assert (disk.work / "scratchpad").stat().st_mode & 0o777 == 0o500


def test_restoring_does_not_write_through_a_link(disk):
    disk.put()
    disk.work.parent.rmdir()
    disk.work.parent.symlink_to(disk.outside)

    with pytest.raises(UserError, match="now a link"):
        disk.restore_all()

    assert snapshot(disk.outside) == {"precious": b"precious"}
    assert len(store.list_entries(disk.trash)) == 1


def test_it_is_purged_when_old_but_not_what_its_links_point_to(disk, either):
    (disk.work / "scratchpad").chmod(0o500)
    disk.put()

    store.expire(disk.trash, 3600)
    assert len(store.list_entries(disk.trash)) == 1
    store.expire(disk.trash, 0)

    assert list(disk.trash.iterdir()) == []
    assert snapshot(disk.outside) == {"precious": b"precious"}


def test_past_the_most_entries_the_smallest_go(disk, monkeypatch):
    monkeypatch.setattr(store, "MOST_ENTRIES", 1)
    large = disk.put()
    disk.work.mkdir()
    disk.put()

    store.expire(disk.trash, 3600)

    assert store.list_entries(disk.trash) == [large]


@pytest.mark.parametrize("shortage", ["RESERVE", "LARGEST_COPY", "MOST_COPIED_FILES", "full"])
def test_without_room_it_waits_on_its_own_file_system(
    disk, two_file_systems, monkeypatch, shortage
):
    def full(*args, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    if shortage == "full":
        monkeypatch.setattr(shutil, "copy2", full)
    else:
        monkeypatch.setattr(store, shortage, 10**18 if shortage == "RESERVE" else 1)

    entry = disk.put()

    assert not disk.work.exists()
    assert store.location(disk.trash, entry).parent == disk.work.parent
    assert [path.name for path in disk.trash.glob("*/*")] == ["entry.json"]
    disk.restore_all()
    assert snapshot(disk.tmp) == disk.before
    disk.put()
    store.expire(disk.trash, 0)
    assert list(disk.work.parent.iterdir()) == []


def test_a_crash_at_any_step_loses_nothing(tmp_path, either, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    for crash_at in count():
        disk, steps = Disk(tmp_path / str(crash_at)), count()

        def mortal(real, steps=steps, crash_at=crash_at):
            def step(*args, **options):
                if next(steps) >= crash_at:
                    raise Crash
                return real(*args, **options)

            return step

        with monkeypatch.context() as patch:
            for name in ("rename", "replace", "mkdir", "rmdir", "unlink", "symlink", "utime"):
                patch.setattr(os, name, mortal(getattr(os, name)))
            try:
                disk.put()
                disk.restore_all()
                break
            except Crash:
                pass
        store.expire(disk.trash, 3600)
        disk.restore_all()
        assert snapshot(disk.tmp) == disk.before, f"after a crash at step {crash_at}"
    assert crash_at > 8
