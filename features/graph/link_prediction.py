"""Evaluate title vectors by link prediction and by their nearest neighbours."""

from typing import Any

import numpy as np
import polars as pl

from primetime.competition.scoring.metrics import pooled_auc
from primetime.features.base import Array

_MOST_LINKS = 5000


def hold_out_links(graph: Any, seed: int) -> tuple[Any, Array, Array]:
    """Return the graph without up to a tenth of its edges, those edges, and as many non-edges.

    The last two are (pairs, 2). No node loses its last edge.
    """
    random, degrees, edges = np.random.default_rng(seed), np.diff(graph.indptr), graph.tocoo()
    upper, none = np.flatnonzero(edges.row < edges.col), np.zeros((0, 2), int)
    if not (wanted := min(len(upper) // 10, _MOST_LINKS)):
        return graph, none, none
    one, other = drawn = random.choice(np.flatnonzero(degrees), (2, 4 * wanted))
    unlinked, links = drawn.T[(one != other) & (graph[one, other] == 0)][:wanted], []
    for at in random.choice(upper, wanted if len(unlinked) else 0, replace=False):
        if degrees[ends := [edges.row[at], edges.col[at]]].min() > 1:
            degrees[ends] -= 1
            links.append(ends)
    held, rest = np.array(links, int).reshape(-1, 2), graph.copy()
    if len(held):
        rest[held.ravel(), held[:, ::-1].ravel()] = 0
        rest.eliminate_zeros()
    return rest, held, unlinked


def link_auc(vectors: Array, links: Array, unlinked: Array) -> float | None:
    """Return the AUC of dot products on held-out links against unlinked pairs.

    That is None if there are too few.
    """
    if not len(links) or not len(unlinked):
        return None
    one, other = np.concatenate([links, unlinked]).T
    return pooled_auc(np.arange(len(one)) < len(links), (vectors[one] * vectors[other]).sum(axis=1))


def nearest(items: pl.Series, vectors: Array, of: Array, count: int = 10) -> pl.DataFrame:
    """Return the nearest neighbours of the titles at the indices `of`, by cosine similarity."""
    count = max(min(count, len(items) - 1), 0)
    found, cosines = np.empty((len(of), count), np.int64), np.empty((len(of), count), np.float32)
    for at in range(0, len(of) if count else 0, 128):
        some = of[at : at + 128]
        cosine = vectors[some] @ vectors.T
        cosine[np.arange(len(some)), some] = -2
        best = np.argpartition(cosine, -count, axis=1)[:, -count:]
        best = np.take_along_axis(best, np.argsort(-np.take_along_axis(cosine, best, 1)), 1)
        found[at : at + 128], cosines[at : at + 128] = best, np.take_along_axis(cosine, best, 1)
    return pl.DataFrame(
        {
            "item": items.gather(np.repeat(of, count)),
            "rank": np.tile(np.arange(1, count + 1), len(of)),
            "neighbour": items.gather(found.ravel()),
            "cosine": cosines.ravel(),
        }
    )
