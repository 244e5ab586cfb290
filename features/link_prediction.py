"""Evaluate title vectors by link prediction and by their nearest neighbours."""

from typing import Any

import numpy as np
import polars as pl

from primetime.competition.metrics import pooled_auc
from primetime.features.base import Array

_MOST_LINKS = 5000


def hold_out_links(graph: Any, seed: int) -> tuple[Array, Array]:
    """Remove up to a tenth of the edges. Return them, and as many pairs that were never linked.

    Both are (pairs, 2). No node loses its last edge.
    """
    random = np.random.default_rng(seed)
    edges = np.fromiter(graph.edges, np.dtype((np.int32, 2)), graph.number_of_edges())
    wanted = min(len(edges) // 10, _MOST_LINKS)
    drawn = random.choice(np.unique(edges), (4 * wanted, 2)).tolist()
    unlinked = [(a, b) for a, b in drawn if a != b and not graph.has_edge(a, b)][:wanted]
    links = []
    for a, b in edges[random.choice(len(edges), wanted, replace=False)].tolist():
        if unlinked and len(graph.adj[a]) > 1 and len(graph.adj[b]) > 1:
            graph.remove_edge(a, b)
            links.append((a, b))
    return np.array(links, int).reshape(-1, 2), np.array(unlinked, int).reshape(-1, 2)


def link_auc(vectors: Array, links: Array, unlinked: Array) -> float | None:
    """Return the AUC of dot products on held-out links against unlinked pairs, or None if too
    few.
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
