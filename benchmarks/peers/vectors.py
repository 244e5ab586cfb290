"""Vectors of one graph: deepwalk|node2vec|pecanpy GRAPH OUT DIMENSIONS WALKS LENGTH WINDOW."""

import os
import sys
from typing import Any

import numpy as np
from scipy.sparse import load_npz


def node2vec(graph: Any, dimensions: int, walks: int, length: int, window: int) -> Any:
    """Use every core, with the same single epoch as ours."""
    import networkx
    from node2vec import Node2Vec

    linked = networkx.from_scipy_sparse_array(graph)
    walker = Node2Vec(linked, dimensions, length, walks, workers=os.cpu_count(), quiet=True, seed=0)
    trained = walker.fit(window=window, min_count=1, sample=0, epochs=1).wv
    vectors = np.zeros((graph.shape[0], dimensions))
    vectors[list(map(int, trained.index_to_key))] = trained.vectors
    return _centred(vectors)


def pecanpy(graph: Any, dimensions: int, walks: int, length: int, window: int) -> Any:
    """Use every core, in the mode that PecanPy recommends for large, sparse graphs."""
    from pecanpy.pecanpy import SparseOTF

    walker = SparseOTF(workers=os.cpu_count(), random_state=0)
    walker.set_node_ids(list(map(str, range(graph.shape[0]))))
    walker.indptr, walker.indices = graph.indptr.astype(np.uint32), graph.indices.astype(np.uint32)
    walker.data = graph.data.astype(np.float32)
    return _centred(walker.embed(dimensions, walks, length, window, epochs=1))


def deepwalk(graph: Any, dimensions: int, walks: int, length: int, window: int) -> Any:
    """Use the defaults, of which the other arguments are copies for the peers."""
    from primetime.features.deepwalk import DeepWalk

    return DeepWalk().embed(graph)


def _centred(vectors: Any) -> Any:
    """Centre and normalise a peer's vectors, as ours are."""
    vectors = vectors - vectors.mean(axis=0)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)


if __name__ == "__main__":
    method, graph_file, out, *settings = sys.argv[1:]
    embed = {"node2vec": node2vec, "pecanpy": pecanpy, "deepwalk": deepwalk}[method]
    np.save(out, embed(load_npz(graph_file), *map(int, settings)))
