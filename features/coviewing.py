"""The graph of titles that the same users watch."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from primetime.features.base import Array, History

NEIGHBOURS = 50
# Counting takes a step for each pair of titles of each user.
MOST_PAIRS = 200_000_000
_BLOCK_PAIRS = 4_000_000


@dataclass(frozen=True)
class Coviewing:
    """The co-viewing graph. Node `n` of the networkx `graph` is `items[n]`, with `viewers[n]`
    users.

    An edge needs `threshold` shared users, the median over the pairs that share any. Its weight is
    its shared users over the geometric mean of the two audiences, so that hits do not link to all.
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
    import networkx
    from scipy.sparse import csr_array

    watched = _affordable(watched)
    items = watched["item"].unique().sort()
    title = items.search_sorted(watched["item"]).to_numpy()
    _, user = np.unique(watched["user"].to_numpy(), return_inverse=True)
    shape = (user.max(initial=0) + 1, len(items))
    by_user = csr_array((np.ones(len(user), np.int32), (user, title)), shape)
    viewers = np.bincount(title, minlength=len(items))
    (one, other, shared), threshold = _strongest(by_user, viewers)

    graph = networkx.Graph()
    nodes = list(range(len(items)))  # Shared by all edges, which spares millions of int objects.
    graph.add_nodes_from(nodes)
    for at in np.array_split(np.arange(len(shared)), len(shared) // 100_000 + 1):
        weights = shared[at] / np.sqrt(viewers[one[at]] * viewers[other[at]])
        edges = zip(one[at].tolist(), other[at].tolist(), weights.tolist(), strict=True)
        graph.add_weighted_edges_from((nodes[a], nodes[b], weight) for a, b, weight in edges)
    return Coviewing(graph, items, viewers, threshold)


def _affordable(watched: pl.DataFrame) -> pl.DataFrame:
    """Keep only the heaviest users' latest titles, if the pairs would exceed `MOST_PAIRS`."""
    sizes = watched["user"].rle().struct.field("len").to_numpy().astype(np.int64)
    most = int(sizes.max(initial=0))
    while most > NEIGHBOURS and (np.minimum(sizes, most) ** 2).sum() > MOST_PAIRS:
        most = most * 9 // 10
    return watched.filter((pl.len() - pl.int_range(pl.len())).over("user") <= most)


def _strongest(by_user: Any, viewers: Array) -> tuple[Array, float]:
    """Return the strongest edges, and the median number of shared users.

    The edges are (3, edges): title, neighbour and shared users. Pairs are counted in blocks.
    """
    by_title = by_user.T.tocsr()
    work = np.minimum(by_title @ np.diff(by_user.indptr), len(viewers)).cumsum()
    bounds = [0, *(np.flatnonzero(np.diff(work // _BLOCK_PAIRS)) + 1), len(viewers)]
    blocks = list(pairwise(bounds))

    # The median comes first, so that a title's 50 are chosen among the pairs that pass it.
    tally = np.zeros(viewers.max(initial=0) + 2, np.int64)
    for start, end in blocks:
        tally += np.bincount((by_title[start:end] @ by_user).data, minlength=len(tally))
    tally -= np.bincount(viewers, minlength=len(tally))  # A title shares all its users with itself.
    middle = [(tally.sum() - 1) // 2, tally.sum() // 2]
    threshold = (
        float(np.searchsorted(tally.cumsum(), middle, side="right").mean()) if tally.any() else 1.0
    )

    edges = [np.empty((3, 0), np.int32)]
    for start, end in blocks:
        pairs = by_title[start:end] @ by_user
        for one, (low, high) in enumerate(pairwise(pairs.indptr.tolist()), start):
            other, shared = pairs.indices[low:high], pairs.data[low:high]
            strength = shared / np.sqrt(viewers[other]) * ((shared >= threshold) & (other != one))
            best = np.argpartition(-strength, min(NEIGHBOURS, len(other)) - 1)[:NEIGHBOURS]
            best = best[strength[best] > 0]
            edges.append(np.array([np.full(len(best), one), other[best], shared[best]], np.int32))
    return np.concatenate(edges, axis=1), threshold
