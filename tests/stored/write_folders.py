"""Write one small stored folder of each sort, and what they give, into an archive.

Run it once for each format version, with that release installed:

    PYTHONPATH=tests python tests/stored/write_folders.py tests/stored/format-1.tar.xz

All the data is simulated. `test_stored.py` opens the archive with today's code.
"""

import json
import os
import shutil
import sys
import tarfile
import tempfile
from dataclasses import asdict
from pathlib import Path

import polars as pl
import youtube_stand_in
from histories import crowd, with_burst

from primetime import api
from support import END, FEW_TREES, edit, random_events, write_competition, write_log

TREES = FEW_TREES | {"pretrain_rows": 200}
NETWORK = {"pretrain_rows": 200, "pretrain_steps": 30, "epochs": 1, "units": 8}
VIDEO_MODELS = {
    "views": {"lgbm": {"rounds": 20}, "forest": {"trees": 12}, "baseline": {}, "text": {}},
    "velocity": {"xgb": {"rounds": 20}, "ridge": {}, "tree": {}, "baseline": {}},
    "dislikes": {"mlp": {"epochs": 2}, "lstm": {"epochs": 1, "units": 4}, "lasso": {}},
}
BUILDER = """import numpy as np
from primetime.features.base import Builder, Features

class Nights(Builder):
    def transform(self, state, data, cutoff):
        events = data.events("row", "hour")
        late = events.filter(events["hour"] % 24 >= 20)["row"].to_numpy()
        return Features(data.users, {"late": np.bincount(late, minlength=len(data.users))})
"""
MODEL = """from primetime.models.base import Model

class Shrunk(Model):
    features = ("light",)

    def fit(self, data):
        self.usual = data.targets.mean(axis=0)

    def predict(self, features):
        active = features.columns["light.time_slot"]
        return (active.sum(axis=1) + 4 * self.usual) / (active.shape[1] + 4)
"""


def slots():
    folder = write_competition(Path("slots"), extra="folds = 2\n")
    (folder / "nights.py").write_text(BUILDER)
    (folder / "shrunk.py").write_text(MODEL)
    for model, params in {
        "xgb": TREES,
        "lgbm": TREES,
        "cnn": NETWORK,
        "cnn_lstm": NETWORK,
        "logistic": {},
        "per_slot": {"rounds": 3},
        "decay": {},
        "last_week": {},
        "slots/shrunk.py": {},
    }.items():
        api.oof(folder, model, params=params)
    for model in ("xgb", "per_slot"):
        api.oof(folder, model, preset="article", params={"rounds": 3})
    sets = "slot_counts,duration_split,duration_start,totals,titles,deepwalk,slots/nights.py"
    api.oof(folder, "lgbm", features=sets, params=TREES, seeds=2, name="many-sets")
    api.tune(folder, "decay", trials=4)
    for method in ("rank", "greedy", "stack", "stack_features"):
        api.ensemble(folder, method, runs="decay,logistic", name=method)
    for output in ("oof", "test"):
        api.export(folder, f"{output}:last_week", out=f"{output}.csv")
    api.submit(folder)
    api.record(folder, 0.75)
    api.add(folder, "theirs", oof="oof.csv", test="test.csv")
    return folder, folder / "log.csv"


def own_log():
    events = random_events(seed=1)
    folder = write_log(Path("own_log"), events.filter(pl.col("event_time") < END), "folds = 2\n")
    events.filter(pl.col("event_time") >= END).write_csv(folder / "newer.csv")
    api.oof(folder, "xgb", params=TREES)
    api.oof(folder, "logistic")
    api.submit(folder)
    return folder, folder / "newer.csv"


def videos(kind):
    folder = api.simulate(kind, users=200, kind=kind)
    edit(folder / "competition.toml", "videos =", "folds = 2\nvideos =")
    for model, params in VIDEO_MODELS[kind].items():
        api.oof(folder, model, params=params)
    api.oof(folder, "ridge", preset="article")
    api.ensemble(folder, "stack")
    api.submit(folder)
    pl.read_csv(folder / "videos.csv").tail(12).write_csv(folder / "newer.csv")
    return folder, folder / "newer.csv"


def keep_results(folder, newer):
    expected = Path("expected") / folder.name
    expected.mkdir(parents=True)
    entries = api.leaderboard(folder)
    (expected / "leaderboard.json").write_text(json.dumps([asdict(entry) for entry in entries]))
    for entry in entries:
        for output in ("oof", "test"):
            api.export(folder, f"{output}:{entry.name}").write_parquet(
                expected / f"{entry.name}.{output}.parquet"
            )
        if entry.kind != "added":
            api.predict(folder, newer, run=entry.name).write_parquet(
                expected / f"{entry.name}.predict.parquet"
            )
    api.clean(folder)


def collected_counts():
    site = youtube_stand_in.StandIn()
    os.environ |= {"YOUTUBE_API_KEY": youtube_stand_in.KEY, "PRIMETIME_YOUTUBE_API": site.address}
    api.collect("collected", charts="US")


def audit_reference():
    Path("audit").mkdir()
    pl.concat([crowd(50), with_burst("bought", 5, 3, 1.0)[0]]).write_csv("audit/snapshots.csv")
    found = api.audit("audit/snapshots.csv", save_reference="audit/reference.json")
    found.videos.write_parquet("expected/audit.parquet")


if __name__ == "__main__":
    archive, scratch = Path(sys.argv[1]).resolve(), tempfile.mkdtemp()
    os.chdir(scratch)
    for made in (slots(), own_log(), *map(videos, VIDEO_MODELS)):
        keep_results(*made)
    collected_counts()
    audit_reference()
    with tarfile.open(archive, "w:xz") as packed:
        for path in sorted(Path().iterdir()):
            if path.is_dir():
                packed.add(path)
    shutil.rmtree(scratch)
