"""Files as data sets and services publish them: separators, zones, lists and tables' own keys."""

import bz2
import gzip
import lzma
from datetime import UTC, date, datetime

import polars as pl
import pytest
from backports import zstd

from primetime import api
from primetime.competition.column_names import names_utc
from primetime.competition.log.side_tables import side_tables
from primetime.competition.reading.answers import title_lists
from primetime.competition.reading.finding import find_files
from primetime.competition.reading.frames import read_frame
from primetime.competition.reading.logs import read_log
from primetime.competition.spec import Spec, read_spec
from primetime.runtime.cache import Cache
from primetime.runtime.errors import PrimetimeError

HEADER = ["id", "a", "b"]


def frame(folder, text, **keys):
    (file := folder / "table.dat").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_frame(file, Spec(events="any", **keys), "id")


def log(folder, text, **keys):
    (file := folder / "log").write_text(text)
    return read_log(file, Spec(events="any", **keys), Cache(folder / "cache"))


@pytest.mark.parametrize(
    ("text", "separator", "row"),
    [
        ("1::Up, Up: 2 (1995)::A|B|C\n", "::", ("1", "Up, Up: 2 (1995)", "A|B|C")),
        ('1::"Heat" II::a\tb\n', "::", ("1", '"Heat" II', "a\tb")),
        ('id::a::b\n1::"x::y"::\n', "::", ("1", "x::y", None)),
        (" 00004  19970101   29.33 \r\n", " ", ("00004", date(1997, 1, 1), 29.33)),
        ('"id" "a" "b"\n1 "New  York"\t2\n\n', " ", ("1", "New  York", 2)),
        ("1|a,b,c|2\n", "|", ("1", "a,b,c", 2)),
        ("id,a,b\n1,New York,2\n", " ", ("1", "New York", 2)),
    ],
)
def test_separator(tmp_path, text, separator, row):
    assert frame(tmp_path, text, separator=separator, header=HEADER).rows() == [row]


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        ("1::2::3\n", {"header": HEADER}, 'set separator = "::"'),
        (" id  a  b\n 1  2  3\n", {}, 'set separator = "::", or " "'),
        ("id a b\n1 2 3\n2   3\n", {"separator": " "}, "line 3: 2 fields, but the header has 3"),
        ("id::a\n1::2::3\n", {"separator": "::"}, 'line 2: 3 fields.*hold "::"'),
    ],
)
def test_what_a_separator_does_not_split_rightly_is_refused(tmp_path, text, keys, message):
    with pytest.raises(PrimetimeError, match=message):
        frame(tmp_path, text, **keys)


@pytest.mark.parametrize("library", [gzip, bz2, lzma, zstd])
def test_every_stream_of_a_compressed_file_is_read_or_refused(tmp_path, library):
    first, second = library.compress(b"id,a\n1,2\n"), library.compress(b"3,4\n")
    assert frame(tmp_path, first + bytes(4) + second + bytes(8)).rows() == [("1", 2), ("3", 4)]
    for damaged in (b"?" + second[1:], second[:4] + b"\xff" * 12 + second[16:], second[:-3]):
        with pytest.raises(PrimetimeError, match=r"table\.dat cannot be unpacked"):
            frame(tmp_path, first + damaged)


def test_the_names_that_say_utc():
    named = ["Created date (UTC)", "created_utc", "timeUtc", "UTCTime", "utctime", "Time GMT+0"]
    others = ["outcome_at", "Time (UTC+8)", "GMT-05:00", "mgmt", "dutch time"]
    assert list(filter(names_utc, named + others)) == named


def test_a_column_named_as_utc_is_in_utc(tmp_path):
    noon, keys = datetime(2024, 3, 25, 12, tzinfo=UTC), {"timezone": "Asia/Taipei"}
    found = log(
        tmp_path, "user_id,At (UTC)\n1,2024-03-25 12:00\n", columns={"time": "at utc"}, **keys
    )
    assert (found.span[0], found.local_times) == (noon.timestamp() * 10**6, False)
    table = frame(tmp_path, "id,paid_utc,paid\n1,2024-03-25 12:00,2024-03-25 20:00\n", **keys)
    assert table.rows() == [("1", noon, noon)]


@pytest.mark.parametrize(
    "titles", ['["a", "b"]', '[{"id": "a"}]', "\"['a', 'b']\"", '"[1, 2]"', '"a"|["a", "b"]']
)
def test_a_list_is_no_title(tmp_path, titles):
    line = '{"user_id": 1, "event_time": 1700000000, "title_id": %s}\n'
    with pytest.raises(PrimetimeError, match="title_id holds lists"):
        log(tmp_path, "".join(line % each for each in titles.split("|")))


def test_a_title_may_have_brackets_or_a_bar(tmp_path):
    found = log(tmp_path, "user_id,event_time,title_id\n1,1700000000,[REC]\n1,1700000001,a|b\n")
    assert sorted(found.distinct("item")) == ["[REC]", "a|b"]


@pytest.mark.parametrize(
    ("cells", "lists"),
    [
        (["Toy Story", "New Film", "Up", ""], [["Toy Story"], ["New Film"], ["Up"], []]),
        (["Toy%20Story Up", "Up Heat"], [["Toy Story", "Up"], ["Up", "Heat"]]),
        (["Heat Up", "Up New"], [["Heat", "Up"], ["Up", "New"]]),
        (["Toy Story Up"], None),
        (["Up|Toy Story"], None),
        (["Toy Story", "Up Heat"], None),
    ],
)
def test_titles_with_spaces_stay_whole(cells, lists):
    known = pl.Series([None, "Toy Story", "Up", "Heat", "Heat Up"])
    if lists:
        assert title_lists(pl.Series(cells), known, "labels.csv").to_list() == lists
    else:
        with pytest.raises(PrimetimeError, match=r"labels\.csv: .*Toy%20Story"):
            title_lists(pl.Series(cells), known, "labels.csv")


def test_answers_may_spell_a_title_with_spaces(tmp_path):
    (mine := tmp_path / "mine.csv").write_text("user_id,titles\n2,Up Toy%20Story\n1,Toy%20Story\n")
    (truth := tmp_path / "truth.csv").write_text("user_id,titles\n1,Toy Story\n2,Toy Story\n")
    assert api.scores(mine, truth, metric="map@12").score == 0.75


def test_brackets_in_a_name_are_no_pattern(tmp_path):
    for name in ("logs [24]", "logs 2"):
        (tmp_path / name).mkdir()
        found = log(tmp_path / name, f'{{"user_id": "{name}", "event_time": 1700000000}}\n')
        assert found.distinct("user").to_list() == [name]
    assert find_files(tmp_path, ["logs [24]/l*g"], "events") == [tmp_path / "logs [24]/log"]
    assert find_files(tmp_path, ["logs [1-3]/l*g"], "events") == [tmp_path / "logs 2/log"]


def users(folder, keys):
    (folder / "competition.toml").write_text(
        f'events = "any"\nheader = ["x"]\n[tables.users]\n{keys}'
    )
    return side_tables(folder, read_spec(folder, Spec), Cache(folder / "cache"))["user_table"]


def test_a_table_has_its_own_files_and_keys(tmp_path):
    (tmp_path / "a.user").write_bytes("1|é|3/4/2022\n".encode("latin-1"))
    (tmp_path / "b.user").write_bytes(b"2|e|\n")
    keys = 'files = ["a.user", "b.user"]\nheader = ["user_id", "job", "at"]\nencoding = "latin-1"\n'
    table, other = (users(tmp_path, f"{keys}day_first = {first}") for first in ("true", "false"))
    assert table.frame.rows() == [("1", "é", date(2022, 4, 3)), ("2", "e", None)]
    assert table.fingerprint != other.fingerprint
    (tmp_path / "b.user").write_bytes(b"1|e|\n")
    with pytest.raises(PrimetimeError, match=r"b\.user, line 1.*also on a\.user, line 1"):
        other.describe(pl.Series(["1"]))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('header = ["a"]', r"\[tables\.users\] lacks files"),
        ('files = "a"\nseperator = "::"', 'line 5: .*Did you mean "separator"'),
        ('files = "a"\nseparator = "tab"', 'line 5: separator is "tab"'),
        ('files = "a"\nheader = 3', "line 5: header"),
    ],
)
def test_a_wrong_key_of_a_table_is_named(tmp_path, keys, message):
    with pytest.raises(PrimetimeError, match=message):
        users(tmp_path, keys)
