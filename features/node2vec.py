"""DeepWalk as the write-up made it, with the node2vec package's walks."""

from typing import Any, ClassVar

from primetime.features.deepwalk import DeepWalk
from primetime.features.graph import walks


class Node2Vec(DeepWalk):
    """Title embeddings from node2vec's biased random walks.

    The write-up states no `p` or `q`, so these are the package's. Subclass to change them.

    Parameters
    ----------
    seed : int, default 0
        The seed for whatever the builder draws at random.

    Attributes
    ----------
    p : float
        The higher it is, the less often a walk steps back.
    q : float
        The lower it is, the further a walk goes from where it was.

    Examples
    --------
    >>> class Outward(Node2Vec):
    ...     q = 0.5
    >>> Outward().p, Outward().q
    (1.0, 0.5)
    """

    p: ClassVar[float] = 1.0
    q: ClassVar[float] = 1.0
    window, smoothing = 5, 0

    def walk(self, graph: Any, count: int) -> walks.Walks:
        return walks.biased(graph, count, self.walk_length, self.seed, self.p, self.q)
