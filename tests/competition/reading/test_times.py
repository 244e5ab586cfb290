from datetime import UTC, datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from primetime.competition.calendar import instant
from primetime.competition.reading.cells import id_keys, numbers
from primetime.competition.reading.values.times import TimeReader

MOMENT = 1663421400_000_000  # 2022-09-17 13:30 UTC
SPELLINGS = [
    "1663421400",
    "1663421400.0",
    "1663421400,0",
    "1,663,421,400",
    "1663421400000",
    "1663421400000000",
    "1.6634214e9",
    "2022-09-17 13:30:00",
    "2022-09-17T13:30:00.000Z",
    "2022-09-17 13:30",
    "2022-09-17T21:30:00+08:00",
    "2022-09-17 19:00:00 +0530",
    "2022-09-17 09:30:00-04",
    "2022-09-17 13:30:00 UTC",
    "2022/9/17 1:30 PM",
    "17.09.2022 13:30",
    "17/09/22 13:30:00",
    "17-09-22 13:30:00",
    "17 Sep 2022 13:30",
    "Sat, 17 Sep 2022 13:30:00 GMT",
    "September 17, 2022 1:30 pm",
    "20220917T133000Z",
    "20220917 13:30:00",
    "202209171330",
    "Sat Sep 17 13:30:00 2022",
    "Sat Sep 17 15:30:00 CEST 2022",
    "Sat Sep 17 13:30:00 +0000 2022",
    "Sat Sep 17 2022 21:30:00 GMT+0800 (Taipei Standard Time)",
    "[17/Sep/2022:06:30:00 -0700]",
    "2022-09-17 21:30:00 +0800 CST",
    "2022-09-17T21:30+08:00[Asia/Taipei]",
    "2022-09-17 13:30:00,000",
    "2022-09-17T13:30:00.0000000+00:00",
    "2022-09-17-13.30.00.000000",
    "17-SEP-22 01.30.00.000000 PM",
    "17SEP2022:13:30:00",
    "Sep 17 2022  1:30PM",
    "17 Sep 2022, 13:30",
    "Sep 17, 2022, 9:30:00\u202fAM EDT",
    "Saturday, September 17th, 2022 at 1:30 p.m.",
    "2022/9/17 下午 01:30:00",
    "2022. 9. 17. 오후 1:30:00",
    "/Date(1663421400000)/",
]


def read(cells, zone="UTC", day_first=True):
    return TimeReader(zone, ",", lambda: day_first)(pl.Series(cells)).to_list()


@pytest.mark.parametrize("text", [*SPELLINGS, "20220917133000", "44821.5625"])
def test_each_spelling(text):
    assert read([text]) == [MOMENT]


@pytest.mark.parametrize("text", ["20220917133000", "44821.5625"])
def test_a_stray_number_does_not_change_how_the_others_are_read(text):
    assert read([text, "0", "1663421400", None]) == [MOMENT, 0, MOMENT, None]


def test_spellings_may_be_mixed():
    assert read([*SPELLINGS, None]) == [MOMENT] * len(SPELLINGS) + [None]


@pytest.mark.parametrize(
    "text",
    [
        "n/a",
        "nan",
        "inf",
        "2022-13-01 10:00",
        "2022-02-30 10:00",
        "2022-09-17 25:00",
        "1.66342E+09",
        "13:30",
        "1e30",
        "2022-09-17 13:30 IST",
        "2022-09-17 13:30 Asia/Tokyo",
    ],
)
def test_what_is_no_time(text):
    assert read([text, "1663421400"]) == [None, MOMENT]


def test_the_month_may_come_first():
    assert read(["9/17/2022 12:30 AM"], day_first=False) == [MOMENT - 13 * 3600_000_000]


def test_typed_columns():
    shown = datetime(2022, 9, 17, 21, 30)
    assert read([shown], "Asia/Taipei") == [MOMENT]
    assert read([shown.replace(hour=13, tzinfo=UTC)], "Asia/Taipei") == [MOMENT]
    assert read([1663421400], "Asia/Taipei") == [MOMENT]


@pytest.mark.parametrize("shown", [datetime(2022, 3, 13, 2, 30), datetime(2022, 11, 6, 1, 30)])
def test_skipped_and_repeated_times_follow_the_calendar(shown):
    assert read([str(shown)], "America/New_York") == [instant(shown, "America/New_York")]


@given(st.lists(st.integers(10**12, 2 * 10**12), min_size=1, max_size=20))
def test_epoch_and_iso_agree_to_the_millisecond(millis):
    iso = [
        f"{datetime.fromtimestamp(m // 1000, UTC):%Y-%m-%d %H:%M:%S}.{m % 1000:03}" for m in millis
    ]
    seconds = [f"{m // 1000}.{m % 1000:03}" for m in millis]
    assert read(iso) == read(seconds) == read(list(map(str, millis))) == [m * 1000 for m in millis]


@pytest.mark.parametrize(
    ("text", "separator", "value"),
    [
        ("1,5", ";", 1.5),
        ("1,234", ";", 1.234),
        ("1,234", ",", 1234),
        ("1.234,5", ";", 1234.5),
        ("1 234", ";", 1234),
        ("x", ",", None),
    ],
)
def test_numbers(text, separator, value):
    assert numbers(pl.Series([text]), separator).to_list() == [value]


@pytest.mark.parametrize(
    ("files", "keys"),
    [
        ([["7", "0"], ["007", "10.0"]], [["7", "0"], ["7", "10"]]),
        ([["7", "007"], ["07"]], [["7", "007"], ["07"]]),
        ([["007"], ["u7"]], [["007"], ["u7"]]),
        ([["123456789012345678901234567890"]], [["123456789012345678901234567890"]]),
    ],
)
def test_ids_match_as_numbers_only_where_that_is_safe(files, keys):
    assert [found.to_list() for found in id_keys([pl.Series(ids) for ids in files])] == keys
