"""What led to each title on a user's list, in words that can be shown to that user.

A model scores a hundred titles a user, too many for SHAP values. So each user's scores are fitted
by a line in what is known of those titles, and the reason is the term that lifts a title clearly.
"""

from collections.abc import Iterator
from typing import cast

import numpy as np
import polars as pl

from primetime.competition.log.history import History
from primetime.competition.predictions import TitleScores
from primetime.competition.scoring.ranking import best_first
from primetime.competition.tasks.titles import TitlesTask
from primetime.features.base import Array
from primetime.features.candidates.viewing import TASTE, own_titles
from primetime.features.engine.store import FeatureSet
from primetime.models.training.effects import usual_rows
from primetime.models.training.runs import Run
from primetime.reports.explain.facts import counted, figure, first_of, sentence

# A term is a reason if it raises a title's score by about a tenth.
_CLEAR = 0.1
# A title is rising with this many viewers this week, and this many times last week's.
_FEWEST, _RISE = 5, 1.5
# In a list of hits, more than this share of the scores are another user's too.
_ALIKE = 0.9
_USERS_AT_ONCE = 2000


def listed_titles(
    task: TitlesTask, data: History, ids: pl.Series, predicted: TitleScores, is_personal: bool
) -> pl.DataFrame:
    """Return the `row`, `rank`, `title`, `name`, `score` and `reason` of each listed title.

    No other title leads to one unless the run `is_personal`.
    """
    predicted, weeks = predicted.of(ids), _weeks(data)
    links = _links(task, data).filter(is_personal)
    item_of = predicted.titles.replace_strict(
        data.labels("item")[1:], np.arange(1, len(weeks)), default=0, return_dtype=pl.Int32
    ).to_numpy()
    names, parts = task.names(data.labels("item")), []
    for start, block in _parts(data):
        own_rows = slice(start, start + len(block.users))
        codes, scores = predicted.codes[own_rows], predicted.values[own_rows]
        row = np.repeat(np.arange(len(codes), dtype=np.int32), codes.shape[1])
        cells = pl.DataFrame({"row": row, "item": item_of.take(codes.ravel())})
        cells = _evidence(block, cells, links).hstack(weeks[cells["item"]])
        lifts = _lifts(cells, scores, codes > 0)
        order = best_first(np.where(codes > 0, scores, -np.inf), task.spec.listed)
        user, rank = np.nonzero(np.take_along_axis(codes, order, 1))
        at = user * codes.shape[1] + order[user, rank]
        table = {
            "row": user + start,
            "rank": rank + 1,
            "title": predicted.titles.gather(codes.ravel()[at]),
            "score": scores.ravel()[at],
            "reason": _words(cells[at], lifts[at], names),
        }
        parts.append(pl.DataFrame(table))
    found = pl.concat(parts)
    return found.insert_column(3, task.names(found["title"]))


def has_personal_scores(task: TitlesTask, run: Run) -> bool:
    """Return whether a title's score differs between users, as a list of hits' does not."""
    stored = cast(TitleScores, run.predictions(usual_rows(task).output(task)))
    cells = stored.of(stored.ids[:_USERS_AT_ONCE]).cells().filter(pl.len().over("title") > 1)
    return bool(cells.select("title", "score").is_duplicated().sum() <= _ALIKE * len(cells))


def _parts(data: History) -> Iterator[tuple[int, History]]:
    """Yield a few users at a time, with the place of the first."""
    for start in range(0, len(data.users), _USERS_AT_ONCE):
        yield start, data.of_rows(slice(start, start + _USERS_AT_ONCE))


def _weeks(data: History) -> pl.DataFrame:
    """Return each title's viewers `this_week`, `last_week` and `ever`, by its code in the log."""
    everyone, titles = data.everyone(), len(data.labels("item"))
    counts = {name: np.zeros(titles, np.int64) for name in ("this_week", "last_week", "earlier")}
    for block in everyone.blocks():
        ago = block.weeks - 1 - block.column("slot") // block.slots
        events = pl.DataFrame({name: block.column(name) for name in ("row", "item")})
        for name, inside in zip(counts, (ago == 0, ago == 1, ago > 0), strict=True):
            items = events.filter(inside, pl.col("item") > 0).unique()["item"]
            counts[name] += np.bincount(items, minlength=titles)
    return pl.DataFrame(counts)


def _links(task: TitlesTask, data: History) -> pl.DataFrame:
    """Return the `chance` that a `source` leads to an `item`, by which candidates were found."""
    state = FeatureSet(task, "candidates").state_at(data)
    title_of = data.places("item", state["titles"]["item"])
    codes = np.zeros(len(state["titles"]), np.int32)
    codes[title_of[title_of >= 0]] = np.flatnonzero(title_of >= 0)
    title, other, chance = state["coviewing"].select("title", "other", "chance")
    links = pl.DataFrame({"source": codes[title], "item": codes[other], "chance": chance})
    return links.filter(
        pl.col("source") > 0, pl.col("item") > 0, pl.col("source") != pl.col("item")
    )


def _evidence(data: History, cells: pl.DataFrame, links: pl.DataFrame) -> pl.DataFrame:
    """Add the user's days with each title, and the `source` of theirs that leads to it most."""
    own = own_titles(data, (30,))
    liked = own.filter(pl.col("own_rank") < TASTE).select(
        "row", source="item", weight=pl.col("own_30d") / pl.col("own_30d").sum().over("row")
    )
    pull = pl.col("weight") * pl.col("chance")
    leads = (
        liked.lazy()
        .join(links.lazy(), "source")
        .join(cells.lazy(), ["row", "item"], "semi")
        .group_by("row", "item")
        .agg(pull=pull.sum(), source=pl.col("source").sort_by(pull, "source").last())
        .collect()
    )
    for table in (own.select("row", "item", "own_days", "own_30d"), leads):
        cells = cells.join(table, ["row", "item"], "left", maintain_order="left")
    return cells


def _lifts(cells: pl.DataFrame, scores: Array, exists: Array) -> pl.DataFrame:
    """Return how far each term lifts a title above its user's other candidates, in log scores."""
    now, before = pl.col("this_week"), pl.col("last_week")
    pull = pl.col("pull").fill_null(0) / (now + before / 2 + 1)
    terms = cells.select(
        seen=pl.col("own_days").is_not_null(),
        often=pl.col("own_30d").fill_null(0).log1p(),
        # Against the title's own popularity, since every title leads to a hit.
        led=(pull / pull.mean().over("row")).fill_nan(0).log1p(),
        new=pl.col("earlier") == 0,
        rising=((now + 2) / (before + 2)).log(),
        popular=now.log1p(),
        known=pl.col("earlier").log1p(),
    ).cast(pl.Float64)
    weight = (exists / exists.sum(axis=1, keepdims=True).clip(1))[:, :, None]

    def centred(values: Array) -> Array:
        return np.asarray((values - (values * weight).sum(1, keepdims=True)) * exists[:, :, None])

    inputs = centred(terms.to_numpy().reshape(*scores.shape, -1))
    floor = scores.max(axis=1, keepdims=True).clip(1e-9) / 1000
    logs, across = centred(np.log(np.maximum(scores, floor))[:, :, None]), inputs.swapaxes(1, 2)
    slopes = np.linalg.solve(across @ inputs + 0.1 * np.eye(terms.width), across @ logs)
    lifts = pl.DataFrame(
        (inputs * slopes.swapaxes(1, 2)).reshape(len(terms), -1), terms.columns, orient="row"
    )
    return lifts.with_columns(
        own=pl.col("seen") + pl.col("often"), above=inputs[:, :, 2].ravel() > 0
    )


def _words(cells: pl.DataFrame, lifts: pl.DataFrame, names: pl.Series) -> pl.Series:
    """Return the most personal reason that is true of each title and that lifts it."""
    now, before, days = cells["this_week"], cells["last_week"], cells["own_days"]
    is_own, viewers = lifts["own"] > _CLEAR, counted(now, "viewer")
    is_new = cells["earlier"] == 0
    is_rising = (now >= _FEWEST) & (now >= _RISE * before)
    is_led = lifts["above"] & (lifts["led"] > _CLEAR)
    return first_of(
        sentence("you watch it often: on ", figure(days), " days so far", only=is_own & (days > 2)),
        sentence("you watched it before", only=is_own & (days > 0)),
        sentence("you watched ", pl.lit(names.gather(cells["source"])), only=is_led),
        sentence("new: nobody has watched it yet", only=is_new & (now == 0)),
        sentence("new this week: ", viewers, only=is_new),
        sentence("rising this week: ", viewers, ", up from ", figure(before), only=is_rising),
        sentence("popular: ", viewers, " this week", only=now >= _FEWEST),
        sentence("watched by ", counted(cells["earlier"], "viewer"), " before this week"),
    )
