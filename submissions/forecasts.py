"""Forecasts of counts with 80% intervals, from the errors that a run made out of fold."""

import numpy as np
import polars as pl

from primetime.competition.folds import OOF
from primetime.competition.videos.tables import PREDICTION
from primetime.competition.videos.task import VideoTask
from primetime.competition.videos.view import Videos
from primetime.features.base import Array
from primetime.models.training.runs import Run

_QUANTILES, _FEWEST = (0.1, 0.9), 100


def forecasts(
    task: VideoTask, run: Run, data: Videos, ids: pl.Series, values: Array
) -> pl.DataFrame:
    """Return the submission's columns, then `low`, `high`, `title`, `channel` and `population`.

    Channels without a history have wider errors, so they get an interval of their own.
    """
    train = task.ids(task.train.rows)
    held_out = task.table(train, run.predictions(OOF).at(train))[PREDICTION].to_numpy()
    errors = np.log1p(task.counts(task.train.rows)) - np.log1p(held_out)
    known = _has_history(task.history(task.train))
    groups = [errors[known == flag] for flag in (False, True)]
    bounds = np.array([np.quantile(g if len(g) >= _FEWEST else errors, _QUANTILES) for g in groups])
    # The interval holds the forecast, even of a run that was always too high.
    bounds = np.stack([bounds[:, 0].clip(max=0), bounds[:, 1].clip(min=0)], axis=1)
    table = task.table(ids, values)
    logs = np.log1p(table[PREDICTION].to_numpy())[:, None] + bounds[_has_history(data).astype(int)]
    low, high = np.expm1(logs).clip(0).T
    return table.with_columns(
        low=np.floor(low).astype(np.int64),
        high=np.ceil(high).astype(np.int64),
        title=data.rows["title"],
        channel=data.rows["channel_name"].fill_null(data.rows["channel"]),
        population=pl.lit(task.population),
    )


def _has_history(data: Videos) -> Array:
    blocks = (b.rows["video"].is_in(b.earlier["video"].implode()) for b in data.blocks())
    return np.concatenate([known.to_numpy() for known in blocks])
