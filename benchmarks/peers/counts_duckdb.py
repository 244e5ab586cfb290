"""Slot counts from one DuckDB query: FIRST_SECOND WEEKS OUT FILE...

The query counts by one integer key, and its cells are then laid out as the table.
"""

import sys
from pathlib import Path

import duckdb
import numpy as np
import polars as pl

QUERY = """
    WITH began AS (
        SELECT user_id, floor(greatest(
            event_time - least(greatest(played_duration, 0), 86400) - {first}, 0
        ) / 3600)::INTEGER AS hour
        FROM read_csv($files, header = true, auto_detect = false, columns = {columns})
        WHERE event_time >= {first} AND event_time < {end}
    )
    SELECT
        (hour // 24 * 4 + greatest(hour % 24 // 4 - 2, (hour % 24 >= 8)::INTEGER)) * 1048576
            + user_id AS cell,
        count(*)::INTEGER AS events
    FROM began GROUP BY cell
"""


def main(first: str, weeks: str, out: str, *files: str) -> None:
    duckdb.execute("SET preserve_insertion_order = false")
    with Path(files[0]).open(encoding="utf-8") as file:
        names = file.readline().strip().split(",")
    types = {name: "DOUBLE" if name == "event_time" else "INTEGER" for name in names}
    query = QUERY.format(columns=types, first=int(first), end=int(first) + int(weeks) * 604_800)
    cells = duckdb.execute(query, {"files": list(files)}).fetchnumpy()
    slot, user = cells["cell"] >> 20, cells["cell"] & (1 << 20) - 1
    table = np.zeros((int(weeks) * 28, user.max() + 1), np.int32)
    table[slot, user] = cells["events"]
    columns = {f"time_slot_{slot}": counts for slot, counts in enumerate(table)}
    pl.DataFrame({"user_id": np.arange(table.shape[1]), **columns}).write_parquet(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
