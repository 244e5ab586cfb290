"""What times, durations and counts mean, and the keys that settle it."""

import json
from datetime import UTC, datetime

import polars as pl
import pytest

from primetime import api
from primetime.competition.reading.cells import whole_numbers
from primetime.competition.reading.logs import read_log
from primetime.competition.reading.values.durations import seconds
from primetime.competition.spec import Spec, VideoSpec
from primetime.competition.videos.reading import read_listing
from primetime.kinds import load_task
from primetime.runtime.cache import Cache
from support import edit

START = 1_711_373_400  # 2024-03-25 13:30 UTC


def read(folder, times, durations=(60,), name="played_duration", **keys):
    """Return the first event's time and duration, in a log that repeats the cells 30 times."""
    rows = [("1", str(time), str(duration)) for time in times for duration in durations] * 30
    log = pl.DataFrame(rows, ["user_id", "event_time", name], orient="row")
    log.write_csv(folder / "log.csv")
    spec = Spec(events="log.csv", columns={"duration": name}, **keys)
    part = next(read_log(folder / "log.csv", spec, Cache(folder / "cache")).parts())
    return part["time"][0] / 1e6, part["duration"][0]


def test_durations_as_programs_write_them():
    spellings = {
        90: "0 days 00:01:30|0:01:30|PT1M30S|P0DT0H1M30S|PT90S|1m 30s|1m30s|90 secs|1.5 min|"
        "01:30.0|@ 1 min 30 secs|+00 00:01:30.000000|0-0 0 0:1:30|"
        "INTERVAL '0 00:01:30' DAY TO SECOND|"
        "0 years 0 mons 0 days 0 hours 1 mins 30.00 secs|1分30秒",
        86_490.5: "1 days 00:01:30.500000|1 day, 0:01:30.500000|1.00:01:30.5|1d 1m 30s 500ms",
        -5: "-1 days +23:59:55|-1 day, 23:59:55|-00:00:05|-PT5S|PT-5S|-5s|-0 00:00:05",
        None: "12:30|long|1:75:00|P|1 month",
    }
    for value, cells in spellings.items():
        texts = pl.Series(cells.split("|"))
        assert dict(zip(texts, seconds(texts, ",", None), strict=True)) == dict.fromkeys(
            texts, value
        )


@pytest.mark.parametrize(
    ("cell", "unit", "value"),
    [
        (90_500, "ms", 90.5),
        (1.5, "h", 5400),
        (0.001041667, "d", 90),
        ("12:30", "s", 750),
        ("12:30", "min", 45_000),
        ("0:12:30", "ms", 750),
    ],
)
def test_duration_unit(tmp_path, cell, unit, value):
    assert read(tmp_path, [START], [cell], duration_unit=unit) == (START, value)


@pytest.mark.parametrize(
    ("times", "durations", "keys", "message"),
    [
        (
            [START],
            ["12:30"],
            {"bad_rows": "drop"},
            'line 2: played_duration is "12:30".*duration_unit',
        ),
        ([START], [900, 20_000, 180_000], {}, 'line 4: played_duration is "180000".*duration_unit'),
        ([START], [3000], {"duration_unit": "min"}, 'In "min", 100% .*duration_unit'),
        ([START], [900], {"name": "msPlayed"}, 'line 2: msPlayed is "900".*duration_unit = "ms"'),
        ([START], [0.0125], {}, 'line 2: played_duration is "0.0125".*duration_unit = "d"'),
        ([240325], [1], {}, 'line 2: event_time is "240325".*time_format'),
        ([20240325, 20240326, 20240399], [1], {}, 'line 4: event_time is "20240399"'),
        (["2024-03-25"], [1], {}, 'line 2: event_time is "2024-03-25".*slot_starts'),
        (["2024-03-25 00:00:00"], [1], {}, "line 2: .*slot_starts"),
        ([1_711_324_800], [1], {"timezone": "Asia/Taipei"}, "line 2: .*slot_starts"),
        ([START, "2024-03-25"], [1], {}, "line 3: .*slot_starts"),
        (["2024-03-25 13:30 CST"], [1], {}, "line 2: .*set timezone"),
        (["2024-03-25 13:30"], [1], {"time_format": "%d.%m.%Y"}, "line 2: .*fits time_format"),
    ],
)
def test_what_is_ambiguous_names_its_key(tmp_path, times, durations, keys, message):
    with pytest.raises(api.PrimetimeError, match=message):
        read(tmp_path, times, durations, **keys)


@pytest.mark.parametrize("date", [20240325, "2024-03-25", "25 Mar 2024", "25/3/24 0:00", 45376])
def test_a_date_alone_lies_in_its_own_day(tmp_path, date):
    found, _ = read(tmp_path, [date], slot_starts=["06:00"], timezone="Asia/Taipei")
    assert found == datetime(2024, 3, 24, 22, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(("duration", "later"), [(90, 90), (-5, 0), ("", 0)])
def test_a_start_and_a_duration_give_the_end(tmp_path, duration, later):
    assert read(tmp_path, [START], [duration], time_is="start")[0] == START + later


@pytest.mark.parametrize(
    ("cell", "pattern", "later"),
    [
        ("2024年03月25日 21時30分", "%Y年%m月%d日 %H時%M分", 0),
        (24032521, "%y%m%d%H", -1800),
        ("2024.25.03 14:30:00.5 +01:00", "%Y.%d.%m %H:%M:%S.%f %z", 0.5),
        ("09:30 EDT 2024-085", "%H:%M %Z %Y-%j", 0),
        ("2024-03-25T13:30Z", "%Y-%m-%dT%H:%MZ", 0),
        (5, "%s", 5 - START),
    ],
)
def test_time_format(tmp_path, cell, pattern, later):
    assert read(tmp_path, [cell], time_format=pattern, timezone="Asia/Taipei")[0] == START + later


def test_a_key_changes_the_fingerprint_only_if_it_changes_the_reading(folder):
    before = load_task(folder).events_key
    edit(folder / "competition.toml", "cutoff", 'encoding = "UTF8"\nduration_unit = "s"\ncutoff')
    assert load_task(folder).events_key == before
    edit(folder / "competition.toml", '"s"', '"ms"')
    assert load_task(folder).events_key != before


@pytest.mark.parametrize(
    ("cells", "counts"),
    [
        (["622.000", "7.000"], [None, None]),
        (["622.000", "15"], [None, 15]),
        (["622.000", "1234.000"], [622, 1234]),
        (["622.000", "0.000"], [622, 0]),
        (["622.000", "12.345"], [622_000, 12_345]),
        (["622.000", "1.000.000"], [622_000, 1_000_000]),
        (["622,000", "1234,000"], [622, 1234]),
    ],
)
def test_a_mark_in_a_count_is_read_as_the_other_counts_show(cells, counts):
    assert whole_numbers([pl.Series(cells)], ";")[0].to_list() == counts


def listing(folder, text, **keys):
    (folder / "videos").write_text(text, encoding="utf-8")
    return read_listing(folder / "videos", VideoSpec(**keys), ("id", "published", "views"), folder)


def test_an_ambiguous_count_is_never_dropped_as_a_bad_row(tmp_path):
    with pytest.raises(api.PrimetimeError, match=r'line 2: views is "622.000".*622 or 622000'):
        listing(tmp_path, "id,published,views\na,2024-03-25,622.000\n", bad_rows="drop")


def test_a_point_in_a_length_marks_thousands_where_the_column_shows_it(tmp_path):
    rows = "".join(f"a;2024-03-25;5;{length}\n" for length in ["1.028", *["972"] * 10])
    assert listing(tmp_path, f"id;published;views;length\n{rows}").rows["length"][0] == 1028


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, 'set --encoding "..."'),
        ({"encoding": "big6"}, '--encoding is "big6"'),
        ({"encoding": "big5"}, "set --header NAME"),
        (
            {"encoding": "big5", "header": ["id", "title", "published", "fetched_at", "views"]},
            "set --time-format",
        ),
    ],
)
def test_an_audit_names_its_flags(tmp_path, keys, message):
    (file := tmp_path / "counts.csv").write_bytes(
        "a,想見你,2024-03-25,2024-W13-2,5\n".encode("big5")
    )
    with pytest.raises(api.PrimetimeError, match=message):
        api.audit(file, **keys)


@pytest.mark.parametrize("copies", [1, 25])
def test_what_yt_dlp_dumps(tmp_path, copies):
    video = {
        "id": "BV1xx411c7mD",
        "formats": [{"id": "30080", "tbr": 1.5, "http_headers": {"Accept": "*/*"}}] * 2,
        "title": "标题",
        "timestamp": START,
        "duration": 205.125,
        "tags": ["Let's Play"],
        "uploader": "作者",
        "uploader_id": "7",
        "view_count": 100,
        "like_count": None,
        "comment_count": 3,
        "extractor": "BiliBili",
        "epoch": START + 9,
    }
    found = listing(tmp_path, (json.dumps(video) + "\n") * copies)
    names = ("published", "counted", "length", "tags", "channel", "views", "likes", "comments")
    row = (START * 10**6, (START + 9) * 10**6, 205.125, ["let's play"], "7", 100, None, 3)
    assert found.rows.select(names).rows() == [row] * copies
    assert found.timezone == "Asia/Shanghai"


def test_the_parts_and_scenes_that_yt_dlp_dumps_are_one_video(tmp_path):
    rows = [
        ("BV1aa411c7mD_p10", "面 p10 下", "好吃", 12),
        ("BV1aa411c7mD_p2", "面 p02 上", "好吃", 10),
        ("BV1bb411c7mD", "饭 p01 x", "{好}", 20),
        ("BV1cc411c7mD_771", "选 - 择 - 左", '{"1": {"cid": 771}}\n互动', 30),
        ("BV1cc411c7mD_772", "选 - 择 - 右", '{"2": {"cid": 772}}\n互动', 30),
        ("BV1dd411c7mD_p1", "汤 p01 ", None, 40),
        ("BV1aa411c7mD_p2", "面 p02 上", "好吃", 15),
    ]
    dumped = pl.DataFrame(rows, ["id", "title", "description", "view_count"], orient="row")
    found = listing(tmp_path, dumped.with_columns(timestamp=START, duration=60).write_ndjson())
    assert found.rows.select("id", "title", "description", "views", "length").rows() == [
        ("BV1aa411c7mD", "面", "好吃", 10, None),
        ("BV1bb411c7mD", "饭 p01 x", "{好}", 20, 60),
        ("BV1cc411c7mD", "选 - 择", "互动", 30, None),
        ("BV1dd411c7mD", "汤", None, 40, None),
        ("BV1aa411c7mD", "面", "好吃", 15, None),
    ]
    assert found.timezone == "Asia/Shanghai"
