"""From walks to vectors, with gensim's skip-gram."""

from collections import Counter
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from primetime.features.graph.walks import Walks


def skip_gram(
    walks: Walks, nodes: int, *, count: int, dimensions: int, window: int, seed: int
) -> NDArray[Any]:
    """Return (nodes, dimensions) unit vectors, with zeros for a node that no walk visits.

    `count` is the number of walks that start at each node.
    """
    from gensim.models import Word2Vec

    model = Word2Vec(
        vector_size=dimensions,
        window=window,
        sg=1,
        min_count=1,
        sample=0,
        # At gensim's own rate, a title that is met only a few times would stay where it began.
        alpha=min(max(1 / count, 0.05), 0.25),
        # At twice the learning rate, two negatives predict links as well as gensim's five, and
        # sooner.
        negative=2,
        seed=seed,
        workers=1,  # More would race, and the vectors would not repeat.
    )
    # gensim's own counting goes word by word in Python.
    visits = Counter(chain.from_iterable(walks))
    model.build_vocab_from_freq(visits)
    model.train(walks, total_words=visits.total(), epochs=1)
    vectors = np.zeros((nodes, dimensions), np.float32)
    met = list(map(int, model.wv.index_to_key))
    vectors[met] = _centred(model.wv.vectors)
    return vectors


def smoothed(vectors: NDArray[Any], graph: Any, passes: int) -> NDArray[Any]:
    """Return the unit vectors after moving each halfway to its neighbours' mean, `passes` times.

    A rare title's few walks leave it noisy. This helps it more than as many walks again would.
    """
    strength, vectors = graph.sum(axis=1), vectors.copy()
    linked = strength > 0
    for _ in range(passes):
        vectors[linked] = _centred(
            vectors[linked] + (graph @ vectors)[linked] / strength[linked, None]
        )
    return vectors


def _centred(vectors: NDArray[Any]) -> NDArray[Any]:
    """Return the vectors less their mean, at length 1."""
    vectors = vectors - vectors.mean(axis=0)
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-12))
