import errno
import os
from pathlib import Path

import pytest

from numfuse.backends.cpu import store, system

has_modes = pytest.mark.skipif(system.NAME == "windows", reason="needs Unix's permissions")


@pytest.fixture
def folder(tmp_path):
    return store.folder_for(str(tmp_path / "new" / "cache"))


def publish(folder, key, content):
    built = Path(folder).parent / "built"
    built.write_bytes(content)
    return store.publish(folder, b"gcc", [key], str(built))


def test_a_library_is_found_only_by_the_toolchain_that_built_it(folder):
    library = publish(folder, "key", b"code")
    assert store.find(folder, b"gcc", "key") == library
    assert store.find(folder, b"gcc for another CPU", "key") is None
    assert store.find(folder, b"gcc", "other key") is None


@pytest.mark.parametrize("suffix", [system.LIBRARY_SUFFIX, ".entry"])
@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-1], lambda b: b"?" + b[1:], lambda b: b * 99])
def test_damage_is_a_miss_and_is_mended(folder, suffix, damage):
    library = publish(folder, "key", b"code")
    (path,) = Path(folder).glob(f"*{suffix}")
    path.write_bytes(damage(path.read_bytes()))
    assert store.find(folder, b"gcc", "key") is None
    publish(folder, "key", b"code")
    assert store.find(folder, b"gcc", "key") == library


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_a_full_or_read_only_disk_leaves_nothing_and_still_serves(folder, monkeypatch, code):
    library = publish(folder, "old", b"old code")
    before = sorted(os.listdir(folder))

    def refuse(*args):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, "replace", refuse)
    monkeypatch.setattr(os, "utime", refuse)
    assert publish(folder, "new", b"new code") is None
    assert sorted(os.listdir(folder)) == before
    assert store.find(folder, b"gcc", "old") == library


def test_trimming_keeps_what_was_used_last(folder):
    for key in "abc":
        publish(folder, key, key.encode() * 100_000)
    for path in Path(folder).iterdir():
        os.utime(path, (1, 1))
    store.find(folder, b"gcc", "b")
    store.trim(folder, 150_000)
    assert [key for key in "abc" if store.find(folder, b"gcc", key)] == ["b"]
    assert store.size(folder) <= 150_000


@has_modes
def test_new_folders_are_private_whatever_the_umask(tmp_path):
    umask = os.umask(0)
    try:
        folder = Path(store.folder_for(str(tmp_path / "a" / "b")))
    finally:
        os.umask(umask)
    assert {path.stat().st_mode & 0o777 for path in (folder, folder.parent, tmp_path / "a")} == {0o700}


@has_modes
@pytest.mark.parametrize("levels_up", [0, 1, 2])
def test_a_folder_that_others_can_write_to_is_not_used(folder, levels_up):
    [Path(folder), *Path(folder).parents][levels_up].chmod(0o777)
    with pytest.warns(RuntimeWarning, match="other users can write"):
        assert store.folder_for(os.path.dirname(folder)) is None


def test_a_private_folder_may_stand_in_a_shared_sticky_one(folder):
    Path(folder).parent.chmod(0o1777)
    assert store.folder_for(os.path.dirname(folder)) == folder


def test_a_file_in_the_folders_place(tmp_path):
    (tmp_path / "file").touch()
    with pytest.warns(RuntimeWarning, match="cannot use its cache folder"):
        assert store.folder_for(str(tmp_path / "file")) is None
