"""Give each push a title, from a submission of a `titles` competition."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from primetime.competition.reading.answers import read_answers, split_titles
from primetime.competition.reading.cells import id_keys
from primetime.runtime import progress
from primetime.runtime.errors import PrimetimeError
from primetime.submissions.schedule import Schedule


def with_titles(schedule: Schedule, file: Path) -> Schedule:
    """Add the column `title`: a user's first push gets their best title, the next their second.

    A user without a list gets the titles that most lists have at their top.
    """
    grid, pushes = read_answers(file), schedule.table
    lists = split_titles(pl.Series(grid.values[:, 0], dtype=pl.String))
    users, listed = id_keys([pushes.to_series().cast(pl.String), grid.ids])
    tops = lists.list.head(3).explode().drop_nulls().alias("title")
    # One number a user, some with decimals, is the submission of another kind.
    are_numbers = (
        lists.list.len().le(1).all() and not tops.cast(pl.Float64, strict=False).has_nulls()
    )
    if tops.is_empty() or (are_numbers and tops.str.contains(".", literal=True).any()):
        raise PrimetimeError(f"{grid.name} has no titles. Expected the submission of a titles run.")
    popular = tops.value_counts().sort("count", "title", descending=[True, False])["title"][:12]
    rows = users.replace_strict(listed, pl.int_range(len(listed), eager=True), default=None)
    table = pl.DataFrame({"user": users, "own": lists.gather(rows)})
    lacking = table.filter(pl.col("own").list.len().fill_null(0) == 0)["user"].n_unique()
    if lacking and lacking == users.n_unique():
        raise PrimetimeError(f'{grid.name} has none of the users to push to, such as "{users[0]}".')
    if lacking:
        progress.say(f"Popular titles go to {progress.count(lacking, 'user')} not in {grid.name}.")
    own = pl.when(pl.col("own").list.len() > 0).then("own").otherwise(pl.lit(popular.implode()))
    turn = pl.int_range(pl.len()).over("user")
    titles = table.select(title=own.list.get(turn % own.list.len()))
    return replace(schedule, table=pushes.hstack(titles))
