"""Sessions and binges."""

from datetime import datetime

import numpy as np
import polars as pl

from primetime.competition.calendar import HOUR
from primetime.features.base import Builder, Features, History, State
from primetime.features.rates import user_means

PAUSE = HOUR // 2
BINGE_HOURS = 2


class Sessions(Builder):
    """A session ends with its session id, if there are any, and with a pause of half an hour.

    A binge is a session of two hours or more.
    """

    needs = ("clock",)

    def transform(self, state: State, data: History, cutoff: datetime) -> Features:
        events = data.events("row", "start", "time", *sorted(data.has & {"session", "item"}))
        opens = pl.col("start") - pl.col("time").shift() > PAUSE
        for name in {"row", "session"}.intersection(events.columns):
            opens |= pl.col(name).ne_missing(pl.col(name).shift())
        first = np.flatnonzero(events.select(opens.fill_null(True)).to_series().to_numpy())
        size = np.diff(first, append=len(events))
        last = first + size - 1
        row, stop = events["row"].to_numpy()[first], events["time"].to_numpy()[last]
        hours = (stop - events["start"].to_numpy()[first]) / HOUR
        weeks_ago = (data.edges[-1] - stop) / (168 * HOUR)

        users, binge = len(data.users), (hours >= BINGE_HOURS).astype(float)
        usual, lately = 0.5 ** (weeks_ago / 8), 0.5**weeks_ago
        latest = (np.diff(row, append=-1) != 0).astype(float)
        columns = {
            "count_8w": np.bincount(row, usual, users),
            "count_1w": np.bincount(row, lately, users),
            "hours": user_means(row, hours, users, usual),
            "log_events": user_means(row, np.log(size), users, usual),
            "latest_hours": user_means(row, hours, users, latest),
            "latest_events": user_means(row, size.astype(float), users, latest),
            "binge_share": user_means(row, binge, users, usual),
            "binges_1w": np.bincount(row, binge * lately, users),
        }
        if "item" in data.has:
            same = events["item"].gather(first) == events["item"].gather(last).shift()
            goes_on = np.where(
                np.diff(row, prepend=-1) == 0, same.cast(pl.Float64).to_numpy(), np.nan
            )
            columns["same_title_share"] = user_means(row, goes_on, users, 0.5 ** (weeks_ago / 2))
        return Features(data.users, {name: v.astype(np.float32) for name, v in columns.items()})
