"""Every reader gives the clean file's result, under any mix of the ways that people save files."""

import csv
import io
from datetime import UTC, timedelta, timezone

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from primetime.kinds import load_task
from primetime.submissions.outside import add_run
from support import SLOTS, as_clock, random_events, stored_events, write_competition

TAIPEI = timezone(timedelta(hours=8))
TIMES = {
    "epoch": lambda at: at,
    "iso": lambda at: as_clock(at).isoformat(" "),
    "zoned": lambda at: as_clock(at).replace(tzinfo=UTC).astimezone(TAIPEI).isoformat(),
    "named": lambda at: f"{as_clock(at):%d %b %Y %H:%M:%S}",
}
IDS = [str, "{:03}".format, float]
HEADERS = [str, str.upper, lambda name: f" {name.replace('_', ' ').title()} "]
styles = st.fixed_dictionaries(
    {
        "separator": st.sampled_from(",;\t|"),
        "decimal_comma": st.booleans(),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "newline": st.sampled_from(["\n", "\r\n"]),
        "above": st.sampled_from(["", "\ufeff", "Export of 17 September\n\n"]),
        "empty_rows": st.sets(st.integers(1, 14), max_size=2),
        "header": st.sampled_from(HEADERS),
        "ids": st.sampled_from(IDS),
        "times": st.lists(st.sampled_from(sorted(TIMES)), min_size=1, max_size=3),
        "index": st.booleans(),
        "extra": st.booleans(),
        "order": st.integers(0, 99),
    }
)


def save(table, path, style):
    def cell(name, value, row):
        if name == "event_time":
            value = TIMES[style["times"][row % len(style["times"])]](value)
        value = style["ids"](value) if name in ("user_id", "title_id", "session_id") else value
        commas = isinstance(value, float) and style["decimal_comma"]
        return str(value).replace(".", ",") if commas else value

    table = table.with_columns(remark=pl.lit('a, "b"; c')) if style["extra"] else table
    names = np.random.default_rng(style["order"]).permutation(table.columns).tolist()
    rows = [[""] * style["index"] + list(map(style["header"], names))]
    for number, values in enumerate(table.select(names).rows()):
        cells = [cell(name, value, number) for name, value in zip(names, values, strict=True)]
        rows += [[]] * (number in style["empty_rows"]) + [[number] * style["index"] + cells]
    text = io.StringIO()
    csv.writer(
        text,
        delimiter=style["separator"],
        quoting=style["quoting"],
        lineterminator=style["newline"],
    ).writerows(rows)
    path.write_bytes((style["above"] + text.getvalue()).encode())


def grid(users, slots, values):
    table = pl.from_numpy(values, [f"time_slot_{slot}" for slot in range(slots)], orient="row")
    return table.insert_column(0, pl.Series("user_id", users))


@pytest.fixture(scope="module")
def events():
    return random_events(weeks=2).with_columns(pl.col("played_duration") + 0.5)


@pytest.fixture(scope="module")
def clean(tmp_path_factory, events):
    return write_competition(tmp_path_factory.mktemp("clean"), events)


@settings(max_examples=12)
@given(st.lists(styles, min_size=6, max_size=6))
def test_shards_labels_sample_and_outside_predictions(tmp_path_factory, events, clean, chosen):
    folder = tmp_path_factory.mktemp("saved")
    chances = np.random.default_rng(0).random((60, len(SLOTS))).round(4)
    tables = {
        "log-1.csv": events.gather_every(2),
        "log-2.csv": events.gather_every(2, 1),
        "labels.csv": pl.read_csv(clean / "labels.csv").cast(dict.fromkeys(SLOTS, pl.Float64)),
        "sample.csv": pl.read_csv(clean / "sample.csv"),
        "oof.csv": grid(range(45), 28, chances[:45]),
        "test.csv": grid(range(45, 60), 28, chances[45:]),
    }
    # The files of one log have the same columns.
    chosen = [chosen[0] | {"extra": chosen[1]["extra"]}, *chosen[1:]]
    for (name, table), style in zip(tables.items(), chosen, strict=True):
        save(table, folder / name, style)
    spec = (clean / "competition.toml").read_text()
    (folder / "competition.toml").write_text(spec.replace("log.csv", "log-*.csv"))

    ours, theirs = load_task(folder), load_task(clean)
    columns = ("user", "time", "duration", "item", "session", "platform", "connection")
    assert_frame_equal(
        *(task.history(task.everyone(0)).events(*columns) for task in (ours, theirs))
    )
    assert np.array_equal(ours.labels, theirs.labels)
    assert np.array_equal(ours.test.rows, theirs.test.rows)
    run = add_run(ours, "outside", folder / "oof.csv", folder / "test.csv")
    added = np.vstack([run.predictions(output).values for output in ("oof", "test")])
    assert np.array_equal(added, chances.astype(np.float32))


@settings(max_examples=10)
@given(styles)
def test_light_data(tmp_path_factory, style):
    folder = tmp_path_factory.mktemp("light")
    active = (np.random.default_rng(0).random((30, 84)) < 0.3) * 1.0
    save(grid(range(30), 84, active), folder / "light.csv", style)
    (folder / "competition.toml").write_text('history = "light.csv"')
    task = load_task(folder)
    assert np.array_equal(task.history(task.everyone(0)).counts.reshape(30, -1), active)


@pytest.mark.parametrize("odd", [",{},", ', "{}" ,'])
def test_a_file_that_turns_untidy_late_loses_and_repeats_no_row(folder, monkeypatch, odd):
    before = stored_events(folder)
    monkeypatch.setattr("primetime.competition.reading.tables._BATCH_CELLS", 4000)
    lines = (folder / "log.csv").read_text().splitlines()
    user, title, time, rest = lines[1700].split(",", 3)
    lines[1700] = f"{user},{title}{odd.format(as_clock(float(time)))}{rest}"
    (folder / "log.csv").write_text("\n".join([*lines[:700], "", *lines[700:]]))
    assert_frame_equal(stored_events(folder), before)
