"""The feature set `candidates`: each user's candidate titles, and what speaks for each."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from primetime.competition.candidate_settings import CandidateSettings
from primetime.competition.log.offer import all_titles
from primetime.competition.scoring.objectives import CANDIDATE
from primetime.features.base import NOT_A_FEATURE, Array, Builder, Features, History, State
from primetime.features.candidates.attributes import learn_attributes, matches
from primetime.features.candidates.base import Audience, Source, cells
from primetime.features.candidates.catalogue import (
    hourly_features,
    learn_catalogue,
    title_features,
    with_offer,
)
from primetime.features.candidates.coviewed import CoViewed
from primetime.features.candidates.ease import ease_features
from primetime.features.candidates.manners import manner_features
from primetime.features.candidates.merge import merged
from primetime.features.candidates.near import Near
from primetime.features.candidates.new import New
from primetime.features.candidates.own import Own
from primetime.features.candidates.popular import Popular
from primetime.features.candidates.rising import Rising
from primetime.features.candidates.viewing import active_days, own_titles, settings_of
from primetime.features.rates import ratio, user_counts, user_sums

TITLE = f"title{NOT_A_FEATURE}"
# The half-lives of a user's interest in a title, in days.
_INTEREST = (7, 30, 120)
# These features say nothing where no candidate has been seen.
_OF_REPEATS = re.compile(
    r"own_(?!titles).*|days_since_(last|first)|wait_over_gap|(repeat|comeback)_rate"
)
_SOURCES: dict[str, type[Source]] = {
    "own": Own,
    "popular": Popular,
    "coviewed": CoViewed,
    "near": Near,
    "rising": Rising,
    "new": New,
}


class Candidates(Builder):
    """A builder of each user's candidates, with features of shape (users, candidates)."""

    needs = ("item",)
    refits = True
    axis = CANDIDATE
    reads_side_inputs = True
    always_drifts = ("",)

    def fit(self, data: History, cutoff: datetime) -> State:
        more = settings_of(data).more_features
        state = learn_catalogue(data, self.seed, with_more=more)
        titles = with_offer(state["titles"], data)
        return {**state, "titles": titles, **(learn_attributes(data, titles) if more else {})}

    def transform(self, state: State, data: History, cutoff: datetime) -> Features:
        audience, settings = _audience(state, data), settings_of(data)
        sources = sources_for(audience)
        chosen = choose(audience, sources, settings)

        users, own = audience.users, audience.own
        row, repeated = own["row"].to_numpy(), (own["own_days"] > 1).to_numpy()
        columns = _columns_at(audience.titles, chosen) | _own_columns(audience, chosen)
        columns["coviewing"] = cells(sources["coviewed"].chances, chosen).astype(np.float32)
        columns |= {
            "coviewing_lift": ratio(columns["coviewing"], columns["popularity_7d"]),
            "nearness": sources["near"].nearness(chosen),
            "own_share": ratio(columns["own_120d"], active_days(data, _INTEREST[-1])[:, None]),
            "own_titles": user_counts(row, users),
            "own_repeats": ratio(user_sums(row, 1.0 * repeated, users), user_counts(row, users)),
        }
        if settings.more_features:
            columns |= _columns_at(hourly_features(state["titles"]), chosen)
            columns |= ease_features(audience, chosen) | manner_features(audience, chosen)
            columns |= matches(audience, chosen)
        if settings.exclude_seen:
            columns = {name: v for name, v in columns.items() if not _OF_REPEATS.fullmatch(name)}
        known = all_titles(data.side_tables, data.labels("item"))
        found = state["titles"]["item"].replace_strict(known, pl.int_range(len(known), eager=True))
        codes = np.append(found, 0).astype(np.int32)
        return Features(data.users, {TITLE: codes.take(chosen), **columns})


def _audience(state: State, data: History) -> Audience:
    title_of, own = data.places("item", state["titles"]["item"]), own_titles(data, _INTEREST)
    own = own.with_columns(title=title_of.take(own["item"])).filter(pl.col("title") >= 0)
    return Audience(
        len(data.users),
        own.drop("item"),
        title_features(state["titles"]).hstack(list(state.get("attributes", ()))),
        state,
        exclude_seen=settings_of(data).exclude_seen,
        barred=state["titles"]["barred"].arg_true().to_list(),
    )


def sources_for(audience: Audience) -> dict[str, Any]:
    """Return every source, by the name that its quota has."""
    return {name: source(audience) for name, source in _SOURCES.items()}


def choose(audience: Audience, sources: Mapping[str, Source], settings: CandidateSettings) -> Array:
    """Return the (users, candidates) titles. `audience.empty` fills a list that is too short."""
    places = settings.first or settings.count
    proposals = [
        (audience.allowed(sources[name].propose(settings.count)), sources[name].quota(quota))
        for name, quota in settings.quotas.items()
    ]
    # By then the popular titles alone have filled every list.
    rounds = places / settings.quotas["popular"]
    row, title, place = merged(proposals, places, rounds)
    chosen = np.full((audience.users, places), audience.empty)
    chosen[row, place] = title
    return chosen


def _own_columns(audience: Audience, chosen: Array) -> dict[str, Array]:
    """Return the user's own history with each candidate, or NaN if they never watched it."""
    from scipy.sparse import csr_array

    own, shape = audience.own, (audience.users, audience.empty + 1)
    numbers = csr_array((np.arange(1, len(own) + 1), (own["row"], own["title"])), shape)
    return _columns_at(own.drop("row", "title", "hours_since_last"), cells(numbers, chosen) - 1)


def _columns_at(table: pl.DataFrame, rows: Array) -> dict[str, Array]:
    """Return each column's values in these rows. A row just outside the table gives NaN."""
    return {c.name: np.append(c, np.nan).astype(np.float32).take(rows) for c in table}
