"""The graph of titles that the same users watch."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from primetime.features.base import Array, History
from primetime.runtime.prefetch import map_in_threads

NEIGHBOURS = 50
# Counting takes a step for each pair of titles of each user.
MOST_PAIRS = 200_000_000
_BLOCK_PAIRS = _SAMPLED_PAIRS = 4_000_000


@dataclass(frozen=True)
class Coviewing:
    """The co-viewing graph. Node `n` is `items[n]`, which has `viewers[n]` users.

    `graph` is a symmetric SciPy matrix of the edges' weights. An edge needs `threshold` shared
    users, the median over the pairs that share any. Its weight is its shared users over the
    geometric mean of the two audiences, so that hits do not link to all.
    """

    graph: Any
    items: pl.Series
    viewers: Array
    threshold: float


def watched_titles(data: History) -> pl.DataFrame:
    """Return each `user` and `item` pair, sorted by user and then by when it was last watched."""
    parts = []
    for block in data.blocks():
        watched = block.titles
        order = watched.last.argsort()
        columns = {
            "user": block.users[watched.row[order]],
            "item": block.text("item", watched.item[order]),
        }
        parts.append(pl.DataFrame(columns))
    return pl.concat(parts)


def coviewing(watched: pl.DataFrame) -> Coviewing:
    """Build the graph of titles from the pairs that `watched_titles` returns."""
    watched = _affordable(watched)
    items = watched["item"].unique().sort()
    title = watched["item"].cast(pl.Enum(items)).to_physical().to_numpy()
    by_user = who_watched(watched["user"].to_numpy(), title, len(items))
    viewers, threshold = np.bincount(title, minlength=len(items)), _median_shared(by_user)
    edges = strongest(by_user, viewers**-0.5, threshold)
    return Coviewing(undirected(edges, viewers), items, viewers, threshold)


def who_watched(user: Array, title: Array, titles: int) -> Any:
    """Return a sparse (users, titles) matrix with a 1 for each of these distinct pairs."""
    from scipy.sparse import csr_array

    place = user.astype(np.int32), title.astype(np.int32)
    return csr_array((np.ones(len(user), np.int32), place), (user.max(initial=0) + 1, titles))


def undirected(edges: Array, viewers: Array) -> Any:
    """Return the edges of `strongest` as a symmetric matrix of weights."""
    from scipy.sparse import csr_array

    one, other, shared = edges
    weights = shared / np.sqrt(viewers[one] * viewers[other])
    graph = csr_array((weights, (one, other)), (len(viewers),) * 2)
    return graph.maximum(graph.T).tocsr()


def _affordable(watched: pl.DataFrame) -> pl.DataFrame:
    """Keep only the heaviest users' latest titles, if the pairs would exceed `MOST_PAIRS`."""
    sizes = watched["user"].rle().struct.field("len").to_numpy().astype(np.int64)
    most = int(sizes.max(initial=0))
    while most > NEIGHBOURS and (np.minimum(sizes, most) ** 2).sum() > MOST_PAIRS:
        most = most * 9 // 10
    return watched.filter((pl.len() - pl.int_range(pl.len())).over("user") <= most)


def strongest(by_user: Any, scale: Array, fewest: float) -> Array:
    """Return each title's strongest neighbours as (3, edges): title, neighbour and shared users.

    A neighbour needs the `fewest` shared users, and its strength is their number times its `scale`.
    """
    by_title = by_user.T.tocsr()
    bounds = np.flatnonzero(np.diff(_work(by_title, by_user).cumsum() // _BLOCK_PAIRS)) + 1

    def edges(span: tuple[int, int]) -> Array:
        start, end = span
        pairs = by_title[start:end] @ by_user
        enough = np.flatnonzero(pairs.data >= fewest)
        one = np.repeat(
            np.arange(start, end, dtype=np.int32), np.diff(enough.searchsorted(pairs.indptr))
        )
        other, shared = pairs.indices.take(enough), pairs.data.take(enough)
        weakness = -shared * scale.take(other) * (kept := one != other)
        ends = one.searchsorted(np.arange(start, end + 1))
        for at in np.flatnonzero(np.diff(ends) > NEIGHBOURS + 1):
            low, high = ends[at : at + 2]
            kept[low:high] = False
            kept[low + weakness[low:high].argpartition(NEIGHBOURS)[:NEIGHBOURS]] = True
        kept &= one != other
        return np.array([one[kept], other[kept], shared[kept]], np.int32)

    return np.concatenate([*map_in_threads(edges, pairwise([0, *bounds, len(scale)]))], axis=1)


def _work(by_title: Any, by_user: Any) -> Array:
    """Return the most pairs that each title can be in."""
    return np.asarray(
        np.minimum(by_title @ np.diff(by_user.indptr).astype(np.int64), by_user.shape[1])
    )


def _median_shared(by_user: Any) -> float:
    """Return the median number of shared users, from evenly spaced titles if there are many."""
    by_title = by_user.T.tocsr()
    step = int(_work(by_title, by_user).sum() // _SAMPLED_PAIRS) + 1
    pairs = (by_title[::step] @ by_user).tocoo()
    shared = pairs.data[pairs.row * step != pairs.col]
    return float(np.median(shared)) if len(shared) else 1.0
