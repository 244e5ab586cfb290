"""The video kinds on their real test sets, and on simulated files of the write-up's size."""

import shutil
import tarfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import polars as pl
import tomli_w

from benchmarks.cuts import SHARED, WORK
from benchmarks.processes import PRIMETIME, timed
from benchmarks.results import measured
from primetime import api
from primetime.competition.folds import TEST
from primetime.kinds import load_task
from primetime.kinds.video_models import SETS
from primetime.models.training.config import RunConfig
from primetime.models.training.runner import Runner

DATA = SHARED / "data" / "videos"
# Each test set's kind, file and first day.
TESTS = {
    "Bilibili": ("views", DATA / "bilibili_weekly" / "videos.csv.gz", "2023-06-01"),
    "US": ("velocity", DATA / "youtube_charts" / "US.csv.gz", "2026-07-01"),
    "KR": ("velocity", DATA / "youtube_charts" / "KR.csv.gz", "2026-07-01"),
    "Dislikes": ("dislikes", DATA / "dislikes" / "youtube_dislike_dataset.csv.gz", "2021-10-01"),
    "2018 to 2020": ("dislikes", WORK / "with_text" / "*" / "*.csv", "2019-01-01"),
}
MODELS = ("lgbm", "xgb", "forest", "mlp", "ridge", "lasso", "tree", "text", "lstm")
ARTICLE = ("ridge", "lasso", "tree", "forest", "lgbm", "xgb", "mlp", "lstm")
# The write-up's LSTM may run for 500 epochs, of minutes each.
SHORTENED = {"epochs": 4}
_TEXT_SETS = ("text", "phrases", "tags")
LARGE_ROWS = 270_000
# The other figures of `run`: each one's label and format.
_DETAILS = {
    "naive": ("`baseline`", ".3f"),
    "cv": ("its cross-validated score", ".3f"),
    "covered": ("share inside its 80% intervals", ".1%"),
    "R²": ("its R²", ".3f"),
    "log error": ("its RMSE of log views", ".3f"),
    "MAE": ("its MAE", ",.0f"),
    "seconds": ("its seconds, from cold", ".0f"),
    "gigabytes": ("its peak GB", ".2f"),
    "disk_gigabytes": ("its GB of disk", ".2f"),
}
Figures = dict[str, float]


def video_rows() -> Iterator[list[str]]:
    runs = {test: measured("videos", f"{test} run", partial(_run, test)) for test in TESTS}
    yield ["Test error", *(f"{test}: {load_task(folder_of(test)).metric.name}" for test in TESTS)]
    yield ["**`run`**", *(f"**{found['test']:.3f}**" for found in runs.values())]
    for figure, (label, form) in _DETAILS.items():
        yield [label, *(format(f[figure], form) if figure in f else "" for f in runs.values())]


def model_rows() -> Iterator[list[str]]:
    yield ["Test error", *TESTS]
    for label, (model, preset, sets) in _cases().items():
        found = {
            test: measured("videos", f"{test} {label}", partial(_model, test, model, preset, sets))
            for test in TESTS
            if _applies(test, model, sets)
        }
        yield [label, *(f"{found[test]['test']:.3f}" if test in found else "" for test in TESTS)]


def large_rows() -> Iterator[list[str]]:
    yield [f"`run` on about {LARGE_ROWS:,} simulated rows", "Seconds", "Peak GB"]
    for kind in ("velocity", "views", "dislikes"):
        found = measured("large_videos", kind, partial(_large, kind))
        yield [f"`{kind}`", f"{found['seconds']:.0f}", f"{found['gigabytes']:.2f}"]


def _cases() -> dict[str, tuple[str, str | None, tuple[str, ...] | None]]:
    return {
        **{f"`{model}`": (model, None, None) for model in MODELS},
        "`lgbm` without text": ("lgbm", None, tuple(n for n in SETS if n not in _TEXT_SETS)),
        "`lgbm` with keywords too": ("lgbm", None, (*SETS, "keywords")),
        "`lgbm` with sentences too": ("lgbm", None, (*SETS, "sentences")),
        **{f"`{model} --preset article`": (model, "article", None) for model in ARTICLE},
    }


def _applies(test: str, model: str, sets: tuple[str, ...] | None) -> bool:
    if model == "lstm":
        return test == "2018 to 2020"
    if "sentences" in (sets or ()):
        return test in ("Bilibili", "KR", "Dislikes")
    return "keywords" not in (sets or ()) or test == "Bilibili"


def folder_of(test: str) -> Path:
    folder, (kind, file, first) = WORK / "videos" / test.replace(" ", "-"), TESTS[test]
    if not (WORK / "with_text").exists():
        with tarfile.open(DATA / "dislikes" / "with_text.tar.xz") as archive:
            archive.extractall(WORK / "with_text", filter="data")
    folder.mkdir(parents=True, exist_ok=True)
    spec = tomli_w.dumps({"kind": kind, "videos": str(file.resolve()), "test_from": first})
    (folder / "competition.toml").write_text(spec, "utf-8")
    return folder


def _run(test: str) -> Figures:
    shutil.rmtree(folder_of(test))
    figures = timed(PRIMETIME, "run", folder := folder_of(test))
    answers = api.export(folder, "answers", out=folder / "answers.csv")
    scored = api.scores(folder / "submission.csv", folder / "answers.csv")
    files = sorted(Path(TESTS[test][1].anchor).glob(str(TESTS[test][1].resolve()).lstrip("/")))
    ranges = answers.join(api.predict(folder, files), answers.columns[:-1])
    assert len(ranges) == len(answers)
    covered = ranges.select(pl.col(answers.columns[-1]).is_between("low", "high").mean()).item()
    chosen = next(entry for entry in api.leaderboard(folder) if entry.chosen)
    naive = api.submit(folder, run="baseline", out=folder / "naive.csv").path
    figures["naive"] = api.score(naive, folder / "answers.csv")
    return figures | {"cv": chosen.score, "test": scored.score, "covered": covered, **scored.also}


def _model(test: str, model: str, preset: str | None, sets: tuple[str, ...] | None) -> Figures:
    """Only the final fit is needed."""
    task = load_task(folder_of(test))
    features = [name for name in sets if name in task.kind.builders] if sets else None
    params = SHORTENED if model == "lstm" and preset else {}
    config = RunConfig.of(task, model, preset=preset, features=features, params=params)
    predicted = Runner(task, config, model).run(task.splits[-1:]).predictions[TEST]
    return {"test": task.metric.score(task.targets(task.test), task.consistent(predicted).values)}


def _large(kind: str) -> Figures:
    """A simulated video stays on the chart for 3.5 days."""
    shutil.rmtree(folder := WORK / "videos" / f"large-{kind}", ignore_errors=True)
    videos = round(LARGE_ROWS / 3.5) if kind == "velocity" else LARGE_ROWS
    return timed(PRIMETIME, "run", api.simulate(folder, users=videos, kind=kind))
