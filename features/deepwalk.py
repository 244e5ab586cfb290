"""DeepWalk vectors of the titles, and for each user the mean of those they watched."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any, ClassVar

import numpy as np
import polars as pl

from primetime.features.base import Array, Builder, Features, History, State
from primetime.features.graph import link_prediction, walks
from primetime.features.graph.coviewing import coviewing, watched_titles
from primetime.features.graph.embedding import skip_gram, smoothed
from primetime.features.rates import user_means

# A large graph gets fewer walks from each title, down to two.
_MOST_STEPS = 4_000_000


class DeepWalk(Builder):
    """A builder of title vectors from random walks on the co-viewing graph.

    Some links are held out from training, so the link prediction score is for these very vectors.
    """

    needs = ("item", "one cutoff")
    pretrains = False

    dimensions: ClassVar[int] = 16
    walks_per_title: ClassVar[int] = 20
    walk_length: ClassVar[int] = 20
    window: ClassVar[int] = 3
    smoothing: ClassVar[int] = 2

    def walk(self, graph: Any, count: int) -> walks.Walks:
        return walks.first_order(graph, count, self.walk_length, self.seed)

    def fit(self, data: History, cutoff: datetime) -> State:
        return self.fit_pairs(watched_titles(data))

    def fit_pairs(self, watched: pl.DataFrame) -> State:
        """Return the state for the users and titles that `watched_titles` lists."""
        found = coviewing(watched)
        graph, *links = link_prediction.hold_out_links(found.graph, self.seed)
        vectors = self.embed(graph)
        metadata = {
            "titles": len(found.items),
            "links": found.graph.nnz // 2,
            "median_shared_users": found.threshold,
            "held_out_links": len(links[0]),
            "vectors_auc": link_prediction.link_auc(vectors, *links),
            "popularity_auc": link_prediction.link_auc(found.viewers[:, None], *links),
        }
        table = pl.from_numpy(vectors, self._names, orient="row")
        table = table.select(found.items, pl.Series("users", found.viewers), pl.all())
        return {
            "vectors": table.filter(pl.any_horizontal(pl.col(self._names) != 0)),
            "evidence": pl.DataFrame([metadata]),
        }

    def walks_from_each(self, nodes: int) -> int:
        """Return how many walks start at each title of a graph of this size."""
        return min(self.walks_per_title, max(_MOST_STEPS // (nodes * self.walk_length), 2))

    def embed(self, graph: Any) -> Array:
        """Return (nodes, dimensions) unit vectors, with zeros for a node without an edge."""
        nodes = graph.shape[0]
        if not graph.nnz:
            return np.zeros((nodes, self.dimensions), np.float32)
        count = self.walks_from_each(nodes)
        settings = {"dimensions": self.dimensions, "window": self.window, "seed": self.seed}
        vectors = skip_gram(self.walk(graph, count), nodes, count=count, **settings)
        return smoothed(vectors, graph, self.smoothing)

    def transform(self, state: State, data: History, cutoff: datetime) -> Features:
        watched, table = data.titles, state["vectors"]
        place = data.places("item", table["item"]).take(watched.item)
        row, place, users = watched.row[place >= 0], place[place >= 0], len(data.users)
        return Features(
            data.users, {n: user_means(row, table[n].to_numpy()[place], users) for n in self._names}
        )

    def tables(self, state: State) -> Mapping[str, Callable[[], pl.DataFrame]]:
        every = np.arange(len(state["vectors"]))
        return {**super().tables(state), "neighbours": lambda: self._nearest(state, every, 10)}

    def describe(self, state: State) -> list[str]:
        metadata = state["evidence"].row(0, named=True)
        lines = [
            f"{metadata['titles']:,} titles, {metadata['links']:,} links of "
            f"{metadata['median_shared_users']:g} or more shared users."
        ]
        if metadata["vectors_auc"] is None:
            return [
                *lines,
                "The graph is too small or too dense to test the vectors on held-out links.",
            ]
        lines.append(
            f"AUC on {metadata['held_out_links']:,} held-out links: "
            f"vectors {metadata['vectors_auc']:.3f}, "
            f"popularity alone {metadata['popularity_auc']:.3f}."
        )
        top = state["vectors"]["users"].arg_sort(descending=True).head(3).to_numpy()
        near = self._nearest(state, top, 5).group_by("item", maintain_order=True).agg("neighbour")
        return lines + [
            f"Nearest to title {item}: {', '.join(found)}." for item, found in near.rows()
        ]

    @property
    def _names(self) -> list[str]:
        return [f"taste_{number}" for number in range(self.dimensions)]

    def _nearest(self, state: State, of: Array, count: int) -> pl.DataFrame:
        table = state["vectors"]
        return link_prediction.nearest(
            table["item"], table.select(self._names).to_numpy(), of, count
        )
