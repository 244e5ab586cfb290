"""Time the reader on one log in several formats, beside Polars' own parsing of each file.

`python -m benchmarks.formats [ROWS]` measures afresh, on another number of rows if one is given.
"""

import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl
from backports import zstd

from benchmarks import random_log, speed
from benchmarks.cuts import WORK
from benchmarks.environments import PEERS
from benchmarks.results import measured
from primetime.competition.spec import Columns
from primetime.competition.task import HOME

ROWS = 12_000_000
_FILES = ("log.csv", "log.csv.zst", "log.jsonl", "log.jsonl.zst")
_READ = (
    "import sys; from pathlib import Path;"
    "from primetime.competition.reading.logs import read_log;"
    "from primetime.competition.spec import Spec;"
    "from primetime.runtime.cache import Cache;"
    "read_log(Path(sys.argv[1]), Spec(events='any'), Cache(Path(sys.argv[2])))"
)


def format_rows(found: speed.Figures | None = None) -> Iterator[list[str]]:
    found = found or measured("formats", str(ROWS), lambda: _measure(ROWS))
    yield ["Reading, from cold", "s", "GB", "time ratio", "Polars: s", "Polars: GB"]
    for name in _FILES:
        floor = f"Polars on {name}"
        yield [name, *speed.cells(found, name, [floor]), *speed.cells(found, floor)[:2]]


def _measure(rows: int) -> speed.Figures:
    folder, columns = _written(rows), [name for _, name in Columns()]
    commands: dict[str, Sequence[object]] = {}
    for name in _FILES:
        floor = PEERS / "format_floor.py"
        commands[f"Polars on {name}"] = [sys.executable, floor, folder / name, *columns]
        commands[name] = [sys.executable, "-c", _READ, folder / name, folder / HOME]
    return speed.in_turns(commands, folder)


def _written(rows: int) -> Path:
    """Return a folder with the same random events in each format."""
    folder = WORK / f"formats-{rows}"
    if not (folder / "whole").exists():
        folder.mkdir(parents=True, exist_ok=True)
        random_log.random_events(0, 38_076, rows).write_csv(folder / "log.csv")
        pl.scan_csv(folder / "log.csv").sink_ndjson(folder / "log.jsonl")
        for name in ("log.csv", "log.jsonl"):
            with (
                (folder / name).open("rb") as plain,
                zstd.open(folder / f"{name}.zst", "wb") as out,
            ):
                shutil.copyfileobj(plain, out, 1 << 20)
        (folder / "whole").touch()
    return folder


if __name__ == "__main__":
    for row in format_rows(_measure(int(sys.argv[1]) if sys.argv[1:] else ROWS)):
        print(" | ".join(row))
