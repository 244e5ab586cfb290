"""Made-up histories of views, for the audit."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

# A Monday.
START = datetime(2026, 3, 2, 6)


def history(name, views, likes=None, published=START, first=1.0):
    """From what each day gained. The first count is `first` days after publication."""
    return pl.DataFrame(
        {
            "video_id": name,
            "title": f"Song {name}",
            "published_at": published,
            "fetched_at": [published + timedelta(first + day) for day in range(len(views))],
            "views": np.cumsum(views).astype(int),
            "likes": pl.Series(
                np.cumsum(likes).astype(int) if likes is not None else [None] * len(views),
                dtype=pl.Int64,
            ),
        }
    )


def organic(random, days=14):
    """Daily views and likes on power laws, with some noise in common and some of their own."""
    day, mood = np.arange(1, days + 1), random.normal(0, 0.04, days).cumsum()
    views = 10 ** random.uniform(4.8, 6.2) * day ** random.normal(-0.8, 0.05) * np.exp(mood)
    per_like = random.uniform(15, 40) * day**0.4
    return views * np.exp(random.normal(0, 0.02, days)), views / per_like


def crowd(videos=80, seed=0):
    random = np.random.default_rng(seed)
    return pl.concat(
        history(f"v{n}", *organic(random), START + timedelta(n % 9), 0.6 + n % 5 / 10)
        for n in range(videos)
    )


def with_burst(name, first, days, size, likes=False):
    """One video, and the views that were added to it."""
    views, liked = organic(np.random.default_rng(99))
    lift = size * ((np.arange(14) >= first) & (np.arange(14) < first + days))
    return history(name, views * (1 + lift), liked * (1 + lift * likes)), (views * lift).sum()


def recounted(rows, day, times, days=1000, columns=("views",), whole=False):
    """Return the histories with what they gained multiplied, for `days` from `day` after START.

    A span that is partly inside gets its share. With `whole`, a span counts by its end alone.
    """
    end = (pl.col("fetched_at") - START).dt.total_seconds() / 86400
    start = end.shift().fill_null((pl.col("published_at") - START).dt.total_seconds() / 86400)
    inside = (end.clip(day, day + days) - start.clip(day, day + days)) / (end - start)
    share = end.is_between(day, day + days, "right") if whole else inside
    gained = (pl.col(name).diff().fill_null(pl.col(name)) for name in columns)
    return rows.with_columns(
        (each * (1 + (times - 1) * share)).cum_sum().over("video_id").cast(pl.Int64)
        for each in gained
    )
