import numpy as np
import polars as pl
import pytest

from primetime import api
from support import DAY, END, HOUR, WEEK, random_events, write_competition

COLUMNS = ["user_id", "title_id", "event_time", "played_duration", "session_id", "platform"]


def competition_with(folder, rows, columns=COLUMNS):
    """The usual users, and user 60 with these events alone."""
    events = pl.concat(
        [random_events(), pl.DataFrame(rows, columns, orient="row")], how="diagonal_relaxed"
    )
    return write_competition(folder, events, test=range(45, 61))


def test_popularity_and_totals_equal_naive_counts(folder):
    past = random_events().filter(pl.col("event_time") < END)
    titles, totals = api.export(folder, "titles:popularity"), api.export(folder, "totals")
    for title in titles.iter_rows(named=True):
        plays = [row for row in past.iter_rows(named=True) if str(row["title_id"]) == title["item"]]
        seconds = np.array([play["played_duration"] for play in plays])
        length = np.quantile(seconds, 0.9, method="inverted_cdf")
        assert (title["views"], title["users"]) == (
            len(plays),
            len({play["user_id"] for play in plays}),
        )
        assert title["completion"] == pytest.approx(
            np.minimum(seconds / length, 1).mean(), rel=0.05
        )
    own = past.filter(user_id=3)
    assert totals.row(3) == (3, len(own), own["title_id"].n_unique(), own["played_duration"].sum())


def test_sessions_binges_and_platforms(tmp_path):
    rows = [
        (60, 1, END - 20 * HOUR, HOUR, 1, 0),
        (60, 1, END - 18 * HOUR, 1.75 * HOUR, 1, 0),  # A short pause: three hours in all.
        (60, 2, END - 17.5 * HOUR, 0.5 * HOUR, 2, 0),  # Another session id.
        (60, 2, END - HOUR, 0.25 * HOUR, 2, 1),  # A long pause.
    ]
    folder = competition_with(tmp_path, rows)
    weights = 0.5 ** (np.array([18, 17.5, 1]) / 168)
    sessions = api.export(folder, "sessions").select(
        "count_1w", "binges_1w", "latest_hours", "latest_events"
    )
    assert sessions.row(60) == pytest.approx((weights.sum(), weights[0], 0.25, 1))
    assert api.export(folder, "platform").select("kinds", "share_0", "share_1").row(60) == (
        2,
        0.75,
        0.25,
    )


def test_a_simulcast_has_its_release_slot(tmp_path):
    release = 2 * DAY + 9 * HOUR  # In slot 9.
    rows = [
        (user, 777, END - week * WEEK + release, 60, 1)
        for user in (*range(8), 60)
        for week in (1, 2, 3)
    ]
    folder = competition_with(tmp_path, rows, [*COLUMNS[:4], "title_in_simulcast"])
    assert api.export(folder, "simulcast:releases").filter(item="777").row(0) == ("777", 9, 1.0)
    followed = api.export(folder, "simulcast").select(
        f"release_in_slot_{slot}" for slot in range(28)
    )
    assert np.flatnonzero(followed.row(60)).tolist() == [9]


def test_features_without_their_column_are_left_out(tmp_path, capsys):
    folder = write_competition(tmp_path, random_events().select("user_id", "event_time"))
    assert set(api.features(folder)) == {
        "slot_counts",
        "light",
        "habits",
        "hours",
        "totals",
        "sessions",
    }
    told = capsys.readouterr().err
    assert "Left out duration_split, duration_start: the data has no duration column." in told
    assert "Left out titles, simulcast, deepwalk: the data has no title column." in told
