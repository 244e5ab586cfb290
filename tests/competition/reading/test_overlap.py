"""Several files as one log: what counts once, what is kept, and what is no single log."""

import polars as pl
import pytest

from primetime.competition.horizon_spec import HorizonSpec
from primetime.competition.log.extra_columns import ExtraColumns, kinds_of
from primetime.competition.reading.overlap import read_logs
from primetime.runtime.cache import Cache
from primetime.runtime.errors import PrimetimeError


def read(folder, files, extras=False, header="user_id,event_time,how", name="{}.csv", **keys):
    """Each file is its rows, separated by spaces. It may begin with its own header."""
    paths = [folder / name.format(number) for number in range(len(files))]
    for path, rows in zip(paths, files, strict=True):
        path.write_text("\n".join([*([] if rows[0] == "u" else [header]), *rows.split(), ""]))
    spec = HorizonSpec(events="any", time_format="%s", **keys)
    return read_logs(paths, spec, Cache(folder / "cache"), extras)


def times(logs):
    return [[t // 10**6 for part in log.parts() for t in part["time"]] for log in logs]


def stretch(*ranges):
    return " ".join(f"{t % 3},{t},a" for each in ranges for t in each)


@pytest.mark.parametrize("extras", [False, True])
@pytest.mark.parametrize(
    ("files", "kept"),
    [
        (["1,1,a 1,2,a 1,3,a", "01,2,a 01,3,a 01,4,a"], [[1, 2, 3], [4]]),
        (["1,1,a 1,1,a 2,1,a", "2,1,a 1,1,a 1,1,a"], [[1, 1, 1], []]),
        (["1,1,a 1,2,a", "1,1,a 1,2,a", "1,1,a 1,2,a 1,3,a"], [[1, 2], [], [3]]),
        (["1,1,a 1,2,a 2,2,a", "1,2,a 2,2,a 1,3,a"], [[1, 2, 2], [3]]),
        (["1,1,a 1,2,a 1,3,a", "1,1,a 1,2,a 1,3,a 2,3,a"], [[1, 2, 3], [3]]),
        (["1,1,1.50 1,2,7", "1,1,1.50 1,2,7 1,3,x"], [[1, 2], [3]]),
    ],
    ids=["a stretch", "twice", "three times", "a whole day", "a day in part", "other types"],
)
def test_a_stretch_that_two_files_hold_counts_once(tmp_path, files, kept, extras):
    assert times(read(tmp_path, files, extras)) == kept


@pytest.mark.parametrize(
    "files",
    [
        ["1,1,a 1,2,a", "1,1,b 1,2,b"],
        ["1,1,a 1,2,a", "2,1,a 2,2,a"],
        ["1,1,a 1,2,a", "1,2,a 1,3,a"],
        ["1,1,a 2,2,a 1,3,a", "1,1,a 3,2,a 1,3,a"],
        ["1,1,a 1,2,a 2,2,a", "1,2,a 2,2,a 3,2,a 1,3,a"],
        ["1,1,a 1,5,a 2,5,a 1,8,a", "1,2,a 1,5,a 2,5,a 1,9,a"],
    ],
    ids=["other cells", "by user", "between two tickets", "in turns", "in a day", "an order"],
)
def test_the_parts_of_one_export_keep_their_repeats(tmp_path, files):
    assert list(map(len, times(read(tmp_path, files)))) == [len(rows.split()) for rows in files]


def test_the_parts_of_a_spark_job_are_never_copies(tmp_path):
    logs = read(tmp_path, ["1,1,a 1,2,a"] * 2, name="part-0000{}-c000.csv")
    assert times(logs) == [[1, 2], [1, 2]]


def test_stray_dates_do_not_hide_an_overlap(tmp_path):
    logs = read(tmp_path, [stretch(range(10, 60), [999]), stretch([1], range(30, 62))])
    assert times(logs)[1] == [1, 60, 61]


def test_files_that_nearly_repeat_each_other_are_refused(tmp_path):
    with pytest.raises(PrimetimeError, match=r"0\.csv and 1\.csv overlap.* 29 rows.* 29 and 30"):
        read(tmp_path, [stretch(range(40), range(41, 50)), stretch(range(20, 70))])


@pytest.mark.parametrize(
    ("column", "keys", "ending"),
    [
        ("price", {}, r'ignore = \["price"\]'),
        ("price", {"ignore": ["price"], "target": "sum(price)"}, "unless the target needs it"),
        ("title_id", {"ignore": ["title_id"]}, r"one log\.$"),
    ],
)
def test_a_column_that_one_file_lacks_is_refused(tmp_path, column, keys, ending):
    files = ["user_id,event_time 1,1", f"user_id,event_time,{column} 1,1,5"]
    with pytest.raises(PrimetimeError, match=rf'0\.csv lacks .*"{column}", which 1\.csv.*{ending}'):
        read(tmp_path, files, **keys)


def test_an_ignored_column_may_be_lacking(tmp_path):
    files = ["user_id,event_time 1,1", "user_id,event_time,price 1,2,5"]
    assert times(read(tmp_path, files, ignore=["Price"])) == [[1], [2]]


def recoded(logs, kinds):
    columns = ExtraColumns(logs, kinds)
    values = pl.Series([v for log in logs for v in columns.recoded(log, next(log.parts()))["+how"]])
    return columns.labels["+how"].gather(values - 1) if columns.labels else values


@pytest.mark.parametrize("cell", ["1.50", "True", "2024-03-25", "$5"])
def test_a_column_of_text_keeps_its_spelling_in_a_file_that_suggests_a_type(tmp_path, cell):
    logs = read(tmp_path, [f"1,1,{cell} 1,2,trial", f"1,3,{cell}"], extras=True)
    assert recoded(logs, kinds_of(logs)).to_list() == [cell, "trial", cell]
    assert recoded(logs[1:], {"+how": "text"}).to_list() == [cell]


@pytest.mark.parametrize(("cell", "kind"), [("5", "number"), ("2024-03-25", "time")])
def test_a_newer_file_may_not_add_text_to_numbers_or_times(tmp_path, cell, kind):
    files = [f"1,1,{cell} 1,2,free"]
    with pytest.raises(PrimetimeError, match=rf'0\.csv: how holds "free".*with {kind}s'):
        recoded(read(tmp_path, files, extras=True), {"+how": kind})
    assert recoded(read(tmp_path, files, True, ignore=["how"]), {"+how": kind}).is_nan().all()


def test_newer_numbers_that_look_like_codes_stay_numbers(tmp_path):
    logs = read(tmp_path, ["1,1,05 1,2,NA"], extras=True)
    assert recoded(logs, {"+how": "number"}).fill_nan(None).to_list() == [5, None]
