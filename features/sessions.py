"""Sessions and binges."""

from datetime import datetime

import numpy as np

from primetime.competition.calendar import HOUR
from primetime.competition.log.history import changes
from primetime.features.base import Builder, Features, History, State
from primetime.features.rates import user_means, user_sums

PAUSE = HOUR // 2
BINGE_HOURS = 2


class Sessions(Builder):
    """A builder of features on each user's sessions and binges.

    A session ends when its session id changes, if there are ids, or after a pause of half an hour.

    A binge is a session of two hours or more.
    """

    needs = ("clock", "one cutoff")
    seeded = False

    def transform(self, state: State, data: History, cutoff: datetime) -> Features:
        start, stop = data.column("start"), data.column("time")
        opens = changes(data.column("row"))
        opens[1:] |= start[1:] - stop[:-1] > PAUSE
        if "session" in data.has:
            opens |= changes(data.column("session"))
        first = np.flatnonzero(opens)
        last = np.flatnonzero(np.roll(opens, -1))
        row, stop = data.column("row").take(first), stop.take(last)
        size = (last - first + 1).astype(np.float32)
        hours = ((stop - start.take(first)) / HOUR).astype(np.float32)
        weeks_ago = (data.edges[-1] - stop).astype(np.float32) / np.float32(168 * HOUR)

        users, binge = len(data.users), (hours >= BINGE_HOURS).astype(np.float32)
        usual, lately = np.exp2(weeks_ago / -8), np.exp2(-weeks_ago)
        new_user = changes(row)
        latest = np.flatnonzero(np.roll(new_user, -1))
        columns = {
            "count_8w": user_sums(row, usual, users),
            "count_1w": user_sums(row, lately, users),
            "hours": user_means(row, hours, users, usual),
            "log_events": user_means(row, np.log(size), users, usual),
            "latest_hours": user_means(row[latest], hours[latest], users),
            "latest_events": user_means(row[latest], size[latest], users),
            "binge_share": user_means(row, binge, users, usual),
            "binges_1w": user_sums(row, binge * lately, users),
        }
        if "item" in data.has:
            item = data.column("item")
            opening, before = item.take(first), np.roll(item.take(last), 1)
            weight = np.exp2(weeks_ago.clip(0, 200) / -2) * (
                ~new_user & (opening > 0) & (before > 0)
            )
            goes_on = (opening == before).astype(np.float32)
            columns["same_title_share"] = user_means(row, goes_on, users, weight)
        return Features(data.users, columns)
