"""Write small stored folders of `binary`, `regression` and `titles`, and what they give.

Run it with the release that the archive is named after:

    PYTHONPATH=tests python tests/stored/write_other_kinds.py tests/stored/kinds-724e4df.tar.xz

All the data is simulated. `test_stored.py` opens the archive with today's code.
"""

import os
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

import polars as pl
from sklearn.linear_model import LogisticRegression
from write_folders import keep_results

from primetime import api
from support import CUTOFF, END, FEW_TREES, random_events, write_log

NETWORK = {"steps": 30, "units": 8}
USER = pl.col("user_id")


def shop(name, keys):
    """Write a log with prices, in which a third of the users leave after their first weeks."""
    events = random_events(weeks=8, seed=2).select("user_id", "title_id", "event_time")
    has_left = (USER % 3 == 0) & (pl.col("event_time") > END - (USER % 5 + 1) * 700_000)
    events = events.filter(~has_left).with_columns(price=pl.col("event_time") % 17 + USER % 4)
    keys = f"cutoff = {CUTOFF.isoformat()}\nfolds = 2\n{keys}"
    folder = write_log(Path(name), events.filter(pl.col("event_time") < END), keys)
    events.filter(pl.col("event_time") >= END).write_csv(folder / "newer.csv")
    return folder


def dearest(events):
    return events.group_by("user_id").agg(dearest=pl.col("price").max())


def binary():
    folder = shop("binary", 'kind = "binary"\nhorizon = "1w"\n')
    for model, params in {"lgbm": FEW_TREES, "cnn_lstm": NETWORK, "baseline": {}}.items():
        api.oof(folder, model, params=params)
    recent = pl.col("price").filter(pl.col("days_ago") < 7).sum().alias("spent_lately")
    api.oof(folder, "linear", add=[recent, dearest], name="ideas")
    api.oof(folder, LogisticRegression(C=0.5, max_iter=500), name="estimator")
    return folder


def regression():
    keys = 'kind = "regression"\ntarget = "sum(price)"\nhorizon = "10d"\nmetric = "rmsle"\n'
    folder = shop("regression", keys)
    for model, params in {"xgb": FEW_TREES, "cnn": NETWORK, "linear": {}}.items():
        api.oof(folder, model, params=params)
    return folder


def amounts():
    folder = shop("amounts", 'kind = "regression"\ntarget = "sum(price)"\nhorizon = "1w"\n')
    for model, params in {"xgb": FEW_TREES, "lgbm": FEW_TREES, "linear": {}}.items():
        api.oof(folder, model, params=params)
    return folder


def titles():
    folder = shop("titles", 'kind = "titles"\nmetric = "map@5"\n')
    for model, params in {"lgbm": FEW_TREES, "xgb": FEW_TREES, "baseline": {}}.items():
        api.oof(folder, model, params=params)
    return folder


def labelled():
    keys = 'kind = "binary"\nlabels = "labels.csv"\nmetric = "logloss"\nignore = ["town"]\n'
    folder = shop("labelled", keys + '[tables]\nusers = "members.csv"\n')
    users = pl.DataFrame({"user_id": range(60)})
    plan, town = pl.format("plan {}", USER % 3), pl.format("town {}", USER % 7)
    users.with_columns(plan=plan, town=town, age=USER % 40).write_csv(folder / "members.csv")
    renews = (USER * 7 % 11 < 3 + 2 * (USER % 3)).cast(int)
    users.head(48).with_columns(renews=renews).write_csv(folder / "labels.csv")
    for model, params in {"lgbm": FEW_TREES, "xgb": FEW_TREES, "linear": {}}.items():
        api.oof(folder, model, params=params)
    return folder


if __name__ == "__main__":
    archive, scratch = Path(sys.argv[1]).resolve(), tempfile.mkdtemp()
    os.chdir(scratch)
    for make in (binary, regression, amounts, titles, labelled):
        made = make()
        api.submit(made)
        keep_results(made, made / "newer.csv")
    with tarfile.open(archive, "w:xz") as packed:
        for path in sorted(Path().iterdir()):
            packed.add(path)
    shutil.rmtree(scratch)
