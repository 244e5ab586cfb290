"""Whole processes beside their peers, in turns, so that the machine's moods cancel out."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import save_npz

from benchmarks import random_log, scale
from benchmarks.cuts import FROZEN, WORK
from benchmarks.environments import PEERS, python_with
from benchmarks.processes import PRIMETIME, timed
from benchmarks.results import measured
from primetime.competition.spec import SPEC_FILE
from primetime.competition.task import HOME
from primetime.competition.tasks.slots import SlotTask
from primetime.features.deepwalk import DeepWalk
from primetime.features.engine import registry
from primetime.features.graph import link_prediction
from primetime.features.graph.coviewing import coviewing, watched_titles
from primetime.features.node2vec import Node2Vec
from primetime.kinds import load_task
from primetime.kinds.slots import Slots

TURNS = int(os.environ.get("TURNS", 5))
LOGS: dict[str, Callable[[], Path]] = {
    "random": lambda: random_log.write_random_log(WORK / "random"),
    "simulated": lambda: scale.simulated(1),
}
# Each row, and the peers whose time it is divided by.
_COUNT_ROWS = {
    "floor": ("The floor: Polars parses three columns", ()),
    "duckdb": ("DuckDB, one query", ()),
    "pandas": ("pandas, vectorised", ()),
    "export": ("**`export slot_counts`**", ("duckdb", "floor")),
    "features": ("**`features`, all 12 sets but the embeddings**", ("pandas",)),
}
# The node2vec package cannot hold the larger graph.
_GRAPHS: dict[str, tuple[Callable[[], Path], tuple[str, ...]]] = {
    "simulated": (LOGS["simulated"], ("node2vec", "pecanpy")),
    "real": (lambda: FROZEN[2].folder("features"), ("pecanpy",)),
}
Figures = dict[str, Any]


def count_rows() -> Iterator[list[str]]:
    found = [measured("speed", log, partial(_counts, log)) for log in LOGS]
    yield ["From cold CSV", *(f"{log}: {w}" for log in LOGS for w in ("s", "GB", "time ratio"))]
    for key, (label, peers) in _COUNT_ROWS.items():
        yield [label, *(cell for turns in found for cell in cells(turns, key, peers))]


def deepwalk_rows() -> Iterator[list[str]]:
    yield ["Title vectors", "s", "GB", "time ratio", "AUC on held-out links"]
    for name, (folder, peers) in _GRAPHS.items():
        found = measured("speed", f"deepwalk-{name}", partial(_vectors, folder, peers))
        for key in (*peers, "deepwalk"):
            ratio = cells(found, key, ["deepwalk"] * (key != "deepwalk"))
            yield [f"{key}, {found['titles']:,} titles", *ratio, f"{found['auc'][key]:.4f}"]
    commands = {"help": (PRIMETIME, "--help")}
    yield ["`--help`", *cells(measured("speed", "help", lambda: in_turns(commands)), "help"), ""]


def cells(turns: Figures, key: str, peers: Sequence[str] = ()) -> list[str]:
    def ratio(peer: str) -> float:
        pairs = zip(turns[key], turns[peer], strict=True)
        return float(median(own["seconds"] / other["seconds"] for own, other in pairs))

    seconds, size = (median(turn[name] for turn in turns[key]) for name in ("seconds", "gigabytes"))
    return [f"{seconds:.2f}", f"{size:.2f}", ", ".join(f"{ratio(p):.2f} x {p}" for p in peers)]


def in_turns(commands: Mapping[str, Sequence[object]], cold: Path | None = None) -> Figures:
    turns: Figures = {key: [] for key in commands}
    for key in [*commands] * TURNS:
        if cold:
            shutil.rmtree(cold / HOME, ignore_errors=True)
            (cold / SPEC_FILE).unlink(missing_ok=True)
        os.sync()  # Or each would pay for the writes of the one before.
        turns[key].append(timed(*commands[key]))
    return turns


def _counts(log: str) -> Figures:
    folder = LOGS[log]()
    files = sorted(folder.glob("*_source_events.csv"))
    sets = ",".join(name for name in registry.usual(Slots()) if name != "deepwalk")
    out = {name: WORK / f"counts-{name}.parquet" for name in ("export", "duckdb", "pandas")}

    def peer(name: str) -> list[object]:
        script = PEERS / f"counts_{name}.py"
        return [sys.executable, script, random_log.FIRST, random_log.WEEKS, out[name], *files]

    commands: dict[str, Sequence[object]] = {
        "floor": [sys.executable, PEERS / "parse_floor.py", *files],
        "duckdb": peer("duckdb"),
        "export": [PRIMETIME, "export", folder, "slot_counts", "--out", out["export"]],
        "pandas": peer("pandas"),
        "features": [PRIMETIME, "features", folder, "--features", sets],
    }
    turns = in_turns(commands, folder)
    ours, *theirs = (pl.read_parquet(file).to_numpy() for file in out.values())
    if not all(np.array_equal(ours, table) for table in theirs):
        sys.exit("The peers' counts differ from ours.")
    return turns


def _vectors(folder: Callable[[], Path], peers: Sequence[str]) -> Figures:
    """Time each method on a log's graph of titles, without the links that then test the vectors."""
    task = load_task(folder())
    assert isinstance(task, SlotTask)
    whole = coviewing(watched_titles(task.history(task.known(0)))).graph
    graph, *links = link_prediction.hold_out_links(whole, 0)
    save_npz(edges := WORK / "graph.npz", graph)
    settings = (
        DeepWalk.dimensions,
        DeepWalk().walks_from_each(graph.shape[0]),
        DeepWalk.walk_length,
        Node2Vec.window,  # Without our smoothing, a narrower one would cost the peers accuracy.
    )
    out = {name: WORK / f"vectors-{name}.npy" for name in ("deepwalk", *peers)}
    pythons = {name: python_with(name) if name == "pecanpy" else sys.executable for name in out}
    commands = {
        name: [pythons[name], PEERS / "vectors.py", name, edges, file, *settings]
        for name, file in out.items()
    }
    turns = in_turns(commands)
    return turns | {
        "titles": graph.shape[0],
        "auc": {n: link_prediction.link_auc(np.load(file), *links) for n, file in out.items()},
    }
