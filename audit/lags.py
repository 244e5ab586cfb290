"""Even out counts that lag and then catch up, which would pass for a burst of one day."""

import numpy as np
import polars as pl

from primetime.audit.windows import SIZES
from primetime.competition.log.history import changes
from primetime.competition.scoring.metrics import Array

_LONGEST = 3
# A lagging span has at most this share of its usual views.
_LAGGING = 0.8
# What comes back may be this many times more, or less, than what was missing.
_SLACK = 1.5


def without_lags(spans: pl.DataFrame, left: Array) -> tuple[pl.DataFrame, int]:
    """Return the spans with late views put back where they belong, and how many videos had any.

    `left` is each step's departure from the curve that is blind to likes. A lag is up to three
    spans well below those on both sides, and then one that makes up for about what they lack.
    """
    video, views = spans["video"].to_numpy(), spans["views"].to_numpy().astype(np.float64)
    likes = spans["likes"].cast(pl.Float64).to_numpy().copy()
    level, evened = np.zeros(len(spans)), np.zeros(len(spans), bool)
    level[~changes(video)] = left
    level = level.cumsum()
    for length in range(1, _LONGEST + 1):
        before = np.arange(len(spans) - length - 1)
        before = before[video[before] == video[before + length + 1]]
        # (lags, spans): the lagging spans, then the one that catches up.
        inside = before[:, None] + np.arange(1, length + 2)
        after = np.minimum(inside[:, -1] + 1, len(spans) - 1)
        # A video's last count has nothing after it, and is judged by the level before alone.
        after = np.where((video[after] == video[before]) & (after > inside[:, -1]), after, before)
        sides = level[np.c_[before, after]]
        usual = views[inside] * np.exp(sides.mean(axis=1, keepdims=True) - level[inside])
        gap = views[inside] - usual
        missing, back = -gap[:, :-1].sum(axis=1), gap[:, -1]
        lagged = (
            (level[inside[:, :-1]].max(axis=1) < sides.min(axis=1) + np.log(_LAGGING))
            & (level[inside[:, -1]] > sides.max(axis=1) + SIZES[0])
            & (back < _SLACK * missing)
            & (missing < _SLACK * back)
        )
        for rows, expected in zip(inside[lagged], usual[lagged], strict=True):
            if not evened[rows].any():
                evened[rows], shares = True, expected / expected.sum()
                views[rows], likes[rows] = views[rows].sum() * shares, likes[rows].sum() * shares
    even = spans.with_columns(pl.Series("views", views), pl.Series("likes", likes).fill_nan(None))
    return even, len(np.unique(video[evened]))
