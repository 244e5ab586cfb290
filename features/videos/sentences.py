"""What a title means, in any language, by a pretrained sentence encoder."""

from datetime import datetime

import numpy as np
import polars as pl

from primetime.features.base import Array
from primetime.features.videos.base import Features, State, VideoBuilder, Videos, numbers
from primetime.features.videos.encoder import MOST_TOKENS, encoder

COMPONENTS, _LEARNED_TITLES = 32, 5000
# The token limit of older states, which did not record one.
_UNRECORDED_TOKENS = 40


class Sentences(VideoBuilder):
    """A builder of title vectors, projected on the principal axes of the training period's
    titles.
    """

    needs = ("title",)
    seeded = False

    def fit(self, data: Videos, cutoff: datetime) -> State:
        vectors = _vectors(data.videos.tail(_LEARNED_TITLES), MOST_TOKENS)
        axes = np.linalg.eigh(np.cov(vectors.T, ddof=0))[1][:, : -COMPONENTS - 1 : -1]
        return {
            "axes": pl.DataFrame(axes, [f"meaning_{n}" for n in range(COMPONENTS)], orient="row"),
            "limit": pl.DataFrame({"tokens": [MOST_TOKENS]}),
        }

    def transform(self, state: State, data: Videos, cutoff: datetime) -> Features:
        axes = state["axes"]
        tokens = state["limit"]["tokens"][0] if "limit" in state else _UNRECORDED_TOKENS
        vectors = _vectors(data.videos, tokens)
        along = pl.DataFrame(vectors @ axes.to_numpy(), axes.columns, orient="row")
        return numbers(data, data.by_row(along.with_columns(data.videos["video"])))


def _vectors(videos: pl.DataFrame, most_tokens: int) -> Array:
    return encoder()(videos["title"].fill_null("").to_list(), most_tokens)
