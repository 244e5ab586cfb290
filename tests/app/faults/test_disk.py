"""A full disk, a read-only folder and damaged files give a message or a rebuild."""

import ctypes
import os
import resource
import shutil
import sqlite3

import polars as pl
import pytest

from primetime import api
from primetime.runtime.errors import disk_fault
from support import FEW_TREES, primetime


def submitted(folder):
    api.oof(folder, "lgbm", params={**FEW_TREES, "pretrain_rows": 120}, name="trees")
    return api.submit(folder).path.read_bytes()


def files_up_to(size):
    """To a program, this is a disk that fills up in the middle of a file."""
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def without_roots_powers():
    for capability in (1, 2) if os.geteuid() == 0 else ():
        assert ctypes.CDLL(None).prctl(24, capability, 0, 0, 0) == 0  # PR_CAPBSET_DROP


@pytest.mark.parametrize("words", [["features"], ["run"], ["tune", "decay"], ["submit"]])
@pytest.mark.slow
def test_a_full_disk(folder, words, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # Python would leave half of a .pyc file.
    if words != ["features"]:
        api.oof(folder, "decay")
        (folder / "submission.csv").write_bytes(before := api.submit(folder).path.read_bytes())
    done = primetime(words[0], folder, *words[1:], ok=False, preexec_fn=files_up_to(4000))
    assert "Error: The disk is full" in done.stderr
    if words != ["features"]:
        assert (folder / "submission.csv").read_bytes() == before
        assert api.submit(folder).path.read_bytes() == before


def test_libraries_own_words_for_a_full_disk_are_understood():
    with pytest.raises(Exception) as polars:
        pl.DataFrame({"a": range(10**5)}).write_parquet("/dev/full")
    with pytest.raises(sqlite3.Error) as sqlite:
        sqlite3.connect(":memory:").executescript(
            "pragma max_page_count = 2; create table t as select zeroblob(1000000)"
        )
    assert all("disk is full" in str(disk_fault(error.value)) for error in (polars, sqlite))
    assert disk_fault(ValueError("something else")) is None


@pytest.mark.parametrize("used", [False, True])
def test_a_read_only_folder(folder, used):
    if used:
        api.oof(folder, "decay")
    paths = [folder, *folder.rglob("*")]
    for path in paths:
        path.chmod(0o555)
    done = primetime("oof", folder, "last_week", ok=False, preexec_fn=without_roots_powers)
    for path in paths:
        path.chmod(0o755)
    assert f"Error: {folder}" in done.stderr
    assert "is read-only" in done.stderr


def flip_a_byte(file):
    before, content = file.stat(), bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.slow
def test_every_cached_file_may_be_damaged(folder, monkeypatch):
    monkeypatch.setattr("primetime.runtime.cache._ALWAYS_READ", 5000)
    monkeypatch.setattr("primetime.runtime.digests._SETTLED_SECONDS", 0)
    clean, cache = submitted(folder), folder / ".primetime" / "cache"
    for manifests in (False, True):
        shutil.rmtree(folder / ".primetime" / "runs")
        for file in [path for path in cache.rglob("*") if path.is_file() and path.stat().st_size]:
            if (file.name == "manifest.json") == manifests:
                flip_a_byte(file)
        assert submitted(folder) == clean
