"""Estimate how a video's category, time, length and title go with its count, and how surely.

One least-squares fit on the log count holds them all, so each effect is net of the others. Videos
are compared within their channel, so a large channel's habits are not taken for good choices.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from scipy.special import fdtri, stdtrit

from primetime.competition.videos.task import VideoTask
from primetime.features.base import Array

WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
CATEGORY, HOUR, WEEKDAY = "Category", "Hour of posting", "Day of the week"
_HOURS_A_GROUP, _SIZE_GROUPS, _CATEGORIES = 3, 5, 15
# The chance that noise alone makes any of the choices look clear.
_FALSE_ALARMS = 0.05
# An interval needs this many independent channels, or videos where the channels are too few.
_FEWEST_UNITS = 10
_FEWEST_CHANNELS = 50
# Each row's option, as a place in a list of names.
_Options = tuple[pl.Series, list[str]]


@dataclass(frozen=True)
class Effects:
    """The effects of one choice, such as the hour.

    `options` has each `option`, its number of `videos`, and its `effect` on the log count against
    the average video, with a 95% interval from `low` to `high`. It is empty if too few videos
    differ in this choice. `clear` says that the options differ by more than chance would give.
    """

    choice: str
    options: pl.DataFrame
    clear: bool

    def standing_out(self, above: bool) -> list[dict[str, Any]]:
        """Return the options that are clearly above the average, or below, the farthest first."""
        if not self.clear:
            return []
        apart = self.options.filter(pl.col("low") > 0 if above else pl.col("high") < 0)
        return apart.sort("effect", descending=above).to_dicts()


@dataclass(frozen=True)
class _Fit:
    """A fit's coefficients and their covariance. `known` projects onto what the data determines."""

    weights: Array
    covariance: Array
    known: Array
    freedom: int


def posting_effects(task: VideoTask, within: bool = True) -> list[Effects]:
    """Return the effects of each choice that the data has, from the videos before the test set."""
    sample = task.learnable(task.test.period)
    rows = task.history(sample).rows.with_columns(logs=np.log1p(task.counts(sample.rows)))
    held = [pl.col("published").rank() ** power for power in (1, 2, 3)]
    if not task.target.settled:
        held += [pl.col("hours").log1p(), pl.col("hours").log1p() ** 2]
    if task.target.beside_counts:
        held.append(pl.col("views").log1p())
    return estimate(rows, held, task.has, within)


def estimate(
    rows: pl.DataFrame, held: list[pl.Expr], has: frozenset[str], within: bool = True
) -> list[Effects]:
    """Return each choice's effects on the column `logs`, with the `held` numbers kept equal.

    Without `within`, videos are compared with those of other channels too.
    """
    choices = _choices(rows, has)
    flags = [
        places.to_numpy()[:, None] == np.arange(len(names)) for places, names in choices.values()
    ]
    numbers = rows.select(each.cast(pl.Float64).alias(str(at)) for at, each in enumerate(held))
    scaled = numbers.select(
        ((pl.all() - pl.all().mean()) / pl.all().std()).fill_nan(0).fill_null(0)
    )
    channel, video = (_codes(rows[name]) for name in ("channel", "video"))
    peers = channel if within else np.zeros_like(channel)
    matrix = _within(peers, np.hstack([*flags, scaled.to_numpy()]))
    compared = np.bincount(channel, rows["video"].is_first_distinct().to_numpy()) > 1
    unit = channel if compared.sum() >= _FEWEST_CHANNELS else video
    fit = _fit(matrix, _within(peers, rows.select("logs").to_numpy())[:, 0], unit)

    found, start = [], 0
    for (name, (_, names)), own in zip(choices.items(), flags, strict=True):
        places = start + np.arange(own.shape[1])
        start += own.shape[1]
        telling = own & (matrix[:, places] != 0)
        options = pl.DataFrame(
            {
                "option": names,
                "place": places,
                "videos": [len(np.unique(video[mask])) for mask in telling.T],
                "units": [len(np.unique(unit[mask])) for mask in telling.T],
            }
        )
        common = options.filter(pl.col("units") >= _FEWEST_UNITS)
        found.append(_contrasts(name, common, fit, _FALSE_ALARMS / len(choices)))
    return found


def _choices(rows: pl.DataFrame, has: frozenset[str]) -> dict[str, _Options]:
    """Return the options of each choice that these rows show."""
    clock, title = rows["clock"].dt, rows["title"].fill_null("")
    hours = [f"{h:02}:00 to {h + _HOURS_A_GROUP:02}:00" for h in range(0, 24, _HOURS_A_GROUP)]
    choices = {
        HOUR: (clock.hour() // _HOURS_A_GROUP, hours),
        WEEKDAY: (clock.weekday() - 1, list(WEEKDAYS)),
    }
    if "category" in has:
        choices = {CATEGORY: _commonest(rows), **choices}
    if "length" in has:
        choices["Length"] = _by_size(rows["length"] / 60, "minutes")
    if "title" in has:
        asks, exclaims = (title.str.contains(marks) for marks in ("[?\uff1f]", "[!\uff01]"))
        choices["Length of the title"] = _by_size(title.str.len_chars(), "characters")
        choices["Punctuation of the title"] = (
            asks.cast(pl.Int8) + 2 * exclaims.cast(pl.Int8),
            ["neither ? nor !", "?", "!", "? and !"],
        )
    return choices


def _commonest(rows: pl.DataFrame) -> _Options:
    """Make an option of each of the categories that have the most videos."""
    videos = rows.unique("video")["category_name"].drop_nulls().value_counts()
    names = videos.sort(-pl.col("count").cast(pl.Int64), "category_name")[:_CATEGORIES, 0]
    places = rows["category_name"].replace_strict(names, range(len(names)), default=-1)
    return places.cast(pl.Int64), names.to_list()


def _by_size(values: pl.Series, unit: str) -> _Options:
    """Put values into groups of about equal size, between whole numbers."""
    shares = np.arange(1, _SIZE_GROUPS) / _SIZE_GROUPS
    ends = sorted({max(round(values.quantile(share) or 0), 1) for share in shares})
    names = [
        f"under {ends[0]} {unit}",
        *(f"{low} to {high} {unit}" for low, high in pairwise(ends)),
        f"{ends[-1]} {unit} or more",
    ]
    return sum((values >= end for end in ends), pl.zeros(len(values), pl.Int8, eager=True)), names


def _codes(values: pl.Series) -> Array:
    """Number the distinct values from 0. Missing ones share a number."""
    return np.unique(values.rank("dense").fill_null(0).to_numpy(), return_inverse=True)[1]


def _sums(groups: Array, matrix: Array) -> Array:
    return np.column_stack([np.bincount(groups, column) for column in matrix.T])


def _within(groups: Array, matrix: Array) -> Array:
    """Subtract its group's mean from each row."""
    return np.asarray(matrix - (_sums(groups, matrix) / np.bincount(groups)[:, None])[groups])


def _fit(matrix: Array, logs: Array, unit: Array) -> _Fit:
    """Fit by least squares, with a covariance that lets the errors of one unit go together."""
    square = matrix.T @ matrix
    inverse = np.linalg.pinv(square, 1e-10, hermitian=True)
    weights = inverse @ matrix.T @ logs
    pulls = _sums(unit, matrix * (logs - matrix @ weights)[:, None]) @ inverse
    known, units = inverse @ square, int(pulls.any(axis=1).sum())
    # The residuals are too small by the share of the rows that the coefficients used up.
    rows = matrix.any(axis=1).sum()
    correction = units / max(units - 1, 1) * rows / max(rows - known.trace(), 1)
    return _Fit(weights, correction * pulls.T @ pulls, known, max(units - 1, 1))


def _contrasts(choice: str, options: pl.DataFrame, fit: _Fit, level: float) -> Effects:
    """Compare each option with the average of all of them, weighted by their videos."""
    picks, videos = np.eye(len(fit.weights))[options["place"]], options["videos"].to_numpy()
    contrasts = picks - videos @ picks / max(videos.sum(), 1)
    if len(options) < 2 or not np.allclose(contrasts @ fit.known, contrasts, atol=1e-4):
        return Effects(choice, pl.DataFrame(), False)
    effects, covariance = contrasts @ fit.weights, contrasts @ fit.covariance @ contrasts.T
    margin = stdtrit(fit.freedom, 0.975) * np.sqrt(covariance.diagonal())
    # The effects average to 0, so the last one adds nothing to Wald's test of them all.
    wald = effects[:-1] @ np.linalg.pinv(covariance[:-1, :-1]) @ effects[:-1]
    clear = wald / (len(options) - 1) > fdtri(len(options) - 1, fit.freedom, 1 - level)
    table = options.select(
        "option", "videos", effect=effects, low=effects - margin, high=effects + margin
    )
    return Effects(choice, table, bool(clear))
