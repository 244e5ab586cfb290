"""A peer's submission for a cut: FOLDER TARGET CUTOFF OUT.

churn and active_days are Featuretools' with LightGBM, and titles are the ALS of `implicit`.
"""

import sys
from typing import Any

import pandas as pd

HORIZON, RECENT = pd.Timedelta(weeks=4), pd.Timedelta(weeks=8)


def by_featuretools(events: Any, users: Any, cutoff: Any, target: str) -> Any:
    """Learn at three earlier cutoffs, from features of depth 2 over all history and four weeks."""
    import featuretools
    import lightgbm

    data = featuretools.EntitySet()
    rows = events.assign(event=range(len(events)), date=events["event_time"].dt.dayofyear)
    kinds = {"title_id": "Categorical", "date": "Categorical"}
    data.add_dataframe(rows, "events", "event", time_index="event_time", logical_types=kinds)
    data.normalize_dataframe("events", "users", "user_id")

    def features(ids: Any, time: Any) -> Any:
        settings = {
            "entityset": data,
            "target_dataframe_name": "users",
            "cutoff_time": pd.DataFrame({"user_id": ids, "time": time}),
            "agg_primitives": ["count", "num_unique", "time_since_last", "time_since_first"],
            "trans_primitives": ["week"],
            "include_cutoff_time": False,
            "max_depth": 2,
        }
        parts = (featuretools.dfs(**settings, training_window=w)[0] for w in (None, "28 days"))
        return pd.concat([part.loc[ids].astype(float) for part in parts], axis=1).to_numpy()

    matrices, labels = [], []
    for time in (cutoff - n * HORIZON for n in (1, 2, 3)):
        ids = events[events["event_time"].between(time - RECENT, time, "left")]["user_id"].unique()
        ahead = events[events["event_time"].between(time, time + HORIZON, "left")]
        days = (
            ahead["event_time"].dt.date.groupby(ahead["user_id"]).nunique().reindex(ids).fillna(0)
        )
        matrices.append(pd.DataFrame(features(ids, time)))
        labels.append(days == 0 if target == "churn" else days)
    settings = {"objective": "binary" if target == "churn" else "poisson", "verbosity": -1}
    settings |= {"learning_rate": "0.03", "num_leaves": "12"}
    trees = lightgbm.train(settings, lightgbm.Dataset(pd.concat(matrices), pd.concat(labels)), 250)
    return trees.predict(features(users, cutoff))


def by_als(events: Any, users: Any) -> Any:
    """Return twelve titles for each user from ALS with its defaults.

    Titles that a user has seen are left out if people hardly ever repeat one.
    """
    from implicit.als import AlternatingLeastSquares
    from scipy.sparse import csr_matrix

    (user, ids), (item, titles) = (pd.factorize(events[name]) for name in ("user_id", "title_id"))
    counts = csr_matrix(([1.0] * len(user), (user, item)))
    model = AlternatingLeastSquares(random_state=0)
    model.fit(counts, show_progress=False)
    rows = ids.get_indexer(users)
    are_new = (counts.data > 1).mean() < 0.02
    found, _ = model.recommend(rows, counts[rows], 12, filter_already_liked_items=are_new)
    return [" ".join(map(str, titles[listed])) for listed in found]


if __name__ == "__main__":
    folder, name, day, out = sys.argv[1:]
    log = pd.read_csv(f"{folder}/events.csv")
    wanted = pd.read_csv(f"{folder}/sample.csv")["user_id"].to_numpy()
    if name == "titles":
        answers = by_als(log, wanted)
    else:
        log["event_time"] = pd.to_datetime(log["event_time"])
        answers = by_featuretools(log, wanted, pd.Timestamp(day), name)
    pd.DataFrame({"user_id": wanted, name: answers}).to_csv(out, index=False)
