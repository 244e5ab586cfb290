"""The report's map of the title vectors, with each title's neighbours and the evidence for them."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from primetime.competition.loading import reopened
from primetime.competition.log.history import History
from primetime.competition.log.side_tables import title_names
from primetime.competition.tasks.log_task import LogTask
from primetime.features.base import Array
from primetime.features.deepwalk import DeepWalk
from primetime.features.graph.coviewing import watched_titles
from primetime.reports.html.parts import Section
from primetime.runtime.files import read_record, write_record
from primetime.runtime.jobs.choice import in_process
from primetime.runtime.jobs.executor import Job
from primetime.runtime.user_code import plugins

_HEADING, _TITLES, _NEIGHBOURS, _LONGEST_NAME = "Titles that go together", 1200, 6, 200
_EMBEDDED = 1500
# A viewer or two in common are chance, however large the lift that they make.
_FEWEST_SHARED = 3
_OTHERS = {"id": pl.String, "small": pl.Boolean}
_TOO_SMALL = f"It is not on the map, which holds only the {_TITLES:,} most watched titles."
_UNLINKED = "It is not on the map, as it shares too few viewers with other titles to have a place."


def title_map(task: LogTask) -> Section:
    """Return the report's section with the map of titles, which is drawn once and then cached."""
    if "item" not in task.has:
        return Section(_HEADING, ["The data has no title column, so there is no map."])

    def draw(out: Path) -> None:
        log = task.home / "logs" / "report.log"
        write_record(out / "map.json", in_process(_draw_here, task.address, log=log))

    code = task.cache.digest_code(__file__, plugins.source_file(DeepWalk))
    inputs = {"the data": task.fingerprint, "the cleaning": task.data_key, "the code": code}
    drawn = read_record(task.cache.entry("title map", inputs, draw, explain=False) / "map.json")
    titles, others = drawn["titles"], pl.DataFrame(drawn["others"], _OTHERS)
    # Names are looked up outside the cache, so that a change to their table shows at once.
    names = _names(task, pl.Series([title["id"] for title in titles], dtype=pl.String))
    named = [title | {"name": name} for title, name in zip(titles, names, strict=True)]
    unmapped = others.select(
        "id",
        name=pl.when(pl.col("id") != (name := _names(task, others["id"]))).then(name),
        reason=pl.when("small").then(pl.lit(_TOO_SMALL)).otherwise(pl.lit(_UNLINKED)),
    )
    return Section(_HEADING, drawn["text"], titles=named, unmapped=unmapped)


def _names(task: LogTask, ids: pl.Series) -> pl.Series:
    return title_names(task.store.tables, ids).str.head(_LONGEST_NAME)


def _draw_here(address: Job) -> dict[str, Any]:
    task: Any = reopened(*address)
    # A user with several rows is one viewer.
    data = task.history(task.known(task.test.period)).last_rows()
    watched = watched_titles(data)
    # Vectors for every title would take far longer, and only the most watched are shown.
    audiences = watched.group_by("item").len().sort("len", "item", descending=[True, False])
    shown = watched.join(audiences.head(_EMBEDDED), "item", "semi", maintain_order="left")
    state = DeepWalk(task.spec.seed).fit_pairs(shown)
    metadata, table = state["evidence"].row(0, named=True), state["vectors"]
    if len(table) < 4:
        return {
            "text": ["Too few titles share viewers to draw a map."],
            "titles": [],
            "others": {"id": [], "small": []},
        }
    table = table.sort("users", "item", descending=[True, False]).head(_TITLES)
    vectors, items = table.drop("item", "users").to_numpy(), table["item"]
    shared, users = _shared_viewers(data, items)
    near, places = neighbours(vectors, shared, users), _places(vectors)
    titles = [
        {"id": item, "viewers": int(viewers), "place": place.round(1).tolist(), "near": own}
        for item, viewers, place, own in zip(items, shared.diagonal(), places, near, strict=True)
    ]
    others = (
        audiences.with_columns(small=pl.int_range(pl.len()) >= _TITLES)
        .join(table, "item", "anti", maintain_order="left")
        .select(id="item", small="small")
    )
    text = (
        f"The map holds {len(items):,} of the {len(audiences):,} titles. Those with the same "
        "viewers lie close together; the distance between far groups means nothing."
    )
    return {
        "text": [text, _verdict(metadata)],
        "titles": titles,
        "others": others.to_dict(as_series=False),
    }


def neighbours(vectors: Array, shared: Array, users: int) -> list[list[list[float]]]:
    """Return each title's nearest among those that share enough viewers with it.

    A neighbour is its index, the cosine, the shared viewers and the lift. `shared` is (titles,
    titles), with each title's own viewers on the diagonal.
    """
    cosine, viewers = vectors @ vectors.T, shared.diagonal()
    lift = shared * users / np.outer(viewers, viewers)
    allowed = (shared >= _FEWEST_SHARED) & ~np.eye(len(shared), dtype=bool)
    nearest = np.argsort(np.where(allowed, -cosine, np.inf), kind="stable")[:, :_NEIGHBOURS]
    return [
        [
            [int(n), round(float(cosine[at, n]), 3), int(shared[at, n]), round(lift[at, n], 1)]
            for n in own[allowed[at, own]]
        ]
        for at, own in enumerate(nearest)
    ]


def _verdict(metadata: dict[str, Any]) -> str:
    own, popular = metadata["vectors_auc"], metadata["popularity_auc"]
    if own is None:
        return "The graph is too small or too dense to test the vectors, so trust the map little."
    verdict = "They have found tastes" if own > popular + 0.02 else "They add nothing to popularity"
    return (
        f"On {metadata['held_out_links']:,} links that they never saw, the vectors have an AUC of "
        f"{own:.3f}, and popularity alone {popular:.3f}. {verdict}."
    )


def _shared_viewers(data: History, items: pl.Series) -> tuple[Array, int]:
    """Return (titles, titles) counts of the users who watched both, and the number of all users."""
    shared, places = np.zeros((len(items),) * 2), data.places("item", items)
    for block in data.blocks():
        watched = np.zeros((len(block.users), len(items) + 1), np.float32)
        watched[block.titles.row, places[block.titles.item]] = 1
        shared += watched[:, :-1].T @ watched[:, :-1]
    return shared, len(data.users)


def _places(vectors: Array) -> Array:
    """Return each title's position on the map, as (titles, 2) values from 3 to 97."""
    from sklearn.manifold import TSNE

    perplexity = min(30, (len(vectors) - 1) / 3)
    flat = TSNE(perplexity=perplexity, max_iter=400, angle=0.8, random_state=0).fit_transform(
        vectors
    )
    flat = flat.astype(np.float64) - flat.min(axis=0)
    return np.asarray(3 + 94 * flat / np.maximum(flat.max(axis=0), 1e-9))
