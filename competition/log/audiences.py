"""Who has watched each title: how many, how many of them again, and since when."""

import polars as pl

from primetime.competition.calendar import DAY
from primetime.competition.log.history import History


def audiences(data: History) -> pl.DataFrame:
    """Return each watched `title` with its `viewers`, its `repeaters` and its `age` in days.

    A repeater came back to it half a day or more later. The age counts from its first event.
    """
    parts, ago = [], pl.col("ago")
    for block in data.blocks():
        events = pl.DataFrame({name: block.column(name) for name in ("row", "item", "time")})
        parts.append(
            events.filter(pl.col("item") > 0)
            .with_columns(ago=(int(data.edges[-1]) - pl.col("time")) / DAY)
            .group_by("row", "item")
            .agg(age=ago.max(), again=ago.max() - ago.min() >= 0.5)
            .group_by("item")
            .agg(pl.col("age").max(), viewers=pl.len(), repeaters=pl.col("again").sum())
        )
    found = (
        pl.concat(parts)
        .group_by("item")
        .agg(pl.col("age").max(), pl.col("viewers", "repeaters").sum())
    )
    return found.with_columns(title=data.text("item", found["item"])).drop("item")
