"""The report's map of the title vectors, with each title's neighbours and the evidence for them."""

from typing import Any

import numpy as np
import polars as pl

from primetime.competition.log_task import LogTask
from primetime.features import building, link_prediction
from primetime.features.base import Array
from primetime.features.store import FeatureSet
from primetime.reports.parts import Section
from primetime.runtime.jobs import executor

_HEADING, _TITLES, _NEIGHBOURS, _LONGEST_NAME = "Titles that go together", 1200, 6, 200


def title_map(task: LogTask) -> Section:
    """Return the report's section with the map of titles."""
    if "item" not in task.has:
        return Section(_HEADING, ["The data has no title column, so there is no map."])
    sets, period = [FeatureSet(task, name) for name in ("deepwalk", "titles")], task.train.period
    with executor(task.home / "logs" / "features.log") as work:
        building.build(sets, work, [(period, period)])
    state = sets[0].state(period)
    metadata, table = state["evidence"].row(0, named=True), state["vectors"]
    if len(table) < 4:
        return Section(_HEADING, ["Too few titles share viewers to draw a map."])
    table = table.sort("users", "item", descending=[True, False]).head(_TITLES)
    vectors, items = table.drop("item", "users").to_numpy(), table["item"]
    near = link_prediction.nearest(items, vectors, np.arange(len(items)), _NEIGHBOURS)
    other = (
        near["neighbour"]
        .replace_strict(items, range(len(items)))
        .to_numpy()
        .reshape(len(items), -1)
    )
    cosine = near["cosine"].to_numpy().reshape(other.shape)
    shared, users = _shared_viewers(task, items)
    viewers, places = shared.diagonal(), _places(vectors)
    titles: list[dict[str, Any]] = [
        {
            "name": items[at][:_LONGEST_NAME],
            "viewers": int(viewers[at]),
            "place": places[at].round(1).tolist(),
            "near": [
                [
                    int(n),
                    round(float(c), 3),
                    int(shared[at, n]),
                    round(float(shared[at, n] * users / (viewers[at] * viewers[n])), 1),
                ]
                for n, c in zip(other[at], cosine[at], strict=True)
            ],
        }
        for at in range(len(items))
    ]
    shown = (
        f"The {len(items):,} most watched of {metadata['titles']:,} titles. Those with the same "
        "viewers lie close together; the distance between far groups means nothing."
    )
    return Section(_HEADING, [shown, _verdict(metadata)], titles=titles)


def _verdict(metadata: dict[str, Any]) -> str:
    own, popular = metadata["vectors_auc"], metadata["popularity_auc"]
    if own is None:
        return "The graph is too small or too dense to test the vectors, so trust the map little."
    verdict = "They have found tastes" if own > popular + 0.02 else "They add nothing to popularity"
    return (
        f"On {metadata['held_out_links']:,} links that they never saw, the vectors have an AUC of "
        f"{own:.3f}, and popularity alone {popular:.3f}. {verdict}."
    )


def _shared_viewers(task: LogTask, items: pl.Series) -> tuple[Array, int]:
    """Return (titles, titles) counts of the users who watched both, and the number of all users."""
    data, shared = task.history(task.known(task.train.period)), np.zeros((len(items),) * 2)
    places = data.places("item", items)
    for block in data.blocks():
        watched = np.zeros((len(block.users), len(items) + 1), np.float32)
        watched[block.titles.row, places[block.titles.item]] = 1
        shared += watched[:, :-1].T @ watched[:, :-1]
    return shared, len(data.users)


def _places(vectors: Array) -> Array:
    """Return each title's position on the map, as (titles, 2) values from 3 to 97."""
    from sklearn.manifold import TSNE

    perplexity = min(30, (len(vectors) - 1) / 3)
    flat = TSNE(perplexity=perplexity, max_iter=500, random_state=0).fit_transform(vectors)
    flat = flat.astype(np.float64) - flat.min(axis=0)
    return np.asarray(3 + 94 * flat / np.maximum(flat.max(axis=0), 1e-9))
