"""Simulate users a block at a time, so that memory does not grow with their number."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from primetime.competition.simulator.arrays import Bools
from primetime.competition.simulator.catalogue import Catalogue
from primetime.competition.simulator.editions import WEEK_SLOTS, Edition
from primetime.competition.simulator.events import draw_events
from primetime.competition.simulator.oddities import OddUsers, with_dirt, with_odd_users
from primetime.competition.simulator.viewers import draw_viewers

BLOCK_USERS = 2000


@dataclass(frozen=True)
class World:
    """The settings and the catalogue that all the blocks of one simulation share."""

    edition: Edition
    catalogue: Catalogue
    odd_users: OddUsers
    users: int
    seed: int


@dataclass(frozen=True)
class Block:
    """Consecutive users and all their events, those of the label week included.

    `history` is `(users, history slots)` and `labels` is `(users, 28)`.
    """

    ids: range
    events: pl.DataFrame
    history: Bools
    labels: Bools


def divide(ids: range, parts: int) -> list[range]:
    """Cut `ids` into consecutive parts whose sizes differ by one at most."""
    return [ids[len(ids) * part // parts : len(ids) * (part + 1) // parts] for part in range(parts)]


def draw_blocks(world: World, ids: range, advance: Callable[[int], None] | None) -> Iterator[Block]:
    """Yield the blocks of `ids`, and report each to `advance` once the caller is done with it."""
    for part in divide(ids, -(-len(ids) // BLOCK_USERS)):
        yield _draw_block(world, part)
        if advance is not None:
            advance(len(part))


def _draw_block(world: World, ids: range) -> Block:
    edition = world.edition
    rng = np.random.default_rng(np.random.SeedSequence(world.seed, spawn_key=(ids.start,)))
    viewers = draw_viewers(rng, edition, world.catalogue, len(ids))
    viewers = with_odd_users(rng, viewers, ids, world.odd_users)
    events = draw_events(rng, edition, world.catalogue, viewers, ids)
    events = with_dirt(rng, edition, events, world.odd_users)
    # Labels come from the finished events, not the attendance, so that the files always agree.
    watched = edition.watched(ids, events["user_id"].to_numpy(), events["time"].to_numpy())
    return Block(ids, events, watched[:, :-WEEK_SLOTS], watched[:, -WEEK_SLOTS:])
