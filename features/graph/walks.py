"""Random walks on a graph that is a symmetric SciPy matrix of weights."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from primetime.runtime.errors import PrimetimeError

Walks = Iterable[list[str]]

# node2vec keeps a table for each pair of edges that meet, and fills it in Python.
MOST_EDGE_PAIRS = 50_000_000


@dataclass(frozen=True)
class _Sentences:
    """Walks in gensim's format, made a few at a time, since lists take ten times the memory."""

    steps: NDArray[Any]
    words: NDArray[Any]

    def __iter__(self) -> Iterator[list[str]]:
        for at in range(0, len(self.steps), 1000):
            yield from self.words[self.steps[at : at + 1000]].tolist()


def first_order(graph: Any, walks: int, length: int, seed: int) -> Walks:
    """Return `walks` random walks from each node with an edge. Steps follow edge weights alone."""
    degrees, targets, weights = np.diff(graph.indptr), graph.indices, graph.data
    # Each node owns a stretch of one line, on which its edges lie end to end.
    line, ends = np.r_[0, weights.cumsum()], degrees.cumsum()
    low, high = line[ends - degrees], line[ends]

    random = np.random.default_rng(seed)
    steps = np.empty((walks * np.count_nonzero(degrees), length), np.int32)
    here = np.concatenate([random.permutation(np.flatnonzero(degrees)) for _ in range(walks)])
    for step in range(length):
        steps[:, step] = here
        drawn = random.uniform(low[here], high[here])
        # Searching in order is ten times faster, since each search finds the last one's memory.
        order, edge = drawn.argsort(), np.empty(len(here), np.int64)
        edge[order] = np.searchsorted(line, drawn[order], side="right") - 1
        here = targets[np.minimum(edge, ends[here] - 1)]
    return _Sentences(steps, np.arange(len(degrees)).astype(str).astype(object))


def biased(graph: Any, walks: int, length: int, seed: int, p: float, q: float) -> Walks:
    """Return the node2vec package's second-order walks.

    A low `p` turns back, a low `q` explores.
    """
    try:
        from node2vec import Node2Vec
    except ImportError:
        raise PrimetimeError(
            "Biased walks need node2vec. Run `pip install --no-deps node2vec`, or use deepwalk."
        ) from None
    if (pairs := int((np.diff(graph.indptr).astype(np.int64) ** 2).sum())) > MOST_EDGE_PAIRS:
        raise PrimetimeError(
            f"node2vec would tabulate {pairs:,} pairs of edges; the limit is {MOST_EDGE_PAIRS:,}. "
            "Use the feature set deepwalk instead."
        )
    import networkx

    graph = networkx.from_scipy_sparse_array(graph)
    walker = Node2Vec(graph, walk_length=length, num_walks=walks, p=p, q=q, quiet=True, seed=seed)
    return [walk for walk in walker.walks if len(walk) > 1]
