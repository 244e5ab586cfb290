"""The titles that each user might watch next, and what speaks for each."""

from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from primetime.competition.log.history import changes
from primetime.competition.scoring.objectives import CANDIDATE
from primetime.features.base import NOT_A_FEATURE, Array, Builder, Features, History, State
from primetime.features.deepwalk import DeepWalk
from primetime.features.graph import coviewing
from primetime.features.rates import ratio, tallied, user_counts, user_sums

TITLE = f"title{NOT_A_FEATURE}"
# Half-lives in days: of a title's popularity, and of a user's own interest in it.
_POPULARITY, _INTEREST = (2, 7, 28), (7, 30, 120)
# A user's strongest titles stand for their taste. Only the most popular titles get vectors.
_TASTE, _EMBEDDED = 50, 2000
# How many of a hundred candidates each source gives. Own titles get more the more people repeat.
_POPULAR, _COVIEWED, _NEAR, _RISING = 30, 20, 5, 5


class _Own(NamedTuple):
    """One entry for each user and title that they watched, sorted by both."""

    row: Array
    item: Array
    columns: dict[str, Array]


class _QuickWalk(DeepWalk):
    walks_per_title, walk_length = 8, 12


class Candidates(Builder):
    """A builder of each user's candidates, with features of shape (users, candidates).

    They come from the user's own titles, what is popular or rising, what is watched together with
    their titles, and DeepWalk's neighbours of those. A new user gets what is popular.
    """

    needs = ("item",)
    refits = True
    axis = CANDIDATE
    reads_side_inputs = True
    always_drifts = ("",)

    def fit(self, data: History, cutoff: datetime) -> State:
        items, users, parts = data.labels("item"), [], []
        sums: dict[str, Any] = {}
        first = np.zeros(len(items))
        for block in data.blocks():
            row, item, own = _own_titles(block, _POPULARITY + _INTEREST[1:2])
            lately = own["days_since_last"] <= 7
            counts = {
                **{f"popularity_{h}d": own[f"own_{h}d"] for h in _POPULARITY},
                "viewers": np.ones(len(item)),
                "repeaters": own["own_days"] > 1,
                "last_week": lately,
                "came_back": lately & (own["days_since_first"] > 7),
            }
            sums = {n: sums.get(n, 0) + np.bincount(item, v, len(items)) for n, v in counts.items()}
            np.maximum.at(first, item, own["days_since_first"])
            taste = _ranks(row, own["own_30d"]) < _TASTE
            users.append(block.users[row[taste]])
            parts.append(item[taste])
        seen = sums["viewers"] > 0
        titles = pl.DataFrame({"item": items, "age": first, **sums}).filter(seen)
        title = (seen.cumsum() - 1).take(np.concatenate(parts))
        return {"titles": titles, **self._neighbours(titles, np.concatenate(users), title)}

    def _neighbours(self, titles: pl.DataFrame, user: Array, title: Array) -> State:
        """Return the tables of which titles go together. They name titles by their row."""
        popularity = titles["popularity_7d"].to_numpy()
        viewers = np.bincount(title, minlength=len(titles))
        # Of those who watched one title, the share who are likely to watch the other now.
        scale = popularity / (viewers + 3)
        edges = coviewing.strongest(coviewing.who_watched(user, title, len(titles)), scale, 2)
        one, other, shared = edges
        chance = (shared * scale[other] / (viewers[one] + 10)).astype(np.float32)
        top = np.sort(np.argsort(-popularity, kind="stable")[:_EMBEDDED])
        vectors = _QuickWalk(self.seed).embed(coviewing.undirected(edges, viewers)[top][:, top])
        return {
            "coviewing": pl.DataFrame({"title": one, "other": other, "chance": chance}),
            "vectors": pl.from_numpy(vectors, orient="row").insert_column(
                0, pl.Series("title", top)
            ),
        }

    def transform(self, state: State, data: History, cutoff: datetime) -> Features:
        from scipy.sparse import csr_array

        titles, users, wanted = state["titles"], len(data.users), data.spec.outputs
        place, size = data.places("item", titles["item"]), len(titles) + 1
        row, item, own = _own_titles(data, _INTEREST)
        item, own_rank = place.take(item), _ranks(row, own["own_30d"])
        liked = (own_rank < _TASTE) & (item >= 0)
        weight = own["own_30d"] / user_sums(row, own["own_30d"] * liked, users)[row].clip(1e-9)
        taste = csr_array((weight[liked], (row[liked], item[liked])), (users, size))
        one, other, chance = (column.to_numpy() for column in state["coviewing"])
        coviewed = (
            (taste @ csr_array((chance, (one, other)), (size, size))).sorted_indices().tocoo()
        )
        vectors = np.zeros((size, state["vectors"].width - 1), np.float32)
        vectors[embedded := state["vectors"]["title"].to_numpy()] = state["vectors"][
            :, 1:
        ].to_numpy()
        direction = (taste @ vectors).astype(np.float32)
        about = _about_titles(titles)

        repeats = float(titles["came_back"].sum()) / max(float(titles["last_week"].sum()), 1)
        sources = [
            (row, item, own_rank / np.clip(200 * repeats, 2, 80)),
            (coviewed.row, coviewed.col, _ranks(coviewed.row, coviewed.data) / _COVIEWED),
            _for_everyone(users, about["popularity_7d"][:-1], wanted, _POPULAR),
            _for_everyone(users, about["rise"][:-1], wanted // 5, _RISING),
            _nearest(direction, vectors[embedded], embedded, wanted // 10),
        ]
        chosen = _merged(sources, users, size, wanted)
        keys = np.arange(users)[:, None] * size + chosen
        columns = {name: values.take(chosen) for name, values in about.items()}
        columns |= _looked_up(keys, row * size + item % size, own | {"own_rank": own_rank})
        pairs = coviewed.row.astype(np.int64) * size + coviewed.col
        columns["coviewing"] = np.nan_to_num(_looked_up(keys, pairs, {"": coviewed.data})[""])
        columns |= {
            "coviewing_lift": ratio(columns["coviewing"], columns["popularity_7d"]),
            "nearness": np.einsum("ucd,ud->uc", vectors[chosen], direction),
            "own_share": ratio(columns["own_120d"], _active_days(data)[:, None]),
            "own_titles": user_counts(row, users),
            "own_repeats": ratio(
                user_sums(row, 1.0 * (own["own_days"] > 1), users), user_counts(row, users)
            ),
        }
        codes = np.zeros(size, np.int32)
        codes[place[place >= 0]] = np.flatnonzero(place >= 0)
        return Features(data.users, {TITLE: codes.take(chosen), **columns})


def _own_titles(data: History, half_lives: tuple[int, ...]) -> _Own:
    """Sum up each user's days with each title."""
    items, days = len(data.labels("item")), 7 * data.weeks
    keys = data.column("row").astype(np.int64) * items + data.column("item")
    keys = keys * days + data.column("slot") // data.calendar.slots_a_day
    keys, events = tallied(keys[data.column("item") > 0])
    pairs, day = np.divmod(keys, days)
    first, ago = np.flatnonzero(changes(pairs)), days - day
    pair, last = changes(pairs).cumsum() - 1, np.flatnonzero(np.roll(changes(pairs), -1))
    fades = {h: np.exp2(-np.arange(days + 1) / h) for h in half_lives}
    columns = {
        **{f"own_{h}d": np.bincount(pair, fade.take(ago)) for h, fade in fades.items()},
        "own_days": last - first + 1,
        "own_events_last_time": events[last],
        "days_since_last": ago[last],
        "days_since_first": ago[first],
        "wait_over_gap": ratio(ago[last] * (last - first), ago[first] - ago[last]),
    }
    return _Own(*np.divmod(pairs[first], items), columns)


def _active_days(data: History) -> Array:
    """Return each user's active days, faded as their longest interest in a title is."""
    row, day = data.column("row"), data.column("slot") // data.calendar.slots_a_day
    first = changes(row) | changes(day)
    weight = np.exp2((day[first] - 7 * data.weeks) / _INTEREST[-1])
    return user_sums(row[first], weight, len(data.users))


def _about_titles(titles: pl.DataFrame) -> dict[str, Array]:
    """Return each title's own features, and last NaN for an empty place."""
    day, week, month = (pl.col(f"popularity_{h}d") for h in _POPULARITY)
    # As shares of the top title's, so that they mean the same at every cutoff.
    columns = titles.select(
        *(found / found.max() for found in (day, week, month)),
        trend=(day / day.sum() + 1 / day.sum()) / (week / week.sum() + 1 / day.sum()),
        slow_trend=(week / week.sum() + 1 / week.sum()) / (month / month.sum() + 1 / week.sum()),
        rise=(day / day.sum() - month / month.sum()) * day.sum() / day.max(),
        reach=pl.col("viewers") / pl.col("viewers").max(),
        age=pl.col("age").clip(upper_bound=60),
        repeat_rate=(pl.col("repeaters") + 0.1) / (pl.col("viewers") + 2),
        comeback_rate=(pl.col("came_back") + 0.1) / (pl.col("last_week") + 2),
    )
    return {c.name: np.append(c.to_numpy(), np.nan).astype(np.float32) for c in columns}


def _ranks(row: Array, scores: Array) -> Array:
    """Return each entry's place among its user's, from 0 for the highest. `row` must be sorted."""
    # The bits of a positive float sort as its value does, so one sort of integers is enough.
    bits = np.maximum(scores, 0).astype(np.float32).view(np.int32)
    order = (row.astype(np.int64) << 32 | ~bits.view(np.uint32)).argsort(kind="stable")
    ranks = np.empty(len(row), np.int64)
    ranks[order] = np.arange(len(row)) - row.searchsorted(np.arange(row.max(initial=0) + 1)).take(
        row
    )
    return ranks


def _for_everyone(users: int, scores: Array, most: int, quota: int) -> tuple[Array, Array, Array]:
    top = np.argsort(-scores, kind="stable")[:most]
    return (
        np.repeat(np.arange(users), len(top)),
        np.tile(top, users),
        np.tile(np.arange(len(top)) / quota, users),
    )


def _nearest(
    direction: Array, vectors: Array, titles: Array, most: int
) -> tuple[Array, Array, Array]:
    """Return the titles whose vectors lie nearest to the taste of each user who has one."""
    users, most = np.flatnonzero(direction.any(axis=1)), min(most, len(titles))
    found = np.empty((len(users), most), np.int64)
    for at in range(0, len(users), 1000):
        distance = -direction[users[at : at + 1000]] @ vectors.T
        near = distance.argpartition(most - 1, axis=1)[:, :most]
        found[at : at + 1000] = np.take_along_axis(
            near, np.take_along_axis(distance, near, 1).argsort(1), 1
        )
    return (
        np.repeat(users, most),
        titles[found.ravel()],
        np.tile(np.arange(most) / _NEAR, len(users)),
    )


def _merged(sources: list[tuple[Array, Array, Array]], users: int, size: int, wanted: int) -> Array:
    """Return each user's `wanted` titles, taken from the sources by turns.

    A source has rows, titles and turns. An empty place gets `size - 1`.
    """
    row, title, turn = (np.concatenate(parts) for parts in zip(*sources, strict=True))
    kept = (title >= 0) & (turn <= wanted / _POPULAR)
    steps = (turn[kept] * 240).astype(np.int64)
    most = int(steps.max(initial=0)) + 1
    pairs, steps = np.divmod(
        np.sort((row[kept].astype(np.int64) * size + title[kept]) * most + steps), most
    )
    row, title = np.divmod(pairs[first := changes(pairs)], size)
    title = np.sort((row * most + steps[first]) * size + title) % size
    place = np.arange(len(row)) - row.searchsorted(np.arange(users)).take(row)
    chosen = np.full((users, wanted), size - 1)
    chosen[row[place < wanted], place[place < wanted]] = title[place < wanted]
    return chosen


def _looked_up(wanted: Array, keys: Array, columns: dict[str, Array]) -> dict[str, Array]:
    """Return each column's value at the `wanted` keys, or NaN. `keys` must be sorted."""
    at = keys.searchsorted(wanted)
    at[np.append(keys, -1).take(at) != wanted] = len(keys)
    return {n: np.append(v, np.nan).astype(np.float32).take(at) for n, v in columns.items()}
