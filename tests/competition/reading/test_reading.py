"""Files as people save them give the clean file's result."""

import gzip
import zipfile

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from primetime import api
from primetime.competition.reading.logs import read_log
from primetime.competition.spec import Spec
from primetime.kinds import load_task
from primetime.runtime.cache import Cache
from support import (
    DAY,
    END,
    WEEK,
    as_clock,
    edit,
    random_events,
    stored_events,
    write_competition,
    write_log,
)


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


def header(change):
    return lambda text: change(text.partition("\n")[0]) + "\n" + text.partition("\n")[2]


SAVED = {
    "semicolons": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR CR LF, below a title": lambda text: ("Title\n" + text).replace("\n", "\r\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "upper-case header": header(str.upper),
    "header in words": header(lambda line: line.replace("_", " ").title().replace(",", " , ")),
    "title rows": lambda text: "My export, 2022\n\n" + text,
    "empty rows": lambda text: text.replace("\n", "\n\n,,\n  \n", 3) + "\n\n",
    "no last newline": str.rstrip,
    "quoted": each_line(lambda line: '"' + line.replace(",", '","') + '"'),
    "spaces": lambda text: text.replace(",", ", "),
    "trailing separator": each_line(lambda line: line + ","),
    "reversed columns": each_line(lambda line: ",".join(line.split(",")[::-1])),
    "pandas index": lambda text: "".join(
        f"{n - 1 if n else ''},{line}\n" for n, line in enumerate(text.splitlines())
    ),
    "padded ids": each_line(lambda line: "00" + line if line[0].isdigit() else line),
    "float ids": each_line(lambda line: line.replace(",", ".0,", 1) if line[0].isdigit() else line),
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = write_competition(tmp_path_factory.mktemp("clean"))
    return stored_events(folder), load_task(folder).labels


@pytest.mark.parametrize("how", SAVED)
def test_logs_and_labels(folder, clean, how):
    for name in ("log.csv", "labels.csv"):
        (folder / name).write_bytes(SAVED[how]((folder / name).read_text()).encode())
    assert_frame_equal(
        stored_events(folder).cast({"user": pl.Float64}), clean[0].cast({"user": pl.Float64})
    )
    assert np.array_equal(load_task(folder).labels, clean[1])


def test_archives_parquet_and_shards_in_any_column_order(folder, clean):
    one, two, three, four = (random_events().gather_every(4, offset) for offset in range(4))
    (folder / "part-1.csv.gz").write_bytes(gzip.compress(one.write_csv().encode()))
    with zipfile.ZipFile(folder / "part-2.csv.zip", "w") as archive:
        archive.writestr("inner.csv", two.select(two.columns[::-1]).write_csv())
        archive.writestr("__MACOSX/._inner.csv", "junk")
    typed = pl.from_epoch(pl.col("event_time").cast(pl.Int64))
    three.with_columns(typed).write_parquet(folder / "part-3.parquet")
    four.with_columns(pl.col("title_id").cast(pl.Float64)).write_csv(folder / "part-4.csv")
    (folder / "part-4.csv.gz").write_bytes(gzip.compress((folder / "part-4.csv").read_bytes()))
    edit(folder / "competition.toml", "log.csv", "part-*")
    assert_frame_equal(stored_events(folder), clean[0])


@pytest.mark.parametrize(
    "form", ["%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p"]
)
def test_dates_whose_order_the_file_settles(folder, clean, form):
    events = random_events()
    times = [as_clock(seconds).strftime(form) for seconds in events["event_time"]]
    events.with_columns(event_time=pl.Series(times)).write_csv(folder / "log.csv")
    assert_frame_equal(stored_events(folder), clean[0])


def test_dropped_and_clipped_rows_are_counted(tmp_path):
    events = random_events().filter(pl.col("event_time") < END)
    dirt = pl.DataFrame(
        {
            "user_id": [1] * 5,
            "event_time": [0.0, 4e9, END - 9, END - 8, END - 7],
            "played_duration": [1, 1, -5, 2065490, None],
        }
    )
    folder = write_competition(tmp_path, extra='bad_rows = "drop"')
    text = pl.concat([events, dirt], how="diagonal_relaxed").write_csv()
    (folder / "log.csv").write_text(text + "1,1,n/a,1,1,1,1,1\n,1,1663000000,1,1,1,1,1\n")
    task = load_task(folder)
    assert task.weeks == 6
    assert task.describe()[1:] == [
        "Dropped 2 rows that could not be read.",
        "Set aside 1 event dated years before all others.",
        "Set aside 1 event from the cutoff on.",
        "Clipped 1 negative duration to 0.",
        "Clipped 1 duration to 24 hours.",
        "Took 1 missing duration as 0.",
    ]
    assert stored_events(folder).filter(user="1")["duration"][-3:].to_list() == [0, 86400, 0]


def test_history_holds_the_first_event(tmp_path):
    early = pl.DataFrame({"user_id": [1], "event_time": [END - 6 * WEEK - 25 * 3600]})
    events = pl.concat([random_events(), early], how="diagonal_relaxed")
    assert load_task(write_competition(tmp_path / "a", events)).weeks == 7
    assert (
        load_task(write_competition(tmp_path / "b", events, extra="history_weeks = 2")).weeks == 2
    )


def test_a_zip_beside_its_unpacked_files_counts_once(tmp_path):
    (tmp_path / "log").mkdir()
    month = (pl.col("event_time") - END + 6 * WEEK) // (17 * DAY)
    with zipfile.ZipFile(tmp_path / "log.zip", "w") as archive:
        for offset, name in enumerate(["jan.csv", "feb.csv"]):
            random_events().filter(month == offset).write_csv(tmp_path / "log" / name)
            archive.write(tmp_path / "log" / name, name)
    before = api.export(tmp_path, "totals")["views"].sum()
    assert before < len(random_events()) * 3 / 4
    random_events().filter(month == 2).write_csv(tmp_path / "log" / "mar.csv")
    assert api.export(tmp_path, "totals")["views"].sum() > before * 1.3


@pytest.mark.parametrize("days_ahead", [3, 20, 70, 28_000])
def test_a_clock_that_runs_ahead_does_not_move_the_cutoff(tmp_path, days_ahead):
    stray = pl.DataFrame({"user_id": [1], "event_time": [END + (7 + days_ahead) * DAY]})
    events = pl.concat([random_events(), stray], how="diagonal_relaxed")
    assert load_task(write_log(tmp_path, events)).calendar.cutoff == as_clock(END + 6 * DAY)


def test_nobody_and_rows_with_too_many_fields_are_bad_rows(folder, clean):
    with (folder / "log.csv").open("a") as log:
        log.write("NULL,1,1663000000,1,1,1,1,1\n\\N,1,1663000000,1,1,1,1,1\n")
        log.write("1,1,1663000000,5,1,1,1,1,1\n")
    edit(folder / "competition.toml", "cutoff", 'bad_rows = "drop"\ncutoff')
    assert "Dropped 3 rows that could not be read." in load_task(folder).describe()
    assert_frame_equal(stored_events(folder), clean[0])


def test_binary_ids_in_parquet(tmp_path):
    ids = pl.Series([bytes([255, user]) for user in random_events()["user_id"]])
    random_events().with_columns(user_id=ids).write_parquet(tmp_path / "log.parquet")
    assert api.export(tmp_path, "folds")["user_id"][0] == "ff00"


def test_a_row_with_only_a_title_is_bad(folder):
    edit(folder / "log.csv", "\n", "\n,7,,,,,,\n")
    with pytest.raises(api.PrimetimeError, match="line 2: user_id is empty"):
        load_task(folder)


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["972", "1.283"], [972, 1283]),
        (["972,5", "1.283"], [972.5, 1283]),
        (["972", "1,283"], [972, 1283]),
        (["9720", "1.125"], [9720, 1.125]),
        (["972", "0.125"], [972, 0.125]),
        (["972,125", "1,125"], [972.125, 1.125]),
    ],
)
def test_a_mark_means_thousands_only_where_the_column_shows_it(tmp_path, cells, seconds):
    rows = [f"1;{1_660_000_000 + n * 86_400};{cell}" for n, cell in enumerate(cells * 15)]
    (file := tmp_path / "log.csv").write_text(
        "\n".join(["user_id;event_time;played_duration", *rows])
    )
    log = read_log(file, Spec(events="log.csv"), Cache(tmp_path / "cache"))
    assert next(log.parts())["duration"].tolist() == seconds * 15
