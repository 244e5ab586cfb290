"""A user's totals: views, distinct titles and seconds played."""

from datetime import datetime

import numpy as np

from primetime.features.base import Builder, Features, History, State


class Totals(Builder):
    def transform(self, state: State, data: History, cutoff: datetime) -> Features:
        events = data.events("row", "duration", *data.has & {"item"})
        users, row = len(data.users), events["row"].to_numpy()
        columns = {"views": np.bincount(row, minlength=users)}
        if "item" in data.has:
            watched = events.select("row", "item").drop_nulls().unique()
            columns["titles"] = np.bincount(watched["row"].to_numpy(), minlength=users)
        if "duration" in data.has:
            columns["seconds"] = np.bincount(row, events["duration"].to_numpy(), users)
        return Features(data.users, columns)
