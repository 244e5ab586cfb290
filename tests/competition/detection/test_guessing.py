"""What `init` proposes for files that it does not know."""

import re
import tomllib

import polars as pl
import pytest

from primetime import api

N = pl.int_range(300)
TIME = pl.from_epoch(1_711_373_400 + N * 7001)
USER, TITLE, SECONDS = pl.format("u{}", N % 19), pl.format("t{}", N % 31), N * 7 + 5


def proposed(folder):
    keys = tomllib.loads(api.init(folder).read_text("utf-8"))
    return keys | keys.pop("columns", {})


@pytest.mark.parametrize(
    ("columns", "keys"),
    [
        (
            {
                "offline_timestamp": 1_711_373_400_000 + N,
                "ts": TIME,
                "user_agent": pl.lit("x"),
                "username": USER,
                "ms_played": SECONDS,
                "album_artist_name": TITLE,
                "spotify_track_uri": TITLE,
            },
            {"user": "username", "time": "ts", "item": "spotify_track_uri", "duration_unit": "ms"},
        ),
        (
            {
                "Profile Name": USER,
                "Start Time": TIME,
                "Duration": pl.lit("00:21:05"),
                "Supplemental Video Type": pl.lit("HOOK"),
                "Title": TITLE,
            },
            {"user": "Profile Name", "item": "Title", "duration": "Duration", "time_is": "start"},
        ),
        (
            {"msno": USER, "date": TIME.dt.strftime("%Y%m%d"), "total_secs": SECONDS + 30_000},
            {"user": "msno", "time": "date", "duration": "total_secs", "slot_starts": ["00:00"]},
        ),
        (
            {"會員編號": USER, "觀看時間": TIME, "片名": TITLE, "時長": SECONDS * 1000},
            {"user": "會員編號", "time": "觀看時間", "item": "片名", "duration_unit": "ms"},
        ),
        ({"n": N, "who": USER, "q": TIME.dt.epoch("s")}, {"user": "who", "time": "q"}),
        (
            {"user_id": USER, "timestamp": TIME, "video_id": TITLE, "views": N},
            {"kind": "slots", "time": "timestamp", "item": "video_id"},
        ),
        (
            {"Clip": pl.format("v{}", N), "Uploaded": TIME, "Total Views": N, "Creator": USER},
            {"kind": "views", "id": "Clip", "views": "Total Views", "channel": "Creator"},
        ),
        (
            {"url": TITLE, "posted": TIME, "crawled_on": TIME, "hits": N},
            {"kind": "velocity", "published": "posted", "observed": "crawled_on"},
        ),
    ],
)
@pytest.mark.parametrize("suffix", ["csv", "ndjson"])
def test_columns_are_proposed_by_names_and_values(tmp_path, columns, keys, suffix):
    getattr(pl.select(**columns), f"write_{suffix}")(tmp_path / f"export.{suffix}")
    assert keys.items() <= proposed(tmp_path).items()
    lines = (tmp_path / "competition.toml").read_text("utf-8").partition("[columns]\n")[2]
    assert lines.count("# guessed: ") == lines.count("\n") > 0


def choices(folder, command=api.init):
    """Return the candidates of each key that the command stops for."""
    with pytest.raises(api.PrimetimeError, match="more than one way") as stop:
        command(folder)
    found = re.findall(r'(\w+) = "PICK ONE"\n((?:#   .*\n)+)', str(stop.value))
    return {key: re.findall(r'(?m)^#   \[?"(.*?)"', lines) for key, lines in found}


def pick(folder, value):
    spec = folder / "competition.toml"
    spec.write_text(spec.read_text("utf-8").replace('= "PICK ONE"', f"= {value}", 1), "utf-8")


def folds(folder):
    return api.export(folder, "folds")


DEVICE, LATE = pl.format("d{}", N % 57), TIME + pl.duration(hours=N % 5)


@pytest.mark.parametrize(
    ("columns", "keys"),
    [
        (
            {
                "InvoiceNo": N // 3,
                "StockCode": TITLE,
                "Quantity": N % 4,
                "InvoiceDate": TIME,
                "CustomerID": pl.when(N % 4 > 0).then(USER),
                "Country": pl.format("c{}", N % 3),
            },
            {"user": "CustomerID", "time": "InvoiceDate", "item": "StockCode"},
        ),
        ({"$device_id": DEVICE, "distinct_id": USER, "time": TIME}, {"user": "distinct_id"}),
        (
            {"timestamp": TIME, "visitorid": USER, "itemid": TITLE, "transactionid": N // 2},
            {"user": "visitorid", "item": "itemid"},
        ),
        (
            {"Customer Email": USER + "@x.org", "Customer ID": USER, "Created (UTC)": TIME},
            {"user": "Customer ID"},
        ),
        (
            {"user_session": DEVICE, "user_tier": N % 2, "buyer": USER, "at": TIME},
            {"user": "buyer"},
        ),
        (
            {"user": USER, "day": TIME.dt.date(), "at": TIME, "epoch": TIME.dt.epoch("s")},
            {"time": "at"},
        ),
        (
            {"user": USER, "refunded": pl.when(N % 9 == 0).then(LATE), "paid": TIME},
            {"time": "paid"},
        ),
        ({"user": USER, "start": TIME, "end": TIME + pl.duration(minutes=9)}, {"time": "end"}),
    ],
)
def test_a_column_that_only_looks_like_a_rival_does_not_stop_it(tmp_path, columns, keys):
    pl.select(**columns).write_csv(tmp_path / "export.csv")
    assert keys.items() <= proposed(tmp_path).items()


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        (
            {"user_id": pl.when(N % 5 == 0).then(USER), "user_pseudo_id": DEVICE, "ts": TIME},
            {"user": ["user_id", "user_pseudo_id"]},
        ),
        (
            {"household": USER, "profile_id": DEVICE, "ts": TIME},
            {"user": ["profile_id", "household"]},
        ),
        ({"device_id": DEVICE, "owner": USER, "ts": TIME}, {"user": ["device_id", "owner"]}),
        (
            {"a": 700_000_000 + N % 19, "b": TITLE, "ts": TIME},
            {"user": ["b", "a"], "time": ["a", "ts"]},
        ),
        ({"Beleg": N // 3, "Kd": USER, "ts": TIME}, {"user": ["Beleg", "Kd"]}),
        ({"user": USER, "receivedAt": LATE, "sent": TIME}, {"time": ["sent", "receivedAt"]}),
        ({"user": USER, "signed_in": TIME, "loaded": LATE}, {"time": ["loaded", "signed_in"]}),
        (
            {"user": USER, "day": TIME.dt.date(), "loaded": LATE},
            {"slot_starts": ["01:00", "00:00"], "time": ["loaded", "day"]},
        ),
        (
            {"user": USER, "loaded": LATE, "time": TIME.dt.strftime("%Y~%j~%Hh%M")},
            {"time": ["time", "loaded"]},
        ),
        (
            {"user": USER, "start": TIME, "end": TIME + pl.duration(days=30)},
            {"time": ["end", "start"]},
        ),
        (
            {"user": USER, "start": TIME, "loaded": LATE, "duration": SECONDS},
            {"time_is": ["start", "end"], "time": ["start", "loaded"]},
        ),
        (
            {"user": USER, "ts": TIME, "show_id": N % 3, "video_id": TITLE},
            {"item": ["show_id", "video_id"]},
        ),
    ],
)
def test_rival_columns_are_listed(tmp_path, columns, expected):
    pl.select(**columns).write_ndjson(tmp_path / "export.json")
    assert choices(tmp_path) == expected


def test_every_command_stops_until_the_user_picks(tmp_path):
    log = pl.select(a=USER, b=881_250_949 + N * 7001, c=pl.when(N % 4 > 0).then(TITLE))
    log.write_csv(tmp_path / "u.data", separator="\t", include_header=False)
    for command in (folds, folds, api.init):
        assert choices(tmp_path, command) == {"user": ["column_3", "column_1"]}
    text = (tmp_path / "competition.toml").read_text()
    assert '"column_1": 100% filled, 19 distinct' in text
    assert '"column_3": 75% filled, 31 distinct' in text
    pick(tmp_path, '"column_1"')
    assert len(folds(tmp_path)) == 19


def test_keys_given_in_python_answer_the_choice(tmp_path):
    pl.select(a=USER, b=TIME, c=TITLE).write_csv(tmp_path / "log.csv")
    assert choices(tmp_path) == {"user": ["c", "a"]}
    api.init(tmp_path, events="log.csv", columns={"user": "a", "time": "b"})
    assert len(folds(tmp_path)) == 19


def test_all_rows_of_all_parts_count(tmp_path):
    row = pl.int_range(8000)
    log = pl.select(who=row // 4000, at=1_711_373_400 + row * 701, band=row % 7)
    for number, part in enumerate(log.iter_slices(4000)):
        part.write_csv(tmp_path / f"part-{number}", include_header=False)
    assert choices(tmp_path) == {"user": ["column_3", "column_1"]}
    text = (tmp_path / "competition.toml").read_text()
    assert '"column_1": 100% filled, 2 distinct' in text
    assert tomllib.loads(text)["events"] == ["part-0", "part-1"]


def test_rival_files_are_listed_and_the_picked_one_gets_its_own_columns(tmp_path):
    pl.select(userId=USER, movieId=TITLE, timestamp=TIME).write_csv(tmp_path / "ratings.csv")
    pl.select(member=USER, tagged=TIME).head(200).write_csv(tmp_path / "tags.csv")
    pl.select(userId=USER, since=TIME).head(19).write_csv(tmp_path / "users.csv")
    films = pl.select(movieId=TITLE, studio=N % 3, premiere=TIME).head(31)
    films.write_csv(tmp_path / "movies.csv")
    assert choices(tmp_path) == choices(tmp_path, folds) == {"events": ["ratings.csv", "tags.csv"]}
    assert "300 rows, 19 distinct userId" in (tmp_path / "competition.toml").read_text()
    pick(tmp_path, '"tags.csv"')
    assert {"events": "tags.csv", "user": "member"}.items() <= proposed(tmp_path).items()
    assert len(folds(tmp_path)) == 19


def test_a_larger_file_that_cannot_be_read_is_not_passed_over(tmp_path):
    log = pl.select(user=USER, at=TIME, title=pl.lit("想見你"))
    (tmp_path / "plays.csv").write_bytes(log.write_csv().encode("big5"))
    log.head(50).write_csv(tmp_path / "likes.csv")
    assert choices(tmp_path) == {"events": ["plays.csv", "likes.csv"]}
    pick(tmp_path, '"plays.csv"')
    with pytest.raises(api.PrimetimeError, match="set encoding"):
        api.init(tmp_path)


def test_parts_are_one_log_although_their_rare_fields_differ(tmp_path):
    log = pl.select(user=USER, at=TIME)
    log[:150].with_columns(coupon=1).write_ndjson(tmp_path / "day-9.json")
    log[150:].with_columns(page=2).write_ndjson(tmp_path / "day-10.json")
    assert proposed(tmp_path)["events"] == ["*.json"]


@pytest.mark.parametrize("is_first", [N < 150, N % 19 < 9])
def test_files_of_other_times_or_other_users_are_parts(tmp_path, is_first):
    (inner := tmp_path / "logs [2024]").mkdir()
    log = pl.select(user=USER, at=TIME, is_first=is_first)
    for name, part in zip(("one", "other"), log.partition_by("is_first"), strict=True):
        part.write_csv(inner / f"{name}.csv")
    assert proposed(tmp_path)["events"] == ["logs [[]2024]/*.csv"]
    assert len(folds(tmp_path)) == 19


def test_files_of_the_same_users_and_times_may_be_one_log_or_two(tmp_path):
    log = pl.select(user=USER, at=TIME)
    log[::2].write_csv(tmp_path / "plays.csv")
    log[1::4].write_csv(tmp_path / "likes.csv")
    assert choices(tmp_path) == {"events": ["*.csv", "likes.csv", "plays.csv"]}


@pytest.mark.parametrize("name", ["films.inter", "plays.log", "export"])
def test_a_table_is_found_under_any_name(tmp_path, name):
    log = pl.select(USER.alias("user_id:token"), TIME.dt.epoch("s").alias("timestamp:float"))
    log.write_csv(tmp_path / name, separator="\t")
    (tmp_path / "poster.png").write_bytes(b"\x89PNG\0" * 9000)
    keys = proposed(tmp_path)
    assert (keys["events"], keys["user"]) == ([name], "user_id:token")


def test_another_command_stops_once_so_that_guesses_are_checked(tmp_path):
    pl.select(viewer=USER, at=TIME).write_csv(tmp_path / "plays.csv")
    pl.select(viewer=USER, plan=N).head(19).write_csv(tmp_path / "members.csv")
    with pytest.raises(api.PrimetimeError, match=r'(?s)Not used: members.csv.*user = "viewer"'):
        api.export(tmp_path, "folds")
    assert len(api.export(tmp_path, "folds")) == 19


def test_a_spec_with_only_an_encoding_is_completed(tmp_path):
    (tmp_path / "log.csv").write_bytes(pl.select(會員=USER, 時間=TIME).write_csv().encode("big5"))
    with pytest.raises(api.PrimetimeError, match="set encoding"):
        api.init(tmp_path)
    assert "會員" in api.init(tmp_path, encoding="big5").read_text("utf-8")
    (tmp_path / "competition.toml").write_text('encoding = "big5"')
    assert {"encoding": "big5", "user": "會員"}.items() <= proposed(tmp_path).items()


def test_a_refusal_names_the_separator_and_a_spec_with_only_that_is_completed(tmp_path):
    log = pl.select(a=USER, b=TITLE, c=TIME.dt.epoch("s")).write_csv(include_header=False)
    (tmp_path / "ratings.dat").write_text(log.replace(",", "::"))
    with pytest.raises(api.PrimetimeError, match='separator = "::"'):
        api.init(tmp_path)
    (tmp_path / "competition.toml").write_text('separator = "::"')
    assert choices(tmp_path) == {"user": ["column_2", "column_1"]}
    (tmp_path / "competition.toml").write_text('separator = "::"\nheader = ["user", "film", "at"]')
    assert {"separator": "::", "user": "user", "time": "at"}.items() <= proposed(tmp_path).items()
    assert len(folds(tmp_path)) == 19


def test_a_partitioned_folder_is_one_log(tmp_path):
    log = pl.select(user_id=USER, event_time=TIME, y=TIME.dt.year(), m=TIME.dt.month(), d=N % 2)
    log.write_parquet(tmp_path / "log", partition_by=["y", "m", "d"])
    assert proposed(tmp_path)["events"] == ["log"]


def test_a_column_of_a_few_words_is_not_taken_for_the_user(tmp_path):
    row = pl.int_range(900)
    log = pl.select(
        device_id=row % 300, ts=1_700_000_000 + row * 4000, client=pl.format("app {}", row % 3)
    )
    log.write_csv(tmp_path / "log.csv")
    with pytest.raises(api.PrimetimeError, match=r'(?s)PICK ONE.*"device_id"'):
        api.init(tmp_path)
