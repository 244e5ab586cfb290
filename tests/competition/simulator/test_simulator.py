"""The simulator's files, read back with nothing but their published format."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pytest
from numpy.typing import NDArray

from primetime.competition.simulator import blocks, simulate
from primetime.competition.simulator.editions import EDITIONS, HOUR, Layout

LAYOUTS = ["ntu", "17.11"]
START = {"ntu": datetime(2022, 1, 1, 1), "17.11": datetime(2017, 1, 2, 1)}
CUTOFF = {"ntu": datetime(2022, 9, 17, 1), "17.11": datetime(2017, 8, 14, 1)}
USERS = {"ntu": 1000, "17.11": 3000}
TRAIN_USERS = {"ntu": 800, "17.11": 1819}
SLOT_OF_HOUR = [3] + [0] * 8 + [1] * 8 + [2] * 4 + [3] * 3


@dataclass(frozen=True)
class Simulation:
    layout: Layout
    folder: Path
    events: pl.DataFrame


def read_events(folder: Path, pattern: str) -> pl.DataFrame:
    events = pl.concat(pl.read_csv(path) for path in sorted(folder.glob(pattern)))
    time = pl.col("event_time")
    if events.schema["event_time"] == pl.String:
        return events.with_columns(time.str.to_datetime("%Y-%m-%d %H:%M:%S%.3f", time_unit="ms"))
    return events.with_columns((time * 1000).round().cast(pl.Int64).cast(pl.Datetime("ms")))


def read_cells(folder: Path, pattern: str) -> NDArray[Any]:
    paths = sorted(folder.glob(pattern))
    return np.vstack([np.loadtxt(path, delimiter=",", skiprows=1) for path in paths])[:, 1:]


def run(folder: Path, layout: Layout, users: int) -> Simulation:
    simulate(folder, users=users, layout=layout)
    pattern = "*_events.csv" if layout == "ntu" else "public/data-*.csv"
    return Simulation(layout, folder, read_events(folder, pattern))


def naive_cells(simulation: Simulation, users: int) -> NDArray[Any]:
    """Recompute `(users, history slots + 28)` from the date and hour on each event's clock."""
    start = START[simulation.layout]
    cells = np.zeros((users, (CUTOFF[simulation.layout] - start).days * 4 + 28))
    hours = simulation.events.select("user_id", pl.col("event_time").dt.truncate("1h")).unique()
    for user, hour in hours.iter_rows():
        if hour >= start:
            cells[user, (hour - start).days * 4 + SLOT_OF_HOUR[hour.hour]] = 1
    return cells


def head(path: Path) -> list[str]:
    with path.open() as file:
        return [file.readline().rstrip("\n") for _ in range(2)]


def slot_header(slots: int) -> str:
    return ",".join(["user_id", *(f"time_slot_{slot}" for slot in range(slots))])


def contents(folder: Path) -> dict[str, bytes]:
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


@pytest.fixture(scope="module")
def ntu(tmp_path_factory: pytest.TempPathFactory) -> Simulation:
    # Small blocks, so that every file is appended to.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "BLOCK_USERS", 150)
        return run(tmp_path_factory.mktemp("ntu"), "ntu", USERS["ntu"])


@pytest.fixture(scope="module")
def game(tmp_path_factory: pytest.TempPathFactory) -> Simulation:
    return run(tmp_path_factory.mktemp("game"), "17.11", USERS["17.11"])


@pytest.fixture(params=["ntu", "game"])
def either(request: pytest.FixtureRequest) -> Simulation:
    simulation: Simulation = request.getfixturevalue(request.param)
    return simulation


def test_a_slot_includes_its_start_and_excludes_its_end() -> None:
    edition = EDITIONS["ntu"]
    starts = edition.origin + np.array([0, 8, 16, 20, 24]) * HOUR
    assert edition.slot_of(starts).tolist() == [0, 1, 2, 3, 4]
    assert edition.slot_of(starts - 1).tolist() == [-1, 0, 1, 2, 3]
    assert edition.cutoff == 1_663_376_400_000


def test_the_real_sizes_give_the_real_ids() -> None:
    assert EDITIONS["ntu"].split(38_076) == (range(30_460), range(30_460, 38_076))
    assert EDITIONS["17.11"].split(94_251) == (range(57_159), range(57_159, 94_251))


def test_ntu_names_headers_and_spellings(ntu: Simulation) -> None:
    events = ["train_source_events.csv", "test_source_events.csv", "train_target_events.csv"]
    light = {
        "light_train_source_labels.csv": 1036,
        "light_test_source_labels.csv": 1036,
        "light_train_target_labels.csv": 28,
    }
    others = ["sample.csv", "answers.csv", "simulation.json"]
    assert {path.name for path in ntu.folder.iterdir()} == {*events, *light, *others}
    for name in events:
        header, row = head(ntu.folder / name)
        assert header == (
            "user_id,device_id,session_id,title_id,event_time,played_duration,action_trigger,"
            "platform,title_in_simulcast,internet_connection_type"
        )
        assert [cell.isdigit() for cell in row.split(",")] == [True] * 4 + [False] + [True] * 5
    for name, slots in light.items():
        header, row = head(ntu.folder / name)
        assert header == slot_header(slots)
        assert set(row.split(",")[1:]) <= {"0.0", "1.0"}
    kinds = ["platform", "internet_connection_type", "action_trigger", "title_in_simulcast"]
    assert [ntu.events[kind].n_unique() for kind in kinds] == [4, 12, 14, 3]


def test_data_game_names_headers_and_spellings(game: Simulation) -> None:
    public = game.folder / "public"
    names = {path.name for path in game.folder.iterdir()}
    assert names == {"public", "sample.csv", "v0_eigens.npz", "answers.csv", "simulation.json"}
    data = [f"data-00{number}.csv" for number in (1, 2, 3, 4)]
    labels = ["label-001.csv", "label-002.csv"]
    assert {path.name for path in public.iterdir()} == {*data, *labels}
    for name in data:
        header, row = head(public / name)
        assert header == (
            "user_id,device_id,session_id,title_id,event_time,played_duration,action_trigger,"
            "platform,episode_number,series_total_episodes_count,internet_connection_type,is_trailer"
        )
        assert len(row.split(",")[4]) == len("2017-01-02 09:46:34.898")
        assert row.endswith(",False")
    for name in labels:
        header, row = head(public / name)
        assert header == slot_header(28)
        assert set(row.split(",")[1:]) <= {"0", "1"}
    assert set(game.events["platform"].unique()) == {"Android", "Web", "iOS"}
    assert game.events["episode_number"].is_between(1, 40).all()
    assert (game.events["episode_number"] <= game.events["series_total_episodes_count"]).all()


def test_sample_and_answers_list_the_test_users(either: Simulation) -> None:
    test_ids = list(range(TRAIN_USERS[either.layout], USERS[either.layout]))
    for name in ("sample.csv", "answers.csv"):
        assert head(either.folder / name)[0] == slot_header(28)
        assert pl.read_csv(either.folder / name)["user_id"].to_list() == test_ids
    assert not read_cells(either.folder, "sample.csv").any()


def test_ntu_light_data_and_labels_follow_from_the_events(ntu: Simulation) -> None:
    train, test = np.split(naive_cells(ntu, USERS["ntu"]), [TRAIN_USERS["ntu"]])
    assert np.array_equal(read_cells(ntu.folder, "light_train_source_*"), train[:, :-28])
    assert np.array_equal(read_cells(ntu.folder, "light_train_target_*"), train[:, -28:])
    assert np.array_equal(read_cells(ntu.folder, "light_test_source_*"), test[:, :-28])
    assert (read_events(ntu.folder, "*_source_events.csv")["event_time"] < CUTOFF["ntu"]).all()
    assert (read_events(ntu.folder, "*_target_events.csv")["event_time"] >= CUTOFF["ntu"]).all()


def test_data_game_eigens_and_labels_follow_from_the_events(game: Simulation) -> None:
    train, test = np.split(naive_cells(game, USERS["17.11"]), [TRAIN_USERS["17.11"]])
    with np.load(game.folder / "v0_eigens.npz") as eigens:
        assert np.array_equal(eigens["train_eigens"], train)
        assert np.array_equal(eigens["issue_eigens"], test)
    assert np.array_equal(read_cells(game.folder, "public/label-*"), train[:, -28:])
    assert not test[:, -28:].any()
    assert (train[:, :-28].sum(axis=1) == 0).sum() == 2


def test_data_game_events_begin_25_hours_early(game: Simulation) -> None:
    lead = START["17.11"] - game.events.select(pl.col("event_time").min()).item()
    assert timedelta(hours=24) < lead <= timedelta(hours=25)


def test_ntu_statistics(ntu: Simulation) -> None:
    labels = np.vstack(
        [read_cells(ntu.folder, "light_train_target_*"), read_cells(ntu.folder, "answers.csv")]
    )
    assert labels.any(axis=1).all()
    assert labels.mean() == pytest.approx(0.13, abs=0.015)
    source = (ntu.events["event_time"] < CUTOFF["ntu"]).sum()
    assert source / USERS["ntu"] == pytest.approx(315, rel=0.15)


def test_data_game_statistics(game: Simulation) -> None:
    labels = np.vstack(
        [read_cells(game.folder, "public/label-*"), read_cells(game.folder, "answers.csv")]
    )
    slots = labels.sum(axis=1)
    correlation = np.corrcoef(labels.T)
    assert labels.mean() == pytest.approx(0.0916, abs=0.01)
    assert [(slots == 0).mean(), (slots == 1).mean()] == pytest.approx([0.438, 0.223], abs=0.03)
    rates = labels.reshape(-1, 4).mean(axis=0)
    assert rates == pytest.approx([0.118, 0.165, 0.048, 0.036], rel=0.15)
    lagged = [np.diag(correlation, lag).mean() for lag in (1, 4, 24)]
    assert lagged == pytest.approx([0.33, 0.41, 0.28], abs=0.04)


def test_answers_belong_to_their_users(ntu: Simulation) -> None:
    last_week = read_cells(ntu.folder, "light_test_source_*")[:, -28:]
    answers = read_cells(ntu.folder, "answers.csv")
    assert np.corrcoef(last_week.sum(axis=1), answers.sum(axis=1))[0, 1] > 0.4


def test_users_mostly_watch_one_taste_group(ntu: Simulation) -> None:
    record = json.loads((ntu.folder / "simulation.json").read_text())
    groups = np.array(record.pop("title_groups"))
    assert record == {"format": 1, "layout": "ntu", "users": 1000, "seed": 0}
    assert (len(groups), len(set(groups))) == (1215, 8)
    user, title = ntu.events.select("user_id", "title_id").unique().to_numpy().T
    titles = np.zeros((USERS["ntu"], 8))
    np.add.at(titles, (user, groups[title]), 1)
    assert 0.8 < titles.max(axis=1).sum() / titles.sum() < 0.97


def test_simulcasts_are_watched_in_one_slot_of_the_week(ntu: Simulation) -> None:
    weekly = ntu.events.filter(title_in_simulcast=1)
    hours = weekly.select("title_id", "user_id", pl.col("event_time").dt.truncate("1h")).unique()
    counts = np.zeros((1215, 28))
    for title, _, hour in hours.iter_rows():
        counts[title, (hour - START["ntu"]).days % 7 * 4 + SLOT_OF_HOUR[hour.hour]] += 1
    assert counts.max(axis=1).sum() / counts.sum() > 0.5


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_smallest_simulation_has_every_kind_of_dirt(tmp_path: Path, layout: Layout) -> None:
    events = run(tmp_path, layout, 20).events
    assert (events["played_duration"] < 0).any()
    assert (events["played_duration"] > 86_400).any()
    assert events.drop("event_time").group_by(pl.all()).len()["len"].to_numpy().max() >= 3
    assert set(pl.read_csv(tmp_path / "sample.csv")["user_id"]) - set(events["user_id"])


def test_one_user_is_far_heavier_than_the_rest(either: Simulation) -> None:
    second, first = either.events["user_id"].value_counts()["count"].sort().tail(2)
    assert first > 3 * second


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_seed_decides_the_bytes(tmp_path: Path, layout: Layout) -> None:
    for name, seed in (("first", 1), ("again", 1), ("other", 2)):
        (tmp_path / name).mkdir()
        simulate(tmp_path / name, users=20, layout=layout, seed=seed)
    assert contents(tmp_path / "first") == contents(tmp_path / "again")
    assert (
        contents(tmp_path / "first")["answers.csv"] != contents(tmp_path / "other")["answers.csv"]
    )


@pytest.mark.parametrize(("layout", "sizes"), [("ntu", [16, 4]), ("17.11", [6, 6, 4, 4])])
def test_progress_counts_every_user(tmp_path: Path, layout: Layout, sizes: list[int]) -> None:
    reported: list[int] = []
    simulate(tmp_path, users=20, layout=layout, advance=reported.append)
    assert reported == sizes
