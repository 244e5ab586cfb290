"""For rows that are pairs of a user and a title: the user's history with that title."""

from datetime import datetime

import numpy as np
import polars as pl

from primetime.competition.log.history import changes
from primetime.features.base import Array, Builder, Features, History, State
from primetime.features.rates import ratio
from primetime.features.running.memories import amounts, events_of
from primetime.features.running.stream import Cutoffs, Stream
from primetime.features.running.summaries import first_of_each_day, numbers, rhythm

_OF_SHARES = (30, 120, np.inf)


class Pairs(Builder):
    """A builder of how often and how lately the user took this title, and others of its sort."""

    needs = ("pair", "item")
    seeded = False
    reads_side_inputs = True

    def transform(self, state: State, data: History, cutoff: datetime) -> Features:
        once, day = events_of(data)
        user, time, item = (once.column(name) for name in ("user", "time", "item"))
        events = Cutoffs(data.owners, data.seen_until).stream(user, time)
        days = events.where(opens := first_of_each_day(user, day))

        def alike(of_rows: Array, of_events: Array) -> tuple[Stream, Array, Array]:
            """Return the user's events that have the row's code, their order and their groups."""
            width = max(int(of_rows.max(initial=0)), int(of_events.max(initial=0))) + 1
            group = user.astype(np.int64) * width + of_events
            order = np.flatnonzero(of_events > 0)
            order = order[group[order].argsort(kind="stable")]
            rows = Cutoffs(data.owners.astype(np.int64) * width + of_rows, data.seen_until)
            return rows.stream(group[order], time[order]), order, group[order]

        def shares(name: str, own: Stream, order: Array, group: Array) -> dict[str, Array]:
            own = own.where(first_of_each_day(group, day[order]))
            return {
                f"{name}_{h:g}d": ratio(own.sum(None, h), days.sum(None, h)) for h in _OF_SHARES
            }

        own, order, pair = alike(data.item_codes, item)
        columns = rhythm(own, pair, time[order], day[order]) | shares("share", own, order, pair)
        for name, values in amounts(once).items():
            columns |= numbers(own, name, values[order])
        visit = opens.cumsum().astype(float)
        columns["visits_since_last"] = events.last(visit) - own.last(visit[order])
        is_new, is_first_today = np.zeros((2, len(user)), bool)
        is_new[order], is_first_today[order] = changes(pair), first_of_each_day(pair, day[order])
        for half_life in (60, np.inf):
            rate = events.where(is_first_today).mean(1.0 - is_new, half_life)
            columns[f"user_repeats_{half_life:g}d"] = rate
        for name, of_rows, of_titles in _sorts(data):
            columns |= shares(f"same_{name}", *alike(of_rows, of_titles.take(item)))
        return Features(data.users, {n.removesuffix("_infd"): v for n, v in columns.items()})


def _sorts(data: History) -> list[tuple[str, Array, Array]]:
    """Return each category of the titles' table, as codes for the rows and for the log's titles."""
    if "title_table" not in data.has:
        return []
    both = pl.concat(
        [table.select(pl.col(pl.String)) for table in (data.item_table(), data.title_table())]
    )
    codes = both.select(pl.all().rank("dense").fill_null(0))
    return [
        (column.name, column[: len(data.users)].to_numpy(), column[len(data.users) :].to_numpy())
        for column in codes
        if data.spec.is_used(column.name)
    ]
