"""Other people's set-ups: narrow encodings, odd folder names, forked pools and Ctrl-C."""

import io
import os
import subprocess
import sys
from contextlib import redirect_stderr

import pytest

from primetime import api
from primetime.runtime import progress
from support import PRIMETIME, write_competition

_POOL = """
import multiprocessing, sys
import polars as pl
from primetime import api
from primetime.runtime import forks

method, used, folder = sys.argv[1:]
if __name__ == "__main__":
    if used:
        pl.read_csv(b"a\\n1\\n")
        forks._PATIENCE_SECONDS = 0.5
    with multiprocessing.get_context(method).Pool(1) as pool:
        try:
            print(pool.apply_async(api.init, [folder]).get(60).name)
        except api.PrimetimeError as error:
            print(error)
"""

# The signal comes while Polars' Rust code is calling back into Python.
_CTRL_C = """
import signal, sys
import polars as pl
from primetime import api
from primetime.api import folders
from primetime.cli.main import main

def hit(*arguments, **options):
    signal.raise_signal(signal.SIGINT)

def check(folder):
    table = pl.LazyFrame({{"a": ["a"]}}, {{"a": pl.Categorical}})
    pl.Categorical.__init__ = hit
    table.collect_schema()
    print("went on")

signal.signal(signal.SIGINT, signal.default_int_handler)
folders.as_path = check
try:
    {call}
except (KeyboardInterrupt, SystemExit):
    print("stopped", signal.getsignal(signal.SIGINT) is signal.default_int_handler)
"""


def python(folder, source, *arguments):
    (script := folder / "script.py").write_text(source, "utf-8")
    command = [sys.executable, script, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


@pytest.mark.slow
def test_a_command_prints_r_squared_in_cp950(tmp_path):
    folder = api.simulate(tmp_path / "影片국", users=100, kind="views")
    done = subprocess.run(
        [PRIMETIME, "oof", folder, "baseline"],
        capture_output=True,
        env=os.environ | {"PYTHONIOENCODING": "cp950"},
    )
    assert done.returncode == 0, done.stderr
    assert "R2" in done.stdout.decode("cp950")


def test_progress_lines_keep_what_the_stream_can_take():
    with redirect_stderr(io.TextIOWrapper(raw := io.BytesIO(), "cp950", newline="\n")):
        progress.Lines().say("R² 影片 국")
        assert raw.getvalue().decode("cp950") == "R2 影片 \\uad6d\n"


@pytest.mark.parametrize("name", ["100% %41 資料", "why? %3F #1"])
def test_a_study_lies_in_its_folder_whatever_that_is_called(tmp_path, name):
    if "?" in name and os.name == "nt":
        pytest.skip("Windows allows no ? in a name")
    folder = write_competition(tmp_path / name)
    api.tune(folder, "decay", trials=1)
    assert (folder / ".primetime/studies/studies.db").stat().st_size
    assert list(tmp_path.iterdir()) == [folder]


@pytest.mark.skipif(sys.platform != "linux", reason="Pools are forked only on Linux")
@pytest.mark.parametrize(
    ("method", "used", "said"),
    [
        ("fork", "yes", 'get_context("spawn")'),
        ("fork", "", "competition.toml"),
        ("spawn", "yes", "competition.toml"),
    ],
)
@pytest.mark.slow
def test_a_pool_works_or_says_why_not(folder, tmp_path, method, used, said):
    done = python(tmp_path, _POOL, method, used, folder)
    assert said in done.stdout, done.stderr


@pytest.mark.parametrize("call", ["main()", "api.init('anywhere')"])
def test_ctrl_c_inside_polars_stops_without_a_panic(tmp_path, call):
    done = python(tmp_path, _CTRL_C.format(call=call), "init", "anywhere")
    assert done.stdout == "stopped True\n", done.stderr
    assert "panic" not in done.stderr
