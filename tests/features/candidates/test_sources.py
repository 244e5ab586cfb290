"""Each source of candidates and their merge, on six titles."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from primetime.competition.candidate_settings import CandidateSettings, default_settings
from primetime.features.candidates.base import Audience
from primetime.features.candidates.builder import choose, sources_for
from primetime.features.candidates.merge import merged
from primetime.features.candidates.viewing import rank_in_row

# User 0 has watched the titles 4 and 5, user 1 the title 5, and user 2 is new.
OWN = pl.DataFrame({"row": [0, 0, 1], "title": [4, 5, 5], "own_30d": [1.0, 3.0, 2.0]})
TITLES = pl.DataFrame(
    {"popularity_7d": [0.5, 1.0, 0.5, 0.1, 0.0, 0.2], "rise": [0.0, -0.2, 0.1, 0.3, 0.0, 0.0]}
)
STATE = {
    "titles": pl.DataFrame({"came_back": [1.0], "last_week": [10.0]}),
    "coviewing": pl.DataFrame({"title": [4, 5, 5], "other": [0, 2, 3], "chance": [0.8, 0.2, 0.4]}),
    "vectors": pl.DataFrame({"title": [0, 1, 4], "x": [0.0, 2.0, 1.0], "y": [1.0, 0.0, 0.5]}),
}
AUDIENCE = Audience(3, OWN.with_columns(own_rank=rank_in_row("own_30d")), TITLES, STATE)


def lists(table, order):
    return {row: own["title"].to_list() for (row,), own in table.sort(order).group_by("row")}


@pytest.mark.parametrize(
    ("source", "wanted", "expected"),
    [
        ("own", 10, {0: [5, 4], 1: [5]}),
        ("popular", 3, {row: [1, 0, 2] for row in range(3)}),
        ("rising", 15, {row: [3, 2, 0] for row in range(3)}),
        # For user 0: 3/4 x 0.4, then 1/4 x 0.8, then 3/4 x 0.2.
        ("coviewed", 10, {0: [3, 0, 2], 1: [3, 2]}),
        # The title 5 has no vector, so user 1 has no taste.
        ("near", 20, {0: [1, 4]}),
    ],
)
def test_a_source_proposes_its_titles_in_order(source, wanted, expected):
    assert lists(sources_for(AUDIENCE)[source].propose(wanted), "rank") == expected


@pytest.mark.parametrize(("came_back", "quota"), [(0, 2), (1, 20), (9, 80)])
def test_own_titles_get_more_places_the_more_people_come_back(came_back, quota):
    titles = STATE["titles"].with_columns(came_back=came_back)
    assert sources_for(replace(AUDIENCE, state={"titles": titles}))["own"].quota(80) == quota


def test_ties_keep_their_order():
    table = pl.DataFrame({"row": [0, 0, 0, 1], "score": [1.0, 2.0, 1.0 + 1e-12, 1.0]})
    assert table.select(rank_in_row("score")).to_series().to_list() == [1, 0, 2, 0]


def test_sources_take_turns_by_their_quotas():
    often = pl.DataFrame({"row": 0, "title": [9, 8, 7, 6, 5, 4], "rank": range(6)})
    seldom = pl.DataFrame({"row": [0, 0, 0, 1], "title": [1, 8, 2, 3], "rank": [0, 1, 2, 0]})
    proposals = [(often, 2), (seldom, 1)]
    assert lists(merged(proposals, 6, 9), "place") == {0: [1, 9, 8, 7, 6, 2], 1: [3]}
    assert lists(merged(proposals, 6, 1), "place") == {0: [1, 9, 8, 7], 1: [3]}


def test_every_source_has_its_share_of_the_default_candidates():
    # The titles from 0 are popular, from 100 rising, 200 own, 300 co-viewed and 400 near.
    title, hundred = np.arange(500), np.arange(100)
    falling = {n: (title // 100 == n) * (1 - title / 500) for n in (0, 1, 4)}
    titles = pl.DataFrame({"popularity_7d": falling[0], "rise": falling[1]})
    own = pl.DataFrame({"row": 0, "title": 200 + hundred, "own_30d": 1.0, "own_rank": hundred})
    state = {
        "titles": pl.DataFrame({"came_back": [2.0], "last_week": [10.0]}),
        "coviewing": pl.DataFrame({"title": 200, "other": 300 + hundred, "chance": 0.5}),
        "vectors": pl.DataFrame({"title": title, "x": falling[4] + 0.01 * (title == 200)}),
    }
    audience = Audience(1, own, titles, state)
    [chosen] = choose(audience, sources_for(audience), default_settings(12))
    shares = {0: 30, 100: 5, 200: 40, 300: 20, 400: 5}
    assert sorted(chosen) == [first + n for first, share in shares.items() for n in range(share)]


def test_a_short_list_ends_in_empty_places():
    settings = CandidateSettings(8, {"popular": 30, "rising": 5})
    assert choose(AUDIENCE, sources_for(AUDIENCE), settings)[2].tolist() == [1, 3, 0, 2, 5, 4, 6, 6]


def test_later_titles_take_the_places_of_those_that_are_seen_or_barred():
    audience = replace(AUDIENCE, exclude_seen=True, barred=[0, 1])
    settings = CandidateSettings(2, {"own": 80, "popular": 30})
    assert choose(audience, sources_for(audience), settings).tolist() == [[2, 3], [2, 3], [2, 5]]


def test_a_new_title_is_proposed_first_to_those_who_like_its_kind():
    # Only the titles 0, 1 and 3 are new. The title 1 is of the kind of 5, and 3 was never watched.
    titles = TITLES.with_columns(
        days_since_release=pl.Series([-2, -1, 90, 90, 90, None]),
        reach=pl.Series([0, 0, 1, 0, 1, 1]),
    )
    values = pl.DataFrame({"genre": np.array([[1], [2], [2], [2], [0], [2]])})
    new = sources_for(replace(AUDIENCE, titles=titles, state={"values": values}))["new"]
    assert lists(new.propose(9), "rank") == {0: [1, 0, 3], 1: [1, 0, 3], 2: [0, 1, 3]}
