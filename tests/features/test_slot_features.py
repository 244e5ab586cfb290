"""The slot features against a naive implementation that shares no code with them."""

import numpy as np
import polars as pl
import pytest

from primetime import api
from primetime.kinds import load_task
from support import DAY, END, HOUR, WEEK, naive_slot, random_events, write_competition

WEEKS = 6
START = END - WEEKS * WEEK
# Time and duration: on an edge, either side of it, through several slots, and past both ends.
BOUNDARIES = [
    (END - DAY, 0),
    (END - DAY, 60),
    (END - DAY - 0.001, 60),
    (END - DAY + 60, 60),
    (END - DAY + 60, 60.001),
    (END - 2 * DAY + 17 * HOUR, 23 * HOUR),
    (END - 3 * DAY, 10**6),
    (END - 3 * DAY, -50),
    (START, 100),
    (START + 0.001, 100),
    (END - 0.001, 100),
    (END, 100),
    (END + 50, 100),
]


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    edge = pl.DataFrame(
        [(7, *pair) for pair in BOUNDARIES],
        {"user_id": int, "event_time": float, "played_duration": float},
        orient="row",
    )
    events = pl.concat([random_events(), edge], how="diagonal_relaxed")
    rows = events.select("user_id", "event_time", "played_duration").rows()
    visible = [
        (user, at, min(max(seconds, 0), DAY)) for user, at, seconds in rows if START <= at < END
    ]
    return write_competition(tmp_path_factory.mktemp("slots"), events, test=range(45, 61)), visible


def naive(visible):
    tables = {
        name: np.zeros((61, WEEKS * 28))
        for name in ("slot_counts", "duration_start", "duration_split", "light")
    }
    edges = [
        START + day * DAY + hour * HOUR for day in range(WEEKS * 7) for hour in (0, 8, 16, 20)
    ] + [END]
    for user, at, seconds in visible:
        began = max(naive_slot(at - seconds) + WEEKS * 28, 0)
        tables["slot_counts"][user, began] += 1
        tables["duration_start"][user, began] += seconds
        tables["light"][user, naive_slot(at)] = 1
        for slot in range(WEEKS * 28):
            tables["duration_split"][user, slot] += max(
                min(at, edges[slot + 1]) - max(at - seconds, edges[slot]), 0
            )
    return tables


def test_time_features(case):
    folder, visible = case
    for name, expected in naive(visible).items():
        table = api.export(folder, name)
        assert table.columns == ["user_id", *(f"time_slot_{slot}" for slot in range(WEEKS * 28))]
        assert table["user_id"].to_list() == list(range(61))
        np.testing.assert_allclose(
            table.drop("user_id").to_numpy(), expected, rtol=1e-6, atol=1e-5, err_msg=name
        )


def test_habits(case):
    folder, visible = case
    table = api.export(folder, "habits")
    for user in (0, 7, 59):
        slots = sorted({naive_slot(at) for who, at, _ in visible if who == user})
        weeks = range(slots[0] // 28, 0)
        weight = {week: 0.5 ** ((-1 - week) / 3) for week in weeks}
        rate = [
            sum(weight[w] for w in weeks if w * 28 + slot in slots) / sum(weight.values())
            for slot in range(28)
        ]
        expected = {
            "slot_rate_3w_5": rate[5],
            "part_rate_3w_5": np.mean(rate[1::4]),
            "day_rate_3w_5": np.mean(rate[4:8]),
            "neighbour_rate_3w_0": (rate[27] + rate[1]) / 2,
            "overall_rate_3w": np.mean(rate),
            "active_last_week": sum(slot >= -28 for slot in slots),
            "slots_since_event": -slots[-1],
            "tenure": -slots[0],
            "silence_over_gap": -slots[-1] / np.diff(slots).mean(),
        }
        assert table.select(list(expected)).row(user, named=True) == pytest.approx(
            expected, rel=1e-5
        )
    assert table.select("overall_rate_3w", "tenure").row(60) == (0, None)


def test_hours(case):
    folder, visible = case
    table = api.export(folder, "hours")
    for user in (0, 7, 59):
        days = sorted({int((at - END) // DAY) for who, at, _ in visible if who == user})
        last = max(at for who, at, _ in visible if who == user)
        expected = (len(days), days[-1] - days[-2], -((last - END) // HOUR))
        assert table.select("active_days", "day_gap_1", "hours_since_event").row(user) == expected
    favourite = np.bincount([naive_slot(at) % 4 for who, at, _ in visible if who == 0]).argmax()
    assert np.argmax(table.select(f"hour_lift_1h_{slot}" for slot in range(4)).row(0)) == favourite


def test_a_thinned_history_has_every_nth_user_and_a_small_one_has_all(tmp_path):
    task = load_task(write_competition(tmp_path, random_events()))
    data = task.history(task.known(0))
    assert np.array_equal(data.thinned().users, data.users)
    assert np.array_equal(data.thinned(int(data.counts.sum()) // 3).users, data.users[::3])
