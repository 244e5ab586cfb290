"""The effects of the hour, the weekday, the length and the title, against planted ones."""

from datetime import datetime

import numpy as np
import polars as pl
import pytest

from primetime.kinds.dislikes import DislikesTask
from primetime.kinds.views import ViewsTask
from primetime.reports.sections.posting import advice
from primetime.reports.sections.posting_effects import HOUR, WEEKDAY, estimate

EVENING = "18:00 to 21:00"


def videos(seed, channels=80, size=1600, evening=0.0, days=1):
    """Return videos whose larger channels post in the evening, which itself adds `evening`."""
    random = np.random.default_rng(seed)
    channel = random.integers(channels, size=size)
    level = random.normal(0, 2, channels)[channel]
    hour = np.where((level > 0) & (random.random(size) < 0.6), 19, random.integers(24, size=size))
    hours = pl.Series(24 * random.integers(300, size=size) + hour)
    rows = pl.select(
        video=pl.int_range(size),
        channel=pl.Series(channel).cast(pl.String),
        clock=datetime(2025, 1, 1) + pl.duration(hours=hours),
        title=pl.lit(None, pl.String),
        length=pl.Series(random.uniform(30, 1800, size)),
        logs=pl.Series(level + evening * (hour // 3 == 6) + random.normal(0, 0.5, size)),
    )
    return pl.concat([rows] * days)


def effects(rows, choice):
    found = estimate(rows, [pl.col("video")], frozenset({"length"}))
    return next(each for each in found if each.choice == choice)


def test_a_planted_effect_is_found_at_its_size():
    found = effects(videos(0, evening=0.4), HOUR)
    best, others = (
        found.options.filter((pl.col("option") == EVENING) == is_it) for is_it in (1, 0)
    )
    assert found.clear
    assert best["effect"].item() - others["effect"].mean() == pytest.approx(0.4, abs=0.07)
    assert best["low"].item() > others["high"].max()


@pytest.mark.parametrize(("channels", "days"), [(80, 1), (1, 4)])
def test_neither_a_channel_s_habits_nor_repeated_counts_pass_for_effects(channels, days):
    found = [effects(videos(seed, channels, days=days), HOUR) for seed in range(40)]
    options = pl.concat(each.options for each in found)
    assert 0.9 < ((options["low"] < 0) & (options["high"] > 0)).mean() < 0.99
    assert sum(each.clear for each in found) <= 6


def test_what_does_not_vary_within_channels_has_no_effects():
    dated = videos(0).with_columns(pl.col("clock").dt.truncate("1d"))
    assert effects(dated, HOUR).options.is_empty()
    assert len(effects(dated, WEEKDAY).options) == 7
    alone = videos(0).with_columns(channel=pl.col("video").cast(pl.String))
    assert effects(alone, WEEKDAY).options.is_empty()


def test_videos_without_a_length_are_in_none_of_its_groups():
    rows = videos(0, 1).with_columns(pl.when(pl.col("video") >= 600).then("length"))
    assert effects(rows, "Length").options["videos"].sum() == 1000


def advised(rows, target=ViewsTask.target, within=True):
    found = estimate(rows, [pl.col("video")], frozenset({"length", "category"}), within)
    return advice(found, target, "UTC")


def with_categories(rows, music=0.0):
    name = (pl.col("video") % 3).replace_strict({0: "Music", 1: "News", 2: "Pets"})
    return rows.with_columns(category_name=name, logs=pl.col("logs") + music * (name == "Music"))


def test_the_advice_names_the_category_and_the_largest_effect():
    rows = with_categories(videos(0, evening=0.3), music=0.3)
    rows = rows.with_columns(pl.col("logs") - 0.8 * (pl.col("length") < 385))
    categories, posting = advised(rows)
    assert "more plays" in categories
    assert "Music (+" in categories
    assert "News" not in categories
    assert f'the hour of posting matters most: choose "{EVENING}" (UTC)' in posting

    categories, posting = advised(rows, DislikesTask.target)
    assert "fewer dislikes" in categories
    assert "Music" not in categories
    assert 'the length matters most: choose "under 6 minutes"' in posting


def test_noise_gets_no_advice():
    lines = [advised(with_categories(videos(seed))) for seed in range(40)]
    assert sum(not all(line.startswith("No ") for line in own) for own in lines) <= 5


def test_a_category_that_no_channel_leaves_is_compared_across_channels():
    name = pl.when(pl.col("channel").cast(pl.Int64) % 2 == 0).then(pl.lit("Music"))
    rows = videos(0).with_columns(category_name=name.otherwise(pl.lit("News")))
    rows = rows.with_columns(pl.col("logs") + 3 * (pl.col("category_name") == "Music"))
    assert "Music" not in " ".join(advised(rows))
    assert "Music (+" in advised(rows, within=False)[0]
