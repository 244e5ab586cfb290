"""Every known header, and the ways in which these files get spoiled."""

import os
import tarfile
import unicodedata
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from primetime import api
from primetime.competition.reading.values.durations import seconds
from primetime.competition.spec import VideoSpec
from primetime.competition.videos.catalogue import videos_and_counts
from primetime.competition.videos.reading import read_listing
from primetime.kinds import load_task
from support import ROOT, edit

DATA = Path(os.environ.get("SHARED", ROOT.parent / "shared")) / "data" / "videos"
NEW = (
    "video_id,title,publishedAt,channelId,channelTitle,categoryId,trending_date,tags,view_count,"
    "likes,dislikes,comment_count,thumbnail_link,comments_disabled,ratings_disabled,description\n"
)
OLD = (
    "video_id,trending_date,title,channel_title,category_id,publish_time,tags,views,likes,dislikes,"
    "comment_count,thumbnail_link,comments_disabled,ratings_disabled,video_error_or_removed,description\n"
)
DISLIKES = (
    "video_id,title,channel_id,channel_title,published_at,view_count,likes,dislikes,comment_count,"
    "tags,description,comments\n"
)
LISTING = "bvid,mid,author,typeid,title,description,created,length,play,comment,video_review\n"
ROW = "{},T,2020-08-11T19:20:14Z,UC1,Chan,22,2020-08-12T00:00:00Z,a|B c,100,7,2,3,x,False,False,{}"


def read(tmp_path, text, **keys):
    (tmp_path / "v.csv").write_bytes(text.encode())
    spec = VideoSpec(kind="views", videos="v.csv", **keys)
    return read_listing(tmp_path / "v.csv", spec, ("id", "published", "views"), tmp_path)


def at(*parts):
    return round(datetime(*parts, tzinfo=UTC).timestamp() * 1e6)


def cells(listing, *names):
    return listing.rows.select(names).rows()


def test_kaggles_later_trending_files(tmp_path):
    text = (
        ROW.format("a", '"one\ntwo\rthree ""q"""\n')
        + "b,T,2020-08-11T19:20:14Z,UC1,C,22,2020-08-12T00:00:00Z,[None],100,0,0,0,,TRUE,True,\n"
        + "c,T,2021-12-20T19:20:14Z,UC1,C,22,2021-12-21T00:00:00Z,[None],100,0,0,0,,FALSE,False,\n"
    )
    found = read(tmp_path, "\ufeff" + NEW + text)
    assert cells(found, "id", "tags", "views", "likes", "dislikes", "comments", "description") == [
        ("a", ["a", "b c"], 100, 7, 2, 3, 'one\ntwo\rthree "q"'),
        ("b", [], 100, None, None, None, None),
        ("c", [], 100, 0, None, 0, None),
    ]
    assert cells(found, "published", "observed", "visible")[0] == (
        at(2020, 8, 11, 19, 20, 14),
        at(2020, 8, 12),
        at(2020, 8, 13),
    )


def test_kaggles_first_trending_files(tmp_path):
    row = 'a,17.01.11,"T, too","Chan",22,2017-10-30T17:13:01Z,"x"|"y, z",9,8,7,6,t,False,,,"d"\n'
    assert cells(
        read(tmp_path, OLD + row), "title", "observed", "tags", "views", "channel_name"
    ) == [("T, too", at(2017, 11, 1), ["x", "y, z"], 9, "Chan")]


def test_kaggles_dislikes(tmp_path):
    row = "--a,T,UC1,Chan,2021-07-01 10:00:00,100,7,0,3,x y, ,so nice\n"
    names = ("id", "tags", "description", "comments", "dislikes", "observed", "counted")
    found = cells(read(tmp_path, DISLIKES + row * 20), *names)
    assert found[0] == ("--a", ["x", "y"], None, 3, 0, None, at(2021, 12, 13))
    assert cells(read(tmp_path, DISLIKES + row.replace("2021", "2023")), "dislikes") == [(None,)]


def test_what_a_spreadsheet_does_to_cells(tmp_path):
    rows = [
        "#¿NOMBRE?;7;a;76;x;;1600000000;66:18:00;12.345;1.045.100;4",
        "#ИМЯ?;7;a;76;y;;1600000000;P1DT2H3M;9;0;4",
    ]
    found = read(tmp_path, LISTING.replace(",", ";") + "\n".join(rows))
    assert cells(found, "length", "views", "comments") == [(3978, 12345, 1045100), (93780, 9, 0)]
    assert found.rows["id"].str.starts_with("lost-").all()


def test_old_mac_line_ends_with_line_breaks_in_cells(tmp_path):
    rows = [NEW.strip(), ROW.format("a", '"one\ntwo"'), ROW.format("b", "three"), ""]
    found = read(tmp_path, "\r".join(["My export", *rows]))
    assert cells(found, "id", "description") == [("a", "one\ntwo"), ("b", "three")]


def test_texts_are_the_same_however_their_letters_are_composed(tmp_path):
    title = unicodedata.normalize("NFD", "Café\u00a0먹방")
    found = read(tmp_path, NEW + ROW.format("a", "").replace(",T,", f",{title},"))
    assert cells(found, "title") == [("Café 먹방",)]


def test_channels_whose_ids_a_spreadsheet_rounded_go_by_their_names(tmp_path):
    row = "{},{},{},76,T,D,1600000000,60,100,1,1\n"
    rows = [("a", "3.49308E+15", "One"), ("b", "3.49308E+15", "Two"), ("c", "77", "Three")]
    found = read(tmp_path, LISTING + "".join(row.format(*each) for each in rows))
    assert videos_and_counts(found.rows, 0)[0]["channel"].to_list() == ["One", "Two", "77"]


def test_bilibilis_listing(tmp_path):
    rows = (
        "BV1,7,作者,76,标题,,1600000000,66:18,100,3,4\nBV2,7,作者,76,标题,,1600000000,90,--,0,4\n"
    )
    found = read(tmp_path, LISTING + rows)
    assert found.timezone == "Asia/Shanghai"
    assert cells(found, "channel", "length", "views", "comments", "onscreen") == [
        ("7", 3978, 100, 3, 4),
        ("7", 90, None, 0, 4),
    ]


def test_columns_maps_any_other_header(tmp_path):
    columns = {"id": "Clip", "published": "Datum", "views": "Aufrufe", "length": "Dauer"}
    found = read(
        tmp_path,
        "Export\n\nClip;Datum;Aufrufe;Dauer\nx;17.09.2022 13:30;1.234.567;PT1H2S\n",
        columns=columns,
    )
    assert cells(found, "id", "published", "views", "length") == [
        ("x", at(2022, 9, 17, 13, 30), 1234567, 3602)
    ]


@pytest.mark.parametrize(
    "last", [ROW.format("b", '"open\nstill'), ROW.format("b", '"'), ROW.format("b", "")[:50]]
)
def test_a_download_cut_off_in_its_last_record_loses_only_that(tmp_path, last):
    found = read(tmp_path, NEW + ROW.format("a", "d\n") + last)
    assert (cells(found, "id"), found.notes) == (
        [("a",)],
        ["v.csv is cut off inside its last record, which is left out."],
    )


def test_a_last_record_without_a_newline_is_whole(tmp_path):
    found = read(tmp_path, NEW + ROW.format("a", '"two\nlines"'))
    assert (cells(found, "id"), found.notes) == ([("a",)], [])


def test_ids_that_a_spreadsheet_lost_are_not_one_video(tmp_path):
    one = ROW.format("#NAME?", "\n")
    ids = read(
        tmp_path, NEW + one + one.replace(",T,", ",Other,") + one.replace(",100,", ",200,")
    ).rows["id"]
    assert ids[0] == ids[2] != ids[1]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("2020-08-11T19:20:14Z", "01/02/20", 'line 2: publishedAt is "01/02/20".*day_first'),
        ("2020-08-12T00:00:00Z", "20.08.2012", "line 2: trending_date .* before the video was"),
        (",100,", ",many,", 'line 2: view_count is "many". Expected a number'),
        (",T,", ",T,U,", "line 2: 17 fields, but the header has 16"),
        ("view_count", "seen", r'no column "view_count".*\[columns\]: views ='),
    ],
)
def test_faults_name_their_place(tmp_path, old, new, message):
    with pytest.raises(api.PrimetimeError, match=message):
        read(tmp_path, (NEW + ROW.format("a", "d\n")).replace(old, new))


@pytest.mark.parametrize("kind", ["views", "velocity", "dislikes"])
def test_shards_in_any_order_and_form_give_the_same_catalogue(tmp_path, kind):
    folder = api.simulate(tmp_path, users=150, kind=kind)
    before = load_task(folder).catalogue
    rows = pl.read_csv(folder / "videos.csv").sample(fraction=1, shuffle=True, seed=0)
    rows.head(100).select(rows.columns[::-1]).rename(str.upper).write_csv(
        folder / "v1.csv", separator=";"
    )
    rows.slice(80).write_parquet(folder / "v2.parquet")
    edit(folder / "competition.toml", '"videos.csv"', '"v1.csv", "v2.parquet"')
    for ours, theirs in zip(
        vars(load_task(folder).catalogue).values(), vars(before).values(), strict=True
    ):
        assert_frame_equal(ours, theirs)

    for name in ("competition.toml", "v1.csv", "v2.parquet"):
        (folder / name).unlink()
    assert f'kind = "{kind}"' in api.init(folder).read_text()


@pytest.mark.skipif(not DATA.exists(), reason="the public video files are not here")
@pytest.mark.parametrize(
    ("kind", "file", "first", "rows"),
    [
        ("views", "bilibili_weekly/videos.csv.gz", "2023-06-01", 1120),
        ("velocity", "youtube_charts/US.csv.gz", "2026-07-01", 2514),
        ("velocity", "youtube_charts/KR.csv.gz", "2026-07-01", 2512),
        ("dislikes", "dislikes/youtube_dislike_dataset.csv.gz", "2021-10-01", 5881),
    ],
)
def test_the_public_test_sets_have_their_known_sizes(tmp_path, kind, file, first, rows):
    (tmp_path / "competition.toml").write_text(
        f"kind = '{kind}'\nvideos = '{DATA / file}'\ntest_from = {first}"
    )
    assert len(api.export(tmp_path, "answers")) == rows


@pytest.mark.skipif(not DATA.exists(), reason="the public video files are not here")
def test_every_archived_table_is_read_as_it_is(tmp_path):
    for archive in DATA.glob("*/*.tar.xz"):
        with tarfile.open(archive) as packed:
            packed.extractall(tmp_path, filter="data")
    files, spec = sorted(tmp_path.glob("*/*.csv")), VideoSpec(kind="dislikes", videos="any")
    assert len(files) > 20
    for file in files:
        found = read_listing(file, spec, ("id", "published", "observed", "dislikes"), tmp_path)
        assert (found.rows["id"].str.len_chars() == 11).all(), file
        assert (found.rows["visible"] > found.rows["published"]).all(), file
        assert any("cut off" in note for note in found.notes) == ("kaggle" in file.parent.name), (
            file
        )


def test_a_duration_may_have_weeks():
    lengths = pl.Series(["P1W2D", "P2W", "P1W2DT3H4M5S", "P1DT1S", "1:06:18", "66:18", "P1X"])
    assert seconds(lengths).to_list() == [777_600, 1_209_600, 788_645, 86_401, 3978, 3978, None]
