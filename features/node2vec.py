"""DeepWalk as the write-up made it, with the node2vec package's walks."""

from typing import Any, ClassVar

from primetime.features import walks
from primetime.features.deepwalk import DeepWalk


class Node2Vec(DeepWalk):
    """The write-up states no `p` or `q`, so these are the package's. Subclass to change them."""

    p: ClassVar[float] = 1.0
    q: ClassVar[float] = 1.0

    def walk(self, graph: Any, count: int) -> walks.Walks:
        return walks.biased(graph, count, self.walk_length, self.seed, self.p, self.q)
