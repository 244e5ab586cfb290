from collections import Counter
from datetime import datetime, time, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from primetime import api
from primetime.kinds import load_task
from primetime.submissions.push_times import NEVER, Quiet, push_times
from primetime.submissions.schedule import COMMONEST, MODEL, POPULAR, Rules, calibration, pick
from support import (
    END,
    HOUR,
    SLOTS,
    labels_of,
    naive_slot,
    random_events,
    write_competition,
    write_log,
)


@pytest.fixture(scope="module")
def taipei(tmp_path_factory):
    folder = write_competition(
        tmp_path_factory.mktemp("push"), extra='audience_timezone = "Asia/Taipei"'
    )
    api.oof(folder, "decay")
    return folder


def test_a_schedule_keeps_every_rule(taipei, tmp_path):
    found = api.schedule(
        taipei, out=tmp_path / "out.csv", pushes=4, gap="30h", quiet="23-7:30", threshold=0.3
    )
    pushes = pl.read_csv(tmp_path / "out.csv")
    assert pushes.columns == ["user_id", "slot", "time", "probability"]
    assert 0 < pushes["user_id"].n_unique() == found.reached < found.users == 15
    assert pushes["probability"].min() >= 0.3
    for (user,), own in pushes.group_by("user_id"):
        times = list(map(datetime.fromisoformat, own["time"]))
        assert user >= 45
        assert len(times) <= 4
        assert [naive_slot(at.timestamp()) for at in times] == own["slot"].to_list()
        assert all(at.utcoffset() == timedelta(hours=8) for at in times)
        assert all(time(7, 30) <= at.time() < time(23) for at in times)
        assert all(later - earlier >= timedelta(hours=30) for earlier, later in pairwise(times))
    nobody = api.schedule(taipei, threshold=1)
    assert (nobody.table.height, nobody.reached, nobody.hit_rates) == (0, 0, {})


@pytest.mark.parametrize("zone", ["Asia/Taipei", "Asia/Kolkata", "America/Santiago"])
def test_push_times_equal_a_naive_count_of_hours(taipei, zone):
    def hour(at):
        return datetime.fromtimestamp(at, ZoneInfo(zone)).hour

    events = random_events().filter(pl.col("event_time") < END).select("user_id", "event_time")
    visits = {(user, naive_slot(at), hour(at)) for user, at in events.rows()}
    own = Counter((user, slot % 28, h) for user, slot, h in visits)
    daily = Counter((user, h) for user, _, h in visits)
    everyone = Counter((slot % 28, h) for _, slot, h in visits)
    task = load_task(taipei)
    times = push_times(task.history(task.everyone(0)), zone, Quiet(time(22), time(8)))
    for slot in range(28):
        halves = (END + half * 1800 for half in range(336))
        allowed = [at for at in halves if naive_slot(at) == slot and 8 <= hour(at) < 22]
        for user in range(60):
            keys = {
                at: (own[user, slot, hour(at)], daily[user, hour(at)], everyone[slot, hour(at)])
                for at in allowed
            }
            if allowed:
                assert keys[times[user, slot] / 1e6] == max(keys.values())
            else:
                assert times[user, slot] == NEVER


def test_hit_rates_equal_a_naive_count(taipei):
    events = random_events()
    active = {
        (u, naive_slot(at)) for u, at in events.select("user_id", "event_time").rows() if u < 45
    }
    own = Counter((user, slot % 28) for user, slot in active if slot < 0)
    popular = Counter(slot % 28 for _, slot in active if slot < 0)
    truth = labels_of(events, range(45)).select(SLOTS).to_numpy()
    chance = api.export(taipei, "oof:decay").select(SLOTS).to_numpy()
    keys = {
        MODEL: lambda user, slot: chance[user, slot],
        POPULAR: lambda user, slot: popular[slot],
        COMMONEST: lambda user, slot: (own[user, slot], popular[slot]),
    }
    found = api.schedule(taipei, pushes=1, quiet=None, threshold=0)
    assert found.tested == 45
    for name, key in keys.items():
        best = [max(range(28), key=lambda slot: key(user, slot)) for user in range(45)]
        assert found.hit_rates[name] == pytest.approx(truth[range(45), best].mean())


def test_no_push_is_timed_before_the_log_ends(tmp_path):
    events = random_events().filter(pl.col("event_time") < END + 14 * HOUR)
    api.oof(write_log(tmp_path, events), "decay")
    times = api.schedule(tmp_path, pushes=28, gap=0, quiet=None, threshold=0).table["time"]
    assert (
        0 < datetime.fromisoformat(times.min()).timestamp() - events["event_time"].max() < 2 * HOUR
    )


@given(st.integers(0, 999), st.integers(1, 30), st.integers(0, 100))
def test_picking_equals_a_plain_loop(seed, pushes, gap):
    random = np.random.default_rng(seed)
    liking, times = random.random(28), np.arange(28) * 6 * HOUR * 10**6
    times[random.random(28) < 0.3], chosen = NEVER, []
    for slot in np.argsort(-liking):
        apart = all(abs(times[slot] - times[other]) >= gap * HOUR * 10**6 for other in chosen)
        chosen += [slot] * bool(times[slot] != NEVER and apart and len(chosen) < pushes)
    turn = pick(liking[None], times[None], Rules(pushes, gap * HOUR, None, 0))[0]
    assert sorted(np.flatnonzero(turn), key=turn.__getitem__) == chosen


def test_calibration_undoes_a_distortion():
    random = np.random.default_rng(0)
    chance = random.random((8000, 28)) / 2
    mend = calibration(np.sqrt(chance), random.random(chance.shape) < chance)
    assert np.abs(mend(np.sqrt(chance)) - chance).mean() < 0.01


@pytest.mark.parametrize(
    "rule", [{"pushes": 0}, {"gap": "soon"}, {"quiet": "night"}, {"threshold": 5}]
)
def test_bad_rules(taipei, rule):
    with pytest.raises(api.PrimetimeError, match=f"^{next(iter(rule))} is .*Expected"):
        api.schedule(taipei, **rule)
