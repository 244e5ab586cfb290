"""Nothing is learned or built from what came later."""

import shutil

import numpy as np
import polars as pl
import pytest

from primetime import api
from primetime.checks.videos import check_video_leaks
from primetime.ensembles.crossfit import combine
from primetime.features.engine.registry import usual
from primetime.features.engine.store import FeatureSet
from primetime.features.videos.glossary import topic
from primetime.kinds import kind_named, load_task
from support import DAY

every_kind = pytest.mark.parametrize("kind", ["views", "velocity", "dislikes"])
IDS = {"views": "bvid", "velocity": "video_id", "dislikes": "video_id"}
COUNTS = {
    "views": ["play", "comment", "video_review"],
    "velocity": ["view_count", "likes", "dislikes", "comment_count"],
    "dislikes": ["dislikes"],
}
PEEKS = """
from primetime.features.videos.base import VideoBuilder, numbers

class Peeks(VideoBuilder):
    def transform(self, state, data, cutoff):
        return numbers(data, data._catalogue.rows[data.users].select(secret="{}"))
"""


def with_counts_changed(task, ids, folder):
    folder.mkdir()
    shutil.copy(task.folder / "competition.toml", folder)
    chosen, counts = pl.col(IDS[task.spec.kind]).is_in(list(ids)), pl.col(COUNTS[task.spec.kind])
    rows = pl.read_csv(
        task.folder / "videos.csv", schema_overrides={IDS[task.spec.kind]: pl.String}
    )
    rows.with_columns(pl.when(chosen).then(counts * 9 + 50).otherwise(counts)).write_csv(
        folder / "videos.csv"
    )
    return load_task(folder)


@every_kind
@pytest.mark.parametrize("for_tuning", [False, True])
def test_folds_run_forward_and_share_no_video(tasks, kind, for_tuning):
    task = tasks[kind].tuning_split() if for_tuning else tasks[kind]
    rows = task.catalogue.rows
    for split in task.splits:
        learned, (asked,) = (
            rows[split.train.rows],
            [rows[s.rows] for s in split.predicts.values()],
        )
        assert learned["published"].max() < asked["published"].min()
        assert not set(learned["id"]) & set(asked["id"])
        assert kind != "velocity" or learned["observed"].max() < asked["published"].min()
        assert not for_tuning or asked["published"].max() < tasks[kind].starts[0]


def test_the_final_model_has_all_settled_videos_before_the_test(tasks, tmp_path):
    rows = pl.read_csv(tasks["views"].folder / "videos.csv")
    rows.write_csv(tmp_path / "videos.csv")
    (tmp_path / "competition.toml").write_text(
        'kind = "views"\nvideos = "videos.csv"\ntest_from = 2021-11-25'
    )
    task, settled = (
        load_task(tmp_path),
        rows.filter(pl.col("created") <= pl.max("created") - 30 * DAY),
    )
    assert set(task.ids(task.splits[-1].train.rows)) == set(settled["bvid"])
    assert len(settled) + len(task.test.rows) < len(rows)


@every_kind
def test_a_videos_counts_change_no_feature_of_it_or_of_any_earlier_video(tasks, kind, tmp_path):
    task, rows = tasks[kind], tasks[kind].catalogue.rows
    video = (
        rows.filter(pl.col("video") >= 200)
        .join(task.catalogue.videos, "video")
        .filter(pl.col("channel").is_in(["0", "UC0"]))["video"]
        .min()
    )
    other = with_counts_changed(task, rows.filter(video=video)["id"], tmp_path / "other")
    until, later_ones_moved = (rows["video"] <= video).to_numpy(), False
    for name in (
        name
        for name in usual(kind_named(kind))
        if set(FeatureSet(task, name).builder.needs) <= task.has
    ):
        ours, theirs = (FeatureSet(each, name).at(2, 2).columns for each in (task, other))
        assert list(ours) == list(theirs) != []
        for column, values in ours.items():
            assert np.array_equal(values[until], theirs[column][until], equal_nan=True), (
                name,
                column,
            )
            assert not topic(f"{name}.{column}").endswith(f"({name})"), (name, column)
            later_ones_moved |= not np.array_equal(values, theirs[column], equal_nan=True)
    assert later_ones_moved


@pytest.mark.parametrize("kind", ["views", "velocity"])
def test_the_channels_history_equals_a_naive_one(tasks, kind):
    rows = pl.read_csv(tasks[kind].folder / "videos.csv", try_parse_dates=True)
    if kind == "views":
        rows = rows.select(
            id="bvid", channel="mid", at="created", seen=pl.col("created") + 30 * DAY, views="play"
        )
    else:
        seen = pl.col("trending_date").dt.epoch("s") + DAY
        rows = rows.select(
            id="video_id",
            channel="channelId",
            at=pl.col("publishedAt").dt.epoch("s"),
            seen=seen,
            views="view_count",
        )
    listed = rows.sort("seen").rows()
    quarter, channel = (
        api.export(tasks[kind].folder, name).unique("video_id") for name in ("quarter", "channel")
    )
    found = {
        row[0]: row[1:]
        for row in quarter.select("video_id", "videos", "views")
        .join(channel.select("video_id", "last"), "video_id")
        .rows()
    }
    for video, own, published in rows.select("id", "channel", "at").unique().rows():
        known = {at: views for _, c, at, seen, views in listed if c == own and seen <= published}
        recent = [views for at, views in known.items() if at >= published - 90 * DAY]
        mean, last = (
            np.log1p(np.mean(recent)) if recent else None,
            np.log1p(known[max(known)]) if known else None,
        )
        np.testing.assert_allclose(
            *np.array([found[video], (len(recent), mean, last)], float), 1e-5
        )


def test_a_blend_uses_only_the_folds_before(tasks, tmp_path):
    task = tasks["views"]
    ids = task.ids(task.train.rows)
    changed = {
        "same": [],
        "first": ids.filter(task.folds == 0),
        "last": ids.filter(task.folds == 1),
    }
    guesses, blends = np.random.default_rng(0).normal(0, 0.5, (2, 500)), {}
    for name, videos in changed.items():
        each = with_counts_changed(task, videos, tmp_path / name)
        for number, noise in enumerate(guesses):
            counts = task.catalogue.rows.select(
                video_id="id", prediction=pl.col("target") * np.exp(noise + 2 * number)
            )
            counts.write_csv(file := tmp_path / "guess.csv")
            api.add(each.folder, f"guess{number}", oof=file, test=file)
        blends[name] = combine(each).predictions("oof").at(ids)
    assert np.array_equal(blends["same"], blends["last"])
    assert np.array_equal(blends["same"][task.folds == 0], blends["first"][task.folds == 0])
    assert not np.allclose(blends["same"][task.folds == 1], blends["first"][task.folds == 1])


@pytest.mark.parametrize(
    ("kind", "column", "leaks"),
    [
        ("views", "comments", True),
        ("velocity", "likes", True),
        ("dislikes", "dislikes", True),
        ("dislikes", "likes", False),
    ],
)
def test_check_catches_a_builder_that_peeks(tasks, tmp_path, kind, column, leaks):
    (tmp_path / "peeks.py").write_text(PEEKS.format(column))
    found = check_video_leaks(tasks[kind], ["channel", "trend", str(tmp_path / "peeks.py")])
    assert [finding.what[:21] for finding in found.findings] == ['peeks: "secret" moved'] * leaks
    assert ("30 days old" in found.summary) == (kind != "velocity")
