import os
import shutil
import subprocess
import threading

import pytest

from primetime import api
from primetime.api.folders import opened
from primetime.runtime import disk
from primetime.runtime.cache import Cache
from primetime.runtime.errors import FatalError
from primetime.runtime.presence import AT_WORK, locked, present

MB = 1_000_000


def entry(cache, name):
    return cache.entry(name, {}, lambda out: (out / "value").write_bytes(bytes(MB)))


def filled(home, names):
    """Return a cache with a megabyte for each name, last used long ago and in that order."""
    cache = Cache(home / "cache")
    for second, name in enumerate(names):
        os.utime(entry(cache, name), (second, second))
    return cache


def kept(cache):
    return "".join(sorted(file.parents[1].name for file in cache.root.glob("*/*/value")))


@pytest.fixture
def small_disk(tmp_path):
    """Yield a real disk of 10 MiB, where this user may mount one."""
    (place := tmp_path / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=10m", "tmpfs", place]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a disk is not allowed")
    yield place
    subprocess.run(["umount", "--lazy", place], check=True)


def test_the_least_recently_used_go_first(tmp_path, capsys):
    cache = filled(tmp_path, "abcde")
    disk.trim(cache.root, 6 * MB)
    assert (kept(cache), capsys.readouterr().err) == ("abcde", "")
    entry(cache, "a")
    assert cache.has("c", {})
    disk.trim(cache.root, 3.5 * MB)
    assert kept(cache) == "ace"
    assert "2.0 MB of the cache, to keep it within 3.5 MB" in capsys.readouterr().err


def test_what_a_command_uses_stays_until_it_ends(tmp_path):
    cache = filled(tmp_path, "abc")
    (tmp_path / AT_WORK).mkdir()
    for end in ("lock", "began"):
        (left := tmp_path / AT_WORK / f"killed.{end}").touch()
        os.utime(left, (0, 0))
    with present(tmp_path / AT_WORK), locked(next(cache.root.glob("b/[!.]*"))):
        entry(cache, "a")
        entry(cache, "d")
        other = threading.Thread(target=disk.trim, args=[cache.root, 0])
        other.start()
        other.join()
        assert kept(cache) == "abd"
    disk.trim(cache.root, 0)
    assert kept(cache) == ""


def test_nothing_but_its_own_entries_is_freed(tmp_path):
    cache, other = filled(tmp_path / "own", "a"), filled(tmp_path / "other", "b")
    (cache.root / "link").symlink_to(other.root / "b")
    (notes := cache.root / "notes" / "manifest.json").parent.mkdir()
    notes.touch()
    disk.trim(cache.root, 0)
    assert (cache.has("a", {}), other.has("b", {}), notes.exists()) == (False, True, True)


def test_room_is_made_only_if_that_is_enough(small_disk):
    cache = filled(small_disk, "abcdef")
    with pytest.raises(FatalError):
        disk.require("Outside a command", 6 * MB, cache.root)
    with present(small_disk / AT_WORK):
        entry(cache, "a")
        with pytest.raises(FatalError, match=r"This needs about 10\.2 MB .* there are 9\.\d MB"):
            disk.require("This", 10 * MB, cache.root)
        assert kept(cache) == "abcdef"
        disk.require("This", 6 * MB, cache.root)
        assert kept(cache) == "adef"


def test_no_entry_is_begun_on_a_nearly_full_disk(small_disk):
    (small_disk / "film").write_bytes(bytes(shutil.disk_usage(small_disk).free - 100_000))
    with pytest.raises(FatalError, match="The next step needs"):
        entry(Cache(small_disk / "cache"), "a")


def test_a_command_leaves_the_cache_within_its_limit(folder, monkeypatch):
    cache = filled(folder / ".primetime", "abc")
    monkeypatch.setenv("PRIMETIME_CACHE_SIZE", "1.5 MB")
    with opened(folder):
        entry(cache, "a")
        assert kept(cache) == "abc"
    assert kept(cache) == "a"
    monkeypatch.setenv("PRIMETIME_CACHE_SIZE", "lots")
    with pytest.raises(api.PrimetimeError, match='PRIMETIME_CACHE_SIZE is "lots"'):
        api.leaderboard(folder)


NOISE = """
import numpy as np
from primetime.features.base import Builder, Features

class Noise(Builder):
    def transform(self, state, data, cutoff):
        values = np.random.default_rng(0).random((len(data.users), 28))
        return Features(data.users, {str(number): values for number in range(300)})
"""


@pytest.mark.slow
def test_features_that_would_fill_the_disk_stop_early(folder, small_disk, tmp_path):
    (builder := tmp_path / "noise.py").write_text(NOISE)
    moved = shutil.copytree(folder, small_disk / "moved")
    with pytest.raises(FatalError, match=r"Building the features needs about .* larger disk"):
        api.oof(moved, "lgbm", features=[str(builder)])
    assert shutil.disk_usage(small_disk).free > 3 * MB
