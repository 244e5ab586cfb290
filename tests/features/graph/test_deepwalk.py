import json
import shutil
import sys
from collections import Counter
from itertools import combinations, pairwise

import networkx
import numpy as np
import polars as pl
import pytest

from primetime import api
from primetime.features import deepwalk
from primetime.features.graph import coviewing, link_prediction, walks
from support import random_events, write_competition


def same_group_share(folder):
    """How often a title's neighbours share its taste group, and how often chance would have it."""
    groups = np.array(json.loads((folder / "simulation.json").read_text())["title_groups"])
    pairs = api.export(folder, "deepwalk:neighbours").cast({"item": int, "neighbour": int})
    chance = ((np.bincount(groups) / len(groups)) ** 2).sum()
    return (groups[pairs["item"]] == groups[pairs["neighbour"]]).mean(), chance


@pytest.mark.slow
def test_taste_groups_are_recovered_but_not_from_shuffled_titles(tmp_path):
    real = api.simulate(tmp_path / "real", users=500)
    shuffled = shutil.copytree(real, tmp_path / "shuffled")
    for file in shuffled.glob("*_source_events.csv"):
        pl.read_csv(file).with_columns(pl.col("title_id").shuffle(seed=0)).write_csv(file)
    found, chance = same_group_share(real)
    assert found > 0.8 > 0.25 > chance
    assert same_group_share(shuffled)[0] < chance + 0.1
    metadata = api.export(real, "deepwalk:evidence").row(0, named=True)
    assert metadata["vectors_auc"] > max(0.85, metadata["popularity_auc"] + 0.1)


@pytest.fixture
def watched():
    random = np.random.default_rng(0)
    rows = {(user, f"{title:02}") for user in range(40) for title in random.zipf(1.3, 25) % 30}
    return pl.DataFrame(sorted(rows), ["user", "item"], orient="row")


def shared_users(watched):
    titles = watched.group_by("user").agg("item")["item"]
    return Counter(pair for own in titles for pair in combinations(sorted(map(int, own)), 2))


def test_the_graph_keeps_the_pairs_at_or_over_the_median(watched, monkeypatch):
    monkeypatch.setattr(coviewing, "_BLOCK_PAIRS", 100)
    shared, found = shared_users(watched), coviewing.coviewing(watched)
    assert found.threshold == np.median(list(shared.values())) > 1
    assert set(networkx.Graph(found.graph).edges) == {
        pair for pair, users in shared.items() if users >= found.threshold
    }
    assert found.graph[1, 2] == shared[1, 2] / np.sqrt(found.viewers[1] * found.viewers[2])


def test_each_title_keeps_its_strongest_neighbours(watched, monkeypatch):
    whole = networkx.Graph(coviewing.coviewing(watched).graph)
    monkeypatch.setattr(coviewing, "NEIGHBOURS", 3)
    thin = networkx.Graph(coviewing.coviewing(watched).graph)
    assert thin.number_of_edges() <= 3 * len(thin) < whole.number_of_edges()
    for title in whole:
        strongest = [
            sorted(edge["weight"] for edge in g[title].values())[-3:] for g in (thin, whole)
        ]
        assert strongest[0] == pytest.approx(strongest[1])


@pytest.fixture
def graph():
    graph = networkx.empty_graph(5)
    graph.add_weighted_edges_from([(0, 1, 3.0), (0, 3, 1.0), (1, 3, 1.0), (3, 4, 1.0)])
    return networkx.to_scipy_sparse_array(graph)


@pytest.mark.parametrize("walk", [walks.first_order, lambda *given: walks.biased(*given, 1, 1)])
def test_walks_follow_the_weights(graph, walk):
    steps = Counter((int(a), int(b)) for path in walk(graph, 100, 30, 0) for a, b in pairwise(path))
    assert set(steps) == set(zip(*graph.nonzero(), strict=True))
    assert steps[0, 1] / steps[0, 3] == pytest.approx(3, rel=0.15)


def test_the_few_walks_of_a_large_graph_still_give_good_vectors(monkeypatch):
    monkeypatch.setattr(deepwalk, "_MOST_STEPS", 1)
    ring = networkx.circulant_graph(3000, range(5, 200, 10))
    whole = networkx.to_scipy_sparse_array(ring, dtype=float)
    ring, *links = link_prediction.hold_out_links(whole, 0)
    assert not ring[*links[0].T].any() and ring.nnz == whole.nnz - 2 * len(links[0])
    assert link_prediction.link_auc(deepwalk.DeepWalk().embed(ring), *links) > 0.9


def test_a_low_p_turns_back(graph):
    paths = np.array(list(walks.biased(graph, 50, 10, 0, 0.02, 1)))
    assert (paths[:, 2:] == paths[:, :-2]).mean() > 0.9


def test_without_node2vec_the_error_says_how_to_get_it(graph, monkeypatch):
    monkeypatch.setitem(sys.modules, "node2vec", None)
    with pytest.raises(api.PrimetimeError, match="pip install --no-deps node2vec"):
        walks.biased(graph, 1, 5, 0, 1, 1)


def test_the_seed_decides_the_vectors(tmp_path):
    seeds = {"a": 1, "b": 1, "c": 2}
    a, b, c = (
        api.export(write_competition(tmp_path / n, extra=f"seed = {s}"), "deepwalk:vectors")
        for n, s in seeds.items()
    )
    assert a.equals(b)
    assert not a.equals(c)


@pytest.mark.parametrize("title", [pl.lit(1), pl.col("user_id")])
def test_titles_that_nobody_shares_give_no_vectors(tmp_path, title):
    folder = write_competition(tmp_path, random_events().with_columns(title_id=title))
    assert api.features(folder, "deepwalk") == {"deepwalk": 16}
    assert api.export(folder, "deepwalk:neighbours").is_empty()
