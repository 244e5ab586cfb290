"""Each kind of fault is planted and caught, and clean data raises nothing."""

import shutil
from itertools import permutations

import numpy as np
import polars as pl
import pytest

from primetime import api
from primetime.checks.drift import check_drift
from primetime.checks.files import check_files
from primetime.checks.labels import check_labels
from primetime.checks.leaks import check_leaks
from primetime.checks.ranking import within_slots
from primetime.checks.shuffled import check_shuffled
from primetime.features.engine import registry
from primetime.kinds import load_task
from primetime.models.training.config import RunConfig
from support import (
    DAY,
    END,
    SLOTS,
    WEEK,
    edit,
    labels_of,
    primetime,
    random_events,
    write_competition,
    write_log,
)

TIME, USER = pl.col("event_time"), pl.col("user_id")
BUILDER = """
import dataclasses, pathlib
import numpy as np, polars as pl
from primetime.features.base import Builder, Features

HERE = pathlib.Path(__file__).parent

class Own(Builder):
    def transform(self, state, data, cutoff):
        return Features(data.users, {{"secret": {}}})
"""
REMEMBERS = """
import numpy as np
from primetime.models.base import Model

class Remembers(Model):
    features = ("light",)
    seen = {}

    def fit(self, data):
        self.seen.update(zip(data.features.users, data.targets))

    def predict(self, features):
        return np.array([self.seen.get(user, np.full(28, 0.1)) for user in features.users])
"""


@pytest.fixture(scope="module")
def events():
    return random_events(users=200)


def competition(folder, events, **options):
    return write_competition(
        folder, events, **{"train": range(140), "test": range(140, 200), **options}
    )


def said(check):
    assert all(finding.fix for finding in check.findings)
    return " ".join(finding.what for finding in check.findings)


@pytest.mark.slow
@pytest.mark.parametrize("layout", ["ntu", "17.11", "log"])
def test_clean_data_raises_nothing(tmp_path, events, layout):
    folder = (
        write_log(tmp_path, events)
        if layout == "log"
        else api.simulate(tmp_path, users=150, layout=layout)
    )
    lines = primetime("check", folder).stdout.splitlines()
    assert [line.split()[0] for line in lines] == [
        "ok",
        "skipped" if layout == "log" else "ok",
        *["ok"] * (3 if layout == "log" else 4),
        "Nothing",
    ]
    task = load_task(folder)
    unused = registry.possible(task, ["deepwalk"], tell=False)
    checked = len(registry.possible(task, registry.usual_for(task), tell=False)) - len(unused)
    assert any(f"Leaks: {checked} feature sets" in line for line in lines)


def split_log(folder, events, second):
    events.write_csv(folder / "log-1.csv")
    second.write_csv(folder / "log-2.csv")
    edit(folder / "competition.toml", "log.csv", "log-*.csv")


def unreadable(folder, events):
    edit(folder / "competition.toml", "cutoff", 'bad_rows = "drop"\ncutoff')
    events.with_columns(pl.when(pl.int_range(pl.len()) % 9 > 0).then(TIME)).write_csv(
        folder / "log.csv"
    )


def other_light_data(folder, events):
    edit(folder / "competition.toml", "cutoff", 'history = "light.csv"\ncutoff')
    labels_of(events, range(200)).write_csv(folder / "light.csv")


def without(rows):
    return lambda folder, events: events.filter(~rows).write_csv(folder / "log.csv")


@pytest.mark.parametrize(
    ("plant", "message"),
    [
        (
            lambda folder, events: split_log(folder, events, events),
            "log-1.csv and log-2.csv are the same file",
        ),
        (
            lambda folder, events: split_log(
                folder, events, events.tail(3000).with_columns(played_duration=-1)
            ),
            "100% of the events of log-2.csv",
        ),
        (
            lambda folder, events: competition(folder, events, test=range(130, 200)),
            '10 test users, such as "130"',
        ),
        (without(USER >= 180), '20 of 60 test users, such as "180", have no event'),
        (
            without(TIME.is_between(END - 3 * WEEK, END - 2 * WEEK)),
            "silent from Sat 2022-08-27 01:00 to Sat 2022-09-03 01:00",
        ),
        (unreadable, "11% of the rows of log.csv were dropped"),
        (other_light_data, "light.csv agrees only"),
    ],
)
def test_faults_in_the_files(tmp_path, events, plant, message):
    plant(competition(tmp_path, events), events)
    assert message in said(check_files(load_task(tmp_path)))


def test_users_who_left_before_the_history_are_no_fault(tmp_path, events):
    lapsed = events.filter((USER % 3 > 0) | (TIME < END - 4 * WEEK))
    assert (
        said(check_files(load_task(competition(tmp_path, lapsed, extra="history_weeks = 3")))) == ""
    )


@pytest.mark.slow
def test_a_file_that_cannot_be_read_is_a_finding(folder):
    edit(folder / "labels.csv", "\n0,", "\n1,")
    assert "FOUND   Files" in (done := primetime("check", folder, ok=False)).stdout
    assert "labels.csv, line 3" in done.stdout


@pytest.mark.parametrize(
    ("kept", "message"),
    [(True, "active slots in the labels have no event"), (False, "little to do with")],
)
def test_labels_that_were_sorted_apart_from_their_ids(tmp_path, events, kept, message):
    competition(tmp_path, events)
    events.filter((TIME < END) | kept).write_csv(tmp_path / "log.csv")
    assert said(check_labels(load_task(tmp_path))) == ""
    pl.read_csv(tmp_path / "labels.csv").with_columns(pl.col(SLOTS).reverse()).write_csv(
        tmp_path / "labels.csv"
    )
    assert message in said(check_labels(load_task(tmp_path)))


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("data.counts[:, -1]", ""),
        (
            "dataclasses.replace(data, week=data.week + 1).counts[:, -1]",
            '"secret" moved when only events from',
        ),
        (
            "pl.read_csv(next(HERE.glob('lab*'))).to_numpy()[data.users % 45, 1:]",
            "under another user number",
        ),
        ("data.counts[:, -1] * len('catalog.csv')", ""),
        ("data.users", "under another user number"),
        ("np.full(len(data.users), pl.read_csv(HERE / 'log.csv').height)", "own opens log.csv"),
        ("np.random.rand(len(data.users))", "changed between two builds"),
    ],
)
def test_leaky_builders(folder, value, message):
    (folder / "own.py").write_text(BUILDER.format(value))
    found = said(check_leaks(load_task(folder), ["habits", str(folder / "own.py")]))
    assert message in found
    assert bool(found) == bool(message)


@pytest.mark.slow
def test_a_model_that_sees_the_scored_fold(folder):
    (model := folder / "remembers.py").write_text(REMEMBERS)
    task = load_task(folder)
    found = check_shuffled(task, [RunConfig.of(task, name) for name in (str(model), "decay")])
    assert len(found.findings) == 1
    assert said(found).startswith("remembers scores 0.9")


@pytest.mark.slow
def test_the_builders_and_models_of_runs_are_checked_without_being_named(folder, tmp_path):
    (folder / "own.py").write_text(BUILDER.format("data.users"))
    (folder / "remembers.py").write_text(REMEMBERS)
    api.oof(folder, str(folder / "remembers.py"), features=["light", str(folder / "own.py")])
    found = {
        check.name: said(check) for check in api.check(shutil.move(folder, tmp_path / "moved"))
    }
    assert found["Leaks"].startswith("own:")
    assert found["Shuffled labels"].startswith("remembers")
    assert "own.secret" in found["Train against test"]


def test_drift_names_its_feature(tmp_path, events):
    longer = pl.col("played_duration") * pl.when(USER >= 140).then(3).otherwise(1)
    task = load_task(competition(tmp_path / "users", events.with_columns(longer)))
    assert "most: sessions.hours (hours in a usual session)" in said(
        check_drift(task, ["habits", "sessions"])
    )

    outage = TIME.is_between(END + 2 * DAY, END + 6 * DAY)
    task = load_task(write_log(tmp_path / "weeks", events.filter(~outage), 'silent_days = "real"'))
    assert "most: habits." in said(check_drift(task, ["habits"]))


def test_the_spread_by_chance_is_that_over_every_way_to_deal_the_labels():
    random = np.random.default_rng(0)
    truth, predicted = random.random((6, 3)) < 0.4, random.integers(4, size=(6, 3))
    dealt = [within_slots(truth[[*order]], predicted)[0] for order in permutations(range(6))]
    assert within_slots(truth, predicted)[1] == pytest.approx(np.std(dealt))
