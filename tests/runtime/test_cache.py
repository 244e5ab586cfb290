import os
import shutil

import pytest

from primetime.kinds import load_task
from primetime.models.training.config import RunConfig
from primetime.models.training.runner import Runner
from primetime.runtime import code, digests
from primetime.runtime.cache import Cache
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.files import atomic_file, read_record, write_record


@pytest.fixture
def get(tmp_path):
    def get(text, root=tmp_path / "cache"):
        def build(out):
            get.builds += 1
            (out / "value").write_text(text)

        return Cache(root).entry("thing", {"the text": text, "the code": 1}, build) / "value"

    get.builds = 0
    return get


def test_the_same_inputs_are_built_once(get):
    assert get("a").read_text() == get("a").read_text() == "a"
    assert get.builds == 1


def test_a_rebuild_says_what_changed(get, capsys):
    get("a")
    assert get("b").read_text() == "b"
    assert capsys.readouterr().err == "Rebuilding thing: the text changed.\n"


@pytest.mark.parametrize(
    "damage",
    [
        lambda f: f.write_text("b"),
        lambda f: f.unlink(),
        lambda f: f.with_name("manifest.json").write_text("{"),
    ],
)
def test_damage_is_rebuilt(get, capsys, damage):
    damage(get("a"))
    assert get("a").read_text() == "a"
    assert "damaged" in capsys.readouterr().err


def test_a_copy_keeps_its_entries(get, tmp_path):
    get("a")
    get("a", shutil.copytree(tmp_path / "cache", tmp_path / "copy"))
    assert get.builds == 1


def test_a_failed_build_leaves_nothing(tmp_path):
    def build(out):
        (out / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Cache(tmp_path).entry("thing", {}, build)
    assert not list(tmp_path.rglob("half"))


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (path := tmp_path / "file").write_text("old")
    with pytest.raises(OSError, match="full"), atomic_file(path) as draft:
        draft.write_text("ne")
        raise OSError("full")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_an_edit_that_keeps_size_and_date_is_noticed(tmp_path, monkeypatch):
    monkeypatch.setattr(digests, "_SETTLED_SECONDS", -1)
    (path := tmp_path / "file").write_text("aaa")
    before, stat = digests.remembered_digest(path, tmp_path / "memo"), path.stat()
    while path.stat().st_ctime_ns == stat.st_ctime_ns:
        path.write_text("bbb")
        os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert digests.remembered_digest(path, tmp_path / "memo") != before


def test_a_code_digest_follows_imports_and_skips_docstrings(tmp_path):
    (tmp_path / "pack").mkdir()
    (tmp_path / "a.py").write_text('def f():\n    import pack.b as b\n"from pack import c"')
    for name in ("b", "c"):
        (tmp_path / f"pack/{name}.py").write_text(f"{name} = 1")
    before = code.digest_code([tmp_path / "a.py"])
    (tmp_path / "pack/c.py").write_text("c = 2")
    (tmp_path / "pack/b.py").write_text('"""Words."""\n\nb = (1)  # One.')
    assert code.digest_code([tmp_path / "a.py"]) == before
    (tmp_path / "pack/b.py").write_text("b = 2")
    assert code.digest_code([tmp_path / "a.py"]) != before


def test_an_edited_target_changes_the_keys_of_features_and_fits(folder, monkeypatch):
    def keys():
        runner = Runner(task := load_task(folder), RunConfig.of(task, "decay"), "")
        return runner.inputs, runner.sets[0].state_entry(0).inputs

    before, read = keys(), code._our_content
    monkeypatch.setattr(
        code, "_our_content", lambda file: read(file).replace(b"slots] = 1", b"slots] = 2")
    )
    assert all(old != new for old, new in zip(before, keys(), strict=True))


def test_a_newer_format_is_refused(tmp_path):
    write_record(tmp_path / "record.json", {"format": 99})
    with pytest.raises(PrimetimeError, match=r"format 99\. Upgrade"):
        read_record(tmp_path / "record.json")
