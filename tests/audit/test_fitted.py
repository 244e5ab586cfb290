import json
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from histories import START, crowd, history, organic, with_burst
from polars.testing import assert_frame_equal
from scipy import stats

from primetime import api
from primetime.audit import windows
from primetime.audit.bursts import learn_rates
from primetime.audit.curves import Residuals
from primetime.audit.reference import folds_of
from support import primetime

BURSTS = {
    "three days": (5, 3, 1.0),
    "one day": (8, 1, 1.0),
    "six days": (4, 6, 0.7),
    "tenfold": (6, 2, 9.0),
    "with likes": (5, 3, 1.0, True),
    "not over yet": (11, 3, 2.0),
    "fiftyfold": (7, 3, 49.0),
}


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reference")
    crowd().write_csv(folder / "crowd.csv")
    api.audit(folder / "crowd.csv", save_reference=folder / "curves.json")
    return folder / "curves.json"


@pytest.fixture
def audited(tmp_path):
    def audit(*histories, **options):
        pl.concat(histories).write_csv(tmp_path / "snapshots.csv")
        return api.audit(tmp_path / "snapshots.csv", **options)

    return audit


def test_bursts_are_found_and_measured_and_nothing_else_is(audited):
    planted = {name: with_burst(name, *burst) for name, burst in BURSTS.items()}
    videos = audited(crowd(), *(rows for rows, _ in planted.values())).videos
    assert set(videos.filter("flagged")["video_id"]) == set(videos["video_id"][:7]) == set(BURSTS)
    for row in videos.head(7).to_dicts():
        added = planted[row["video_id"]][1]
        assert row["non_organic"] == pytest.approx(added, rel=0.15), row
        assert row["low"] < row["non_organic"] < row["high"] <= row["views"]
    assert videos["non_organic"][7:].sum() == 0


@pytest.mark.parametrize("preset", [None, "article"])
def test_the_excess_is_exactly_the_days_above_the_band(audited, preset):
    planted = (with_burst(name, *burst)[0] for name, burst in BURSTS.items())
    found = audited(crowd(), *planted, preset=preset)
    flagged = found.verdicts.filter("flagged")
    days = found.spans.join(flagged, "video", "semi").drop_nulls("high")
    above = (days["views"] - days["expected"]) * (days["views"] > days["high"])
    assert len(flagged) >= 5
    assert days["non_organic"].to_list() == pytest.approx(above.to_list())
    assert days["non_organic"].sum() == pytest.approx(flagged["non_organic"].sum())


def test_a_video_that_is_not_flagged_has_no_upper_bound(audited, reference):
    videos = audited(crowd(5, 1), reference=reference).videos
    assert videos.select("non_organic", "low", "high").unique().rows() == [(0, 0, None)]


@pytest.mark.parametrize(
    "added", [[1, 1, 1, 1, 1], [3, 1.6, 0.7, 0.4], [0.2, 0.3, 0.5, 0.8, 1.2]], ids=str
)
def test_a_steady_a_fading_and_a_growing_purchase_are_measured(audited, reference, added):
    views, likes = organic(np.random.default_rng(5))
    bought = np.zeros(14)
    bought[4 : 4 + len(added)] = np.array(added) * views[4] / 2
    found = audited(history("a", views + bought, likes), reference=reference)
    assert found.videos["non_organic"][0] == pytest.approx(bought.sum(), rel=0.2)
    by_day = found.spans["non_organic"].fill_null(0).to_numpy()
    assert by_day == pytest.approx(bought, abs=0.2 * bought.max())


def test_two_bursts_in_one_video_are_both_counted(audited, reference):
    views, likes = organic(np.random.default_rng(5), 20)
    lift = np.isin(np.arange(20), [4, 5, 12, 13, 14])
    found = audited(history("a", views * (1 + lift), likes), reference=reference)
    assert found.videos["non_organic"][0] == pytest.approx((views * lift).sum(), rel=0.15)


@pytest.mark.parametrize("days", [20, 25])
def test_a_long_campaign_is_found_whether_or_not_it_is_over(audited, reference, days):
    views, likes = organic(np.random.default_rng(5), 30)
    lift = 3 * (np.arange(30) >= 5) * (np.arange(30) < 5 + days)
    found = audited(history("a", views * (1 + lift), likes), reference=reference)
    assert found.videos["non_organic"][0] == pytest.approx((views * lift).sum(), rel=0.15)


def test_long_gaps_stay_in_the_tables(audited, reference):
    rows = history("a", *organic(np.random.default_rng(5), 500))[::90]
    found = audited(rows, reference=reference)
    assert found.by_week()["views"].sum() == pytest.approx(rows["views"][-1], abs=40)


def test_a_file_that_is_no_reference(audited, tmp_path):
    (tmp_path / "other.json").write_text('{"items": []}')
    for name in ("other.json", "absent.json"):
        with pytest.raises(api.PrimetimeError, match="Name a file that --save-reference wrote"):
            audited(crowd(1), reference=tmp_path / name)


def test_a_folder_is_read_as_by_other_commands(tmp_path):
    crowd().write_csv(tmp_path / "charts.csv")
    assert api.audit(tmp_path, reference=tmp_path).videos["score"].count() == 80


def test_a_video_without_likes_is_judged_by_its_views(audited):
    rows, added = with_burst("a", 5, 3, 1.0)
    hidden = pl.concat([crowd(), rows]).with_columns(likes=None)
    first = audited(hidden).videos.row(0, named=True)
    assert (first["video_id"], first["flagged"]) == ("a", True)
    assert first["non_organic"] == pytest.approx(added, rel=0.15)


def test_a_video_has_no_say_in_its_own_reference(audited, tmp_path):
    saved = []
    for size in (0.0, 5.0):
        audited(crowd(), with_burst("a", 5, 3, size)[0], save_reference=tmp_path / "r.json")
        saved.append(json.loads((tmp_path / "r.json").read_text()))
    (own,) = folds_of(pl.Series(["a"]))
    for part in ("curves", "momentum", "rates", "shapes"):
        same = [saved[0][part][fold] == saved[1][part][fold] for fold in range(5)]
        assert same == [fold == own for fold in range(5)]


def test_a_saved_reference_judges_as_its_snapshots_do(audited, reference):
    rows = with_burst("a", 5, 3, 1.0)[0]
    saved, fitted = (
        audited(rows, reference=r) for r in (reference, reference.parent / "crowd.csv")
    )
    assert_frame_equal(saved.videos, fitted.videos)
    assert saved.videos["flagged"].to_list() == [True]


def test_too_few_videos_are_refused(audited):
    with pytest.raises(api.PrimetimeError, match=r"need 40 videos.*there are 39.*--reference"):
        audited(crowd(39))


def test_gaps_repeats_removals_and_uneven_hours_are_ordinary(audited, reference):
    random = np.random.default_rng(3)
    rows = history("a", *organic(random, 20))
    hours = np.arange(1, 21) + random.uniform(-0.2, 0.2, 20)
    uneven = rows.with_columns(
        *(
            pl.Series(c, np.interp(hours, range(21), [0, *rows[c]]).astype(int))
            for c in ("views", "likes")
        ),
        fetched_at=pl.Series([START + timedelta(at) for at in hours]),
    )
    late = pl.int_range(20) > 9
    cases = {
        "clean": rows,
        "twice": pl.concat([rows, rows.with_columns(pl.col("fetched_at") + timedelta(seconds=2))]),
        "gaps": rows[[0, 1, 2, 5, 6, 7, 8, 12, 13, 14, 19]],
        "uneven": uneven,
        "removed": rows.with_columns(pl.col("views") - late * (pl.col("views").max() // 5)),
        "back later": rows.with_columns(
            pl.col("views") - pl.int_range(20).is_between(6, 12) * (pl.col("views").max() // 2)
        ),
        "back soon": rows.with_columns(
            pl.col("views") - pl.int_range(20).is_between(9, 10) * (pl.col("views").max() // 20)
        ),
        "a dip": rows.with_columns(pl.col("views") // (1 + (pl.int_range(20) == 9))),
        "stale": rows.with_columns(
            pl.when(pl.int_range(20) != 9).then(pl.col("views", "likes")).forward_fill()
        ),
    }
    named = (case.with_columns(video_id=pl.lit(name)).reverse() for name, case in cases.items())
    videos = audited(*named, reference=reference).videos
    assert videos["score"].count() == len(cases)
    assert videos.filter("flagged")["video_id"].to_list() == []


def test_what_is_not_assessed_is_listed_with_its_reason(audited, reference):
    short, small = history("short", [9000, 5000, 3000, 2000]), history("small", [50] * 9)
    found = audited(short, small, reference=reference, out=reference.with_name("none.csv"))
    assert found.videos.select("video_id", "views", "non_organic", "flagged", "reason").rows() == [
        ("short", 19000, None, False, "too little history: under 5 daily counts that rise"),
        ("small", 450, None, False, "too few views: under 100 a day"),
    ]


def test_days_and_weeks_add_up_and_weeks_begin_on_friday(audited, reference):
    found = audited(with_burst("a", 5, 3, 1.0)[0], reference=reference)
    days, weeks = found.by_day(), found.by_week()
    assert weeks["friday"].to_list() == [date(2026, 2, 27), date(2026, 3, 6), date(2026, 3, 13)]
    assert weeks["views"][0] == pytest.approx(days["views"][:4].sum(), abs=3)
    assert [day.day for day in days.filter(pl.col("non_organic") > 0)["date"]] == [7, 8, 9, 10]
    for name in ("views", "non_organic"):
        assert days[name].sum() == pytest.approx(found.videos[name][0], abs=10)
        assert weeks[name].sum() == pytest.approx(found.videos[name][0], abs=10)


def residuals(video, left, spread, daily, momentum=(0, 0)):
    arrays = (np.array(each, np.float32) for each in (left, spread, daily, daily, momentum))
    return Residuals(video, *arrays)


@pytest.mark.parametrize(
    ("kind", "shape", "first", "end", "size"),
    [
        (0, 0, 4, 5, 0),
        (1, 0, 5, 9, 7),
        (0, 0, 7, 10, 5),
        (0, 1, 4, 7, 3),
        (1, 2, 6, 8, 4),
        (0, 3, 5, 10, 0),
        (1, 3, 0, 3, 2),
    ],
)
def test_odds_equal_a_naive_sum_over_roughness(kind, shape, first, end, size):
    random = np.random.default_rng(0)
    left, spread = random.normal(0, 0.3, (2, 10)), random.uniform(0.05, 0.2, (2, 10))
    video, daily = np.repeat([0, 1], [4, 6]), random.uniform(900, 1100, 10)
    momentum, own = (0.1, 0.4), video == video[first]
    found = windows.Windows.of(residuals(video, left, spread, daily, momentum))

    def likelihood(steps):
        before, usual = np.r_[0, steps[:-1]], spread[kind, own]
        scale = usual * np.sqrt(0.85 + 0.15 * (before / np.roll(usual, 1)).clip(-4, 4) ** 2)
        return sum(
            stats.norm.pdf(rough, 0, 0.85)
            * stats.t.pdf(steps, 3, momentum[kind] * before, scale * np.exp(rough)).prod()
            for rough in (-1.1, -0.3, 0.5, 1.3)
        )

    added, pace = np.zeros(10), windows.SHAPES[shape]
    share = 1 - np.exp(-windows.SIZES[size] / (pace or 1))
    added[first:end] = share * (
        daily[first] * pace ** np.arange(end - first) if pace else daily[first:end]
    )
    lift = np.log(daily / (daily - added))
    stretch = np.exp(lift[first + 1 :].sum()) if pace else 1
    without = left[kind, own] - np.diff(lift[own], prepend=0)
    (at,) = np.flatnonzero((found.shape == shape) & (found.first == first) & (found.end == end))
    odds = stretch * likelihood(without) / likelihood(left[kind, own])
    assert found.odds[kind, size, at] == pytest.approx(odds, rel=1e-3)
    assert found.added[size, at] == pytest.approx(added.sum(), rel=1e-3)
    assert (video[found.first] == video[found.end - 1]).all(), "a burst stays in its video"


def test_rates_are_learned_from_the_bursts_at_hand():
    random = np.random.default_rng(0)
    left = random.normal(0, 0.05, (200, 10))
    left[:60, 2] += windows.SIZES[8]
    left[:60, 7] -= windows.SIZES[8]
    both, daily = np.stack([left.ravel(), np.zeros(2000)]), np.exp(left.cumsum(1) - np.arange(10))
    steps = residuals(np.arange(2000) // 10, both, np.full((2, 2000), 0.05), daily.ravel())
    rates = learn_rates([windows.Windows.of(steps)])
    assert np.unravel_index(rates.argmax(), rates.shape) == (0, 0, 4, 8)


@pytest.mark.slow
def test_the_command_writes_its_files_and_advises_its_own_flags(tmp_path, reference):
    rows = with_burst("=cmd|x", 5, 3, 1.0)[0].rename({"views": "Hits"}).head(9)
    rows.write_csv(file := tmp_path / "in.csv", separator=";", datetime_format="%d/%m/%Y %H:%M")
    with file.open("a") as end:
        end.write("b;x;never;02/03/2026 06:00;5;1\n")
    command = ["audit", file, "--out", tmp_path / "out.csv", "--reference", reference]
    for advice, flags in [
        ("--columns views=NAME", ["--columns", "views=Hits"]),
        ("--day-first or --month-first", ["--day-first"]),
        ("--drop-bad-rows", ["--drop-bad-rows"]),
    ]:
        assert advice in primetime(*command, ok=False).stderr
        command += flags
    said = primetime(*command, "--weekly", tmp_path / "weeks.csv").stdout
    assert "advertising or a viral moment" in said
    header, row = (tmp_path / "out.csv").read_text().splitlines()
    assert header == "video_id,views,non_organic,low,high,score,flagged,reason,verdict"
    assert row.startswith("'=cmd|x,")
    assert {path.name for path in tmp_path.iterdir()} == {
        "in.csv",
        "out.csv",
        "out.html",
        "weeks.csv",
    }


def test_no_input_and_no_stranger_s_page_is_written_over(audited, tmp_path):
    (tmp_path / "mine.html").write_text("mine")
    for out, cause in [("snapshots.csv", "is an input"), ("mine.csv", "not a report of")]:
        with pytest.raises(api.PrimetimeError, match=cause):
            audited(crowd(), out=tmp_path / out)
    assert (tmp_path / "mine.html").read_text() == "mine"
