"""For rows that are pairs of a user and a title: the title's own history, and how near they are."""

from datetime import datetime

import numpy as np
import polars as pl

from primetime.features.base import Array, Builder, Features, History, State
from primetime.features.candidates.catalogue import learn_catalogue, title_features
from primetime.features.rates import user_means


class ItemHistory(Builder):
    """A builder of the features that the kind `titles` gives a candidate, from everyone's log."""

    needs = ("pair", "item")
    refits = True

    def fit(self, data: History, cutoff: datetime) -> State:
        # Vectors are too slow to learn again at each checkpoint.
        return learn_catalogue(data, self.seed, with_neighbours=not data.has_own_cutoffs)

    def transform(self, state: State, data: History, cutoff: datetime) -> Features:
        titles = state["titles"]
        title_of = data.places("item", titles["item"])
        title = pl.Series(title_of.take(data.item_codes)).replace(-1, None)
        table = (
            title_features(titles).with_columns(titles["viewers"]).select(pl.all().gather(title))
        )
        columns = {column.name: column.fill_nan(None).to_numpy() for column in table}
        if "vectors" in state:
            columns["nearness"] = _nearness(data, state["vectors"], title_of, len(titles))
        return Features(data.users, columns)


def _nearness(data: History, known: pl.DataFrame, title_of: Array, titles: int) -> Array:
    """Return how near each row's title lies to the mean vector of its user's titles."""
    vectors = np.full((titles + 1, known.width - 1), np.nan, np.float32)
    vectors[known["title"].to_numpy()] = known.drop("title").to_numpy()
    once = data.last_rows()
    watched = vectors[title_of.take(once.titles.item)].T
    taste = np.column_stack([user_means(once.titles.row, v, len(once.users)) for v in watched])
    own = taste[once.owners.searchsorted(data.owners)]
    return np.asarray(np.einsum("rd,rd->r", own, vectors[title_of.take(data.item_codes)]))
