"""Featuretools' features for the train and test rows of a contest: FOLDER.

They are nine aggregates of each log at each row's cutoff. No model is fitted.
"""

import sys
import tomllib
from pathlib import Path

import featuretools
import pandas as pd

AGGREGATES = ["count", "sum", "mean", "std", "min", "max", "last"]
AGGREGATES += ["time_since_first", "time_since_last"]


def main(folder: Path) -> None:
    keys = tomllib.loads((folder / "competition.toml").read_text("utf-8"))
    columns = {"user": "user_id", "time": "event_time"} | keys.get("columns", {})
    user, time, cutoff = columns["user"], columns["time"], keys["rows"]["cutoff"]
    files = (folder / name for name in (keys["labels"], keys["test"]))
    rows = pd.concat([pd.read_csv(file, parse_dates=[cutoff]) for file in files], ignore_index=True)
    logs = {
        name: pd.read_csv(folder / log["events"], parse_dates=[time])
        for name, log in ({"events": keys} | keys.get("logs", {})).items()
    }
    users = pd.concat([table[[user]] for table in (rows, *logs.values())]).drop_duplicates()
    data = featuretools.EntitySet()
    data.add_dataframe(users, "users", user)
    for name, log in logs.items():
        data.add_dataframe(log, name, "event", make_index=True, time_index=time)
        data.add_relationship("users", user, name, user)
    matrix, _ = featuretools.dfs(
        entityset=data,
        target_dataframe_name="users",
        cutoff_time=pd.DataFrame({user: rows[user], "time": rows[cutoff]}).drop_duplicates(),
        agg_primitives=AGGREGATES,
        trans_primitives=[],
        include_cutoff_time=False,
        max_depth=1,
    )
    print(f"Featuretools: {len(matrix):,} rows, {matrix.shape[1]} features.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
