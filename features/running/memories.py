"""Each log's activity, numbers, dates and common values before each row's own cutoff."""

from collections.abc import Iterator
from datetime import datetime
from itertools import combinations

import numpy as np
import polars as pl

from primetime.competition.calendar import DAY
from primetime.competition.log.known_ahead import is_known_ahead
from primetime.features import categories
from primetime.features.base import Array, Builder, Features, History, State
from primetime.features.rates import ratio
from primetime.features.running.stream import Cutoffs, Stream
from primetime.features.running.summaries import numbers, rhythm

_DATES = 5
# A value gets its share if it has this much of the events, and is among this many of its column.
_COMMON, _MOST_VALUES = 0.01, 16
_OF_SHARES = (120, 500)
_SCHEMA = pl.Schema({"log": pl.String, "column": pl.String, "value": pl.String})


class Memories(Builder):
    """A builder of what the log says of each row's user, at memories from days to years.

    Its state only says which values are common enough for a column of their own.
    """

    needs = ("clock",)
    pretrains = False
    seeded = False
    reads_side_inputs = True
    only_chooses_columns = True

    def logs(self, data: History) -> dict[str, History]:
        """Return the histories to read, by the beginning of their features' names."""
        return {"": data}

    def fit(self, data: History, cutoff: datetime) -> State:
        tables = [pl.DataFrame(schema=_SCHEMA)]
        for prefix, log in self.logs(data).items():
            some = log.last_rows().thinned(300_000)
            for name, codes, labels in _categorical(some):
                shares = np.bincount(codes, minlength=len(labels)) / max(len(codes), 1)
                top = np.argsort(-shares, kind="stable")[:_MOST_VALUES]
                values = labels.gather(top[shares[top] >= _COMMON]).drop_nulls().sort()
                tables.append(
                    pl.select(log=pl.lit(prefix), column=pl.lit(name), value=values)[: len(values)]
                )
        return {"common": pl.concat(tables)}

    def transform(self, state: State, data: History, cutoff: datetime) -> Features:
        columns: dict[str, Array] = {}
        for prefix, log in self.logs(data).items():
            found = _of_log(log, state["common"].filter(log=prefix))
            columns |= {prefix + name: values for name, values in found.items()}
        return Features(data.users, columns)


class FurtherLogs(Memories):
    """A builder of the same for each log under [logs], whose name its features begin with."""

    needs = ("logs",)

    def logs(self, data: History) -> dict[str, History]:
        return {f"{name}.": log for name, log in data.logs.items()}


def events_of(data: History) -> tuple[History, Array]:
    """Return a history with each event that any of the rows sees, once, and each one's day."""
    once = data.last_rows()
    return once, once.column("slot") // data.calendar.slots_a_day


def amounts(data: History) -> dict[str, Array]:
    """Return the log's columns of numbers that are no ids."""
    found = {"duration": data.column("duration")} if "duration" in data.has else {}
    for name in _used(data, "number"):
        if not categories.NAMED_AS_ID.search(name):
            found[name] = data.column(f"+{name}").astype(float)
    return found


def _used(data: History, kind: str) -> list[str]:
    return [n for n, own in data.further_columns.items() if own == kind and data.spec.is_used(n)]


def _of_log(data: History, common: pl.DataFrame) -> dict[str, Array]:
    (once, day), rows = events_of(data), Cutoffs(data.owners, data.seen_until)
    user, time = once.column("user"), once.column("time")
    events = rows.stream(user, time)
    columns = rhythm(events, user, time, day)
    for name, values in amounts(once).items():
        columns |= numbers(events, name, values)
    for name, codes, labels in _categorical(once):
        for value in common.filter(column=name)["value"]:
            has_it = (labels == value).fill_null(False).to_numpy().take(codes)
            columns |= _shares(events, f"{name}_share_{value}", has_it, name != "item")
    return columns | _dates(once, rows)


def _shares(events: Stream, name: str, has_it: Array, in_detail: bool) -> dict[str, Array]:
    own = events.where(has_it)
    half_lives = _OF_SHARES if in_detail else _OF_SHARES[-1:]
    return {f"{name}_{h}d": ratio(own.sum(None, h), events.sum(None, h)) for h in half_lives}


def _categorical(data: History) -> Iterator[tuple[str, Array, pl.Series]]:
    """Yield each column of categories or ids: its name, each event's code, and the codes' text."""
    for name in _used(data, "text"):
        yield name, data.column(f"+{name}"), data.labels(f"+{name}")
    for name in filter(categories.NAMED_AS_ID.search, _used(data, "number")):
        values, codes = np.unique(data.column(f"+{name}"), return_inverse=True)
        labels = pl.Series(values, nan_to_null=True).cast(pl.String).str.strip_suffix(".0")
        yield name, codes, labels
    for role in ("item", "platform"):
        if role in data.has:
            yield role, data.column(role), data.labels(role)
    if "title_table" in data.has:
        for column in data.title_table().select(pl.col(pl.String)):
            if data.spec.is_used(column.name):
                labels = column.unique().sort()
                ranks = column.rank("dense").fill_null(0) - (not column.has_nulls())
                yield column.name, ranks.to_numpy().take(data.column("item")), labels


def _dates(once: History, rows: Cutoffs) -> dict[str, Array]:
    """Return the days since each date of an event, and the spans between any two of them."""
    user, time = once.column("user"), once.column("time")
    dates = {name: once.column(f"+{name}") for name in _used(once, "time")[:_DATES]}
    # A date that lies after its event becomes known only when it comes.
    known = {
        n: time if is_known_ahead(once.spec, n) else np.fmax(time, once.known_at(v))
        for n, v in dates.items()
    }
    columns = {}
    for name, values in dates.items():
        filled = rows.stream(user, known[name]).where(~np.isnan(values))
        columns[f"{name}_days_ago"] = (rows.time - filled.highest(values)) / DAY
        columns[f"{name}_missing"] = rows.stream(user, time).count - filled.count
    dates, known = {"time": time} | dates, {"time": time} | known
    for first, second in combinations(dates, 2):
        span = (dates[second] - dates[first]) / DAY
        events = rows.stream(user, np.maximum(known[first], known[second]))
        columns |= numbers(events, f"{second}_less_{first}", span, sums=False)
    return columns
