"""AutoGluon as a peer, on one row a user and slot."""

import tempfile
import tomllib
from datetime import UTC
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

from benchmarks.cuts import Cut
from benchmarks.environments import PEERS, python_with
from benchmarks.processes import timed

SECONDS = 120
WEEKS = 33
LAGS = [(week, week) for week in range(1, 9)] + [(9, 16), (17, WEEKS)]


def raw_lags(folder: Path) -> pl.DataFrame:
    """Active slots in each span of past weeks: the row's own, its part of day, its day, and all."""
    cutoff = tomllib.loads((folder / "competition.toml").read_text("utf-8"))["cutoff"].replace(
        tzinfo=UTC
    )
    events = pl.read_csv(folder / "*_source_events.csv", columns=["user_id", "event_time"])
    ids, user = np.unique(events["user_id"], return_inverse=True)
    hour = (events["event_time"].to_numpy() - cutoff.timestamp()) // 3600 + WEEKS * 168
    slot = (hour // 24 * 4 + np.digitize(hour % 24, [8, 16, 20])).astype(int)
    active = np.zeros((len(ids), WEEKS, 7, 4), np.float32)
    active[user, slot // 28, slot % 28 // 4, slot % 4] = 1
    every_slot = np.tile(np.arange(28), len(ids))
    rows = {"user_id": np.repeat(ids, 28), "slot": every_slot, "part": every_slot % 4}
    for newest, oldest in LAGS:
        lag = active[:, WEEKS - oldest : WEEKS - newest + 1].sum(axis=1)
        for name, axes in {"slot": (), "part": (1,), "day": (2,), "all": (1, 2)}.items():
            total = np.broadcast_to(lag.sum(axis=axes, keepdims=True), lag.shape)
            rows[f"{name}_{newest}_{oldest}"] = total.ravel()
    return pl.DataFrame(rows)


def fit(cut: Cut, rows: pl.DataFrame) -> dict[str, float]:
    """Test AUC of AutoGluon on `rows`: user_id, slot and features, for train and test users."""
    keys = ["user_id", "slot"]
    labels = _long(cut.folder("autogluon") / "light_train_target_labels.csv")
    answers = _long(cut.answers)
    with tempfile.TemporaryDirectory() as scratch:
        train, test, out = (f"{scratch}/{name}.parquet" for name in ("train", "test", "out"))
        rows.join(labels, on=keys, maintain_order="left").write_parquet(train)
        rows.join(answers, on=keys, how="semi").write_parquet(test)
        script = PEERS / "autogluon_fit.py"
        figures = timed(python_with("autogluon"), script, train, test, out, SECONDS)
        scored = answers.join(pl.read_parquet(out), on=keys)
    return figures | {"test": roc_auc_score(scored["label"], scored["prediction"])}


def _long(path: Path) -> pl.DataFrame:
    cells = pl.read_csv(path).unpivot(index="user_id", variable_name="slot", value_name="label")
    return cells.with_columns(pl.col("slot").str.strip_prefix("time_slot_").cast(pl.Int64))
