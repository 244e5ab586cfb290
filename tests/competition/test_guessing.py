"""What `init` proposes for files that it does not know."""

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


def test_a_log_without_a_header_is_read_as_proposed(tmp_path):
    log = pl.select(a=USER, b=TIME, c=TITLE)
    log.write_csv(tmp_path / "plays.tsv", separator="\t", include_header=False)
    keys = proposed(tmp_path)
    assert [keys[role] for role in ("user", "time", "item")] == keys["header"]
    assert len(api.export(tmp_path, "folds")) == 19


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


def test_a_partitioned_folder_is_one_log(tmp_path):
    log = pl.select(user_id=USER, event_time=TIME, y=TIME.dt.year(), m=TIME.dt.month(), d=N % 2)
    log.write_parquet(tmp_path / "log", partition_by=["y", "m", "d"])
    assert proposed(tmp_path)["events"] == ["log"]
