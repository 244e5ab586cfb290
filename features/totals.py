"""A user's totals: views, distinct titles and seconds played."""

from datetime import datetime

from primetime.features.base import Builder, Features, History, State
from primetime.features.rates import user_counts, user_sums


class Totals(Builder):
    """A builder of each user's total views, distinct titles and seconds played."""

    seeded = False

    def transform(self, state: State, data: History, cutoff: datetime) -> Features:
        users, row = len(data.users), data.column("row")
        columns = {"views": user_counts(row, users)}
        if "item" in data.has:
            columns["titles"] = user_counts(data.titles.row, users)
        if "duration" in data.has:
            columns["seconds"] = user_sums(row, data.column("duration"), users)
        return Features(data.users, columns)
