"""Turn attendance into playback events.

A sitting is one user's viewing in one slot: one title on one device, and one or more events. A
session is a sitting together with those that it runs on into.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from primetime.competition.simulator.arrays import Bools, Ints, changes, run_heads, running_sum
from primetime.competition.simulator.catalogue import Catalogue, latest_episode, pick_titles
from primetime.competition.simulator.editions import DAY_SLOTS, HOUR, SECOND, Edition
from primetime.competition.simulator.viewers import LEAD_SLOTS, NO_TITLE, Viewers

# A category's code is its position here, and the values are shares.
PLATFORMS = {"Android": 0.38, "Web": 0.25, "iOS": 0.3, "TV": 0.07}
CONNECTIONS = {
    "wifi": 0.55,
    "cellular 4G": 0.27,
    "offline": 0.05,
    "online": 0.04,
    "cellular": 0.03,
    "cellular 3G": 0.02,
    "unknown": 0.015,
    "ethernet": 0.01,
    "cellular unknown": 0.006,
    "cellular 2G": 0.004,
    "vpn": 0.003,
    "other": 0.002,
}
FINISHING_TRIGGERS = {"video ended": 0.6, "next episode": 0.4}
OTHER_TRIGGERS = {
    "pause": 0.36,
    "seek": 0.33,
    "leave": 0.14,
    "interrupt": 0.05,
    "background": 0.04,
    "error": 0.02,
    "change episode": 0.02,
    "previous episode": 0.01,
    "change quality": 0.01,
    "change subtitle": 0.01,
    "cast": 0.005,
    "timeout": 0.005,
}
TRIGGERS = (*FINISHING_TRIGGERS, *OTHER_TRIGGERS)

DEVICES = (0.75, 0.2, 0.05)
USUAL_CONNECTION = 0.8
SESSION_RUN_ON = 0.4
TITLE_SWITCH = 0.4
FINISH_RATE = 0.35


@dataclass(frozen=True)
class Sittings:
    """The sittings of a block of users, ordered by user and then slot.

    Every array is `(sittings,)`. `user` is a row of the block.
    """

    user: Ints
    slot: Ints
    title: Ints
    opens_session: Bools


def draw_events(
    rng: np.random.Generator, edition: Edition, catalogue: Catalogue, viewers: Viewers, ids: range
) -> pl.DataFrame:
    """Return one row per event, with the columns of both editions and categories as codes.

    `time` is when playback stopped, in epoch milliseconds, and lies inside the sitting's slot.
    """
    sittings = _sittings(rng, catalogue, viewers)
    sizes = rng.geometric(1 / edition.audience.events_per_sitting, len(sittings.user))
    sitting = np.repeat(np.arange(len(sizes)), sizes)
    user, title = sittings.user[sitting], sittings.title[sitting]

    finished = rng.random(len(sitting)) < FINISH_RATE
    share = np.where(finished, rng.uniform(0.6, 1, len(sitting)), rng.random(len(sitting)) ** 4 / 2)
    played = (share * catalogue.episode_seconds[title] * SECOND).astype(np.int64) + SECOND
    time, played = _place(rng, edition, sittings, sitting, played, len(ids))

    device, platform, connection = _equipment(rng, sittings, len(ids))
    session = running_sum(sittings.opens_session, changes(sittings.user)) - 1
    trigger = np.where(
        finished,
        _codes(rng, FINISHING_TRIGGERS, len(sitting)),
        _codes(rng, OTHER_TRIGGERS, len(sitting)) + len(FINISHING_TRIGGERS),
    )
    events = pl.DataFrame(
        {
            "user_id": ids.start + user,
            "device_id": (ids.start + user) * len(DEVICES) + device[sitting],
            "session_id": session[sitting],
            "title_id": title,
            "time": time,
            "played_duration": np.maximum(played // SECOND, 1),
            "action_trigger": trigger,
            "platform": platform[sitting],
            "internet_connection_type": connection[sitting],
            "title_in_simulcast": catalogue.simulcast[title],
            "episode_number": _episodes(catalogue, user, title, sittings.slot[sitting], finished),
            "series_total_episodes_count": catalogue.episodes[title],
        }
    )
    return events.filter(pl.col("time") >= edition.origin - edition.lead)


def _sittings(rng: np.random.Generator, catalogue: Catalogue, viewers: Viewers) -> Sittings:
    user, column = np.nonzero(viewers.watching)
    new_user = changes(user)
    adjacent = ~new_user & (np.diff(column, prepend=0) == 1)
    runs_on = adjacent & (rng.random(len(user)) < SESSION_RUN_ON)

    switches = new_user | (~runs_on & (rng.random(len(user)) < TITLE_SWITCH))
    series = pick_titles(rng, catalogue, viewers.taste[user], ~catalogue.weekly)
    appointment = viewers.appointment[user, column]
    title = np.where(appointment == NO_TITLE, series[run_heads(switches)], appointment)
    return Sittings(user, column - LEAD_SLOTS, title, ~runs_on)


def _place(
    rng: np.random.Generator,
    edition: Edition,
    sittings: Sittings,
    sitting: Ints,
    played: Ints,
    users: int,
) -> tuple[Ints, Ints]:
    """Lay each sitting's events end to end, and return when they stop and how long they play.

    Only the stops must lie inside the slot, so a first event may begin in the slot before.
    """
    opens = changes(sitting)
    start = edition.slot_start(sittings.slot)
    length = edition.slot_start(sittings.slot + 1) - start
    squeeze = np.minimum(1, 0.9 * length / np.bincount(sitting, weights=played))
    played = (played * squeeze[sitting]).astype(np.int64)

    first = played[opens]
    after_first = running_sum(played, opens) - first[sitting]
    latest = length - 1 - after_first[np.roll(opens, -1)]

    favourite = rng.random((users, DAY_SLOTS))[sittings.user, sittings.slot % DAY_SLOTS]
    wanted = favourite * length + rng.normal(0, 0.75 * HOUR, len(start))
    # Reflected at both ends: clipping would pile events up on the slot's boundaries.
    first_stop = np.abs(latest - np.abs(latest - np.abs(wanted))) % latest

    # A session that runs on has one event across the boundary, shared out between the two slots.
    inside = rng.random(len(start)) * first
    continued = ~sittings.opens_session
    first_stop = np.where(np.roll(continued, -1), latest - np.roll(first - inside, -1), first_stop)
    first_stop = np.where(continued, inside, first_stop)
    offset = np.clip(first_stop, 0, latest).astype(np.int64)
    return (start + offset)[sitting] + after_first, played


def _episodes(catalogue: Catalogue, user: Ints, title: Ints, slot: Ints, finished: Bools) -> Ints:
    """Number each event's episode: the newest of a simulcast, otherwise the next unfinished."""
    done = running_sum(finished, changes(user) | changes(title)) - finished
    in_order = done % catalogue.episodes[title] + 1
    return np.where(catalogue.weekly[title], latest_episode(catalogue, title, slot), in_order)


def _equipment(rng: np.random.Generator, sittings: Sittings, users: int) -> tuple[Ints, Ints, Ints]:
    """Return each sitting's device, platform and connection, which last for a whole session."""
    count = len(sittings.user)
    session = run_heads(sittings.opens_session)
    device = rng.choice(len(DEVICES), count, p=DEVICES)[session]
    owned = sittings.user * len(DEVICES) + device
    platform = _codes(rng, PLATFORMS, users * len(DEVICES))[owned]
    usual = _codes(rng, CONNECTIONS, users * len(DEVICES))[owned]
    at_home = rng.random(count) < USUAL_CONNECTION
    return device, platform, np.where(at_home, usual, _codes(rng, CONNECTIONS, count))[session]


def _codes(rng: np.random.Generator, shares: dict[str, float], count: int) -> Ints:
    return rng.choice(len(shares), count, p=list(shares.values()))
