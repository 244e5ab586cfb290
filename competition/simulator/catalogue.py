"""The titles on offer: taste groups, popularity, episodes and weekly simulcasts."""

from dataclasses import dataclass

import numpy as np

from primetime.competition.simulator.arrays import Bools, Floats, Ints
from primetime.competition.simulator.editions import DAY_SLOTS, WEEK_SLOTS, Edition

TITLES = 1215
GROUPS = 8
SIMULCASTS_PER_GROUP = 12
UNKNOWN_SHARE = 0.05
# The share of a user's choices that stay inside their own taste group.
LOYALTY = 0.9
RELEASE_PARTS = (0.28, 0.55, 0.1, 0.07)
EPISODE_SECONDS = (1440, 2700, 3600)


@dataclass(frozen=True)
class Catalogue:
    """The simulated titles. Every array is `(titles,)`, indexed by title id.

    `simulcast` is 0 (no), 1 (weekly) or 2 (unknown). A weekly title releases its first episode in
    slot `premiere`, and another in the same slot of each following week.
    """

    group: Ints
    popularity: Floats
    episodes: Ints
    episode_seconds: Ints
    simulcast: Ints
    premiere: Ints

    @property
    def weekly(self) -> Bools:
        return np.asarray(self.simulcast == 1)


def draw_catalogue(rng: np.random.Generator, edition: Edition) -> Catalogue:
    """Draw the titles at random, with their taste groups, popularity and release times."""
    # Shuffled, so that an id says nothing about a title's group or popularity.
    order = rng.permutation(TITLES)
    group, rank = order % GROUPS, order // GROUPS
    weekly = (rank % 4 == 0) & (rank < 4 * SIMULCASTS_PER_GROUP)
    unknown = rng.random(TITLES) < UNKNOWN_SHARE
    # Some runs are under way when the log begins, and some have barely begun when it ends.
    first_day = rng.integers(-70, 7 * (edition.weeks + 1), TITLES)
    return Catalogue(
        group=group,
        popularity=1 / (rank + 3.0),
        episodes=np.where(
            weekly, rng.integers(10, 17, TITLES), rng.choice([1, 10, 12, 16, 24, 40], TITLES)
        ),
        episode_seconds=rng.choice(EPISODE_SECONDS, TITLES),
        simulcast=np.where(weekly, 1, 2 * unknown),
        premiere=first_day * DAY_SLOTS + rng.choice(DAY_SLOTS, TITLES, p=RELEASE_PARTS),
    )


def pick_titles(rng: np.random.Generator, catalogue: Catalogue, taste: Ints, among: Bools) -> Ints:
    """Pick a title for each entry of `taste`, by popularity and mostly from that group.

    `among` is `(titles,)` and marks the titles that may be picked.
    """
    strays = rng.random(taste.shape) >= LOYALTY
    group = np.where(strays, rng.integers(GROUPS, size=taste.shape), taste)
    picks = np.empty(taste.shape, dtype=np.int64)
    for number in range(GROUPS):
        weight = catalogue.popularity * (among & (catalogue.group == number))
        here = group == number
        picks[here] = rng.choice(TITLES, int(here.sum()), p=weight / weight.sum())
    return picks


def latest_episode(catalogue: Catalogue, title: Ints, slot: Ints) -> Ints:
    """Return the number, from 1, of each weekly title's newest episode at the given slot."""
    released: Ints = (slot - catalogue.premiere[title]) // WEEK_SLOTS + 1
    episodes: Ints = catalogue.episodes[title]
    return np.minimum(released, episodes)
