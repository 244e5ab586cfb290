"""`collect` and `predict --video`, over HTTP against a local stand-in for YouTube."""

import shutil
import sqlite3
import traceback
from contextlib import closing

import pytest
from youtube_stand_in import CHANNEL, KEY

from primetime import api
from primetime.competition.videos import youtube
from primetime.kinds import load_task
from support import primetime, start, wait_for

IDS = [f"video{number:06}" for number in range(120)]


@pytest.fixture(autouse=True)
def site(youtube_site, monkeypatch):
    monkeypatch.setattr(youtube, "_PAUSES", (0, 0, 0, 0))
    return youtube_site


def sql(folder, query):
    with closing(sqlite3.connect(folder / "collected.sqlite")) as connection, connection:
        return connection.execute(query).fetchall()


def stored(folder):
    return [name for (name,) in sql(folder, "SELECT video_id FROM snapshots ORDER BY 1")]


def a_day_passes(folder):
    earlier = "fetched_at = strftime('%Y-%m-%dT%H:%M:%SZ', fetched_at, '-1 day')"
    for (time,) in sql(folder, "SELECT DISTINCT fetched_at FROM snapshots ORDER BY 1"):
        sql(folder, f"UPDATE snapshots SET {earlier} WHERE fetched_at = '{time}'")


@pytest.mark.parametrize(
    "given",
    [
        "-aB_3456789",
        "https://www.youtube.com/watch?v=-aB_3456789&t=42s",
        "youtube.com/watch?feature=share&v=-aB_3456789",
        "https://youtu.be/-aB_3456789?si=x",
        "https://m.youtube.com/shorts/-aB_3456789/",
        "https://music.youtube.com/watch?v=-aB_3456789&list=x",
        "https://www.youtube-nocookie.com/embed/-aB_3456789",
        " https://www.youtube.com/live/-aB_3456789 ",
    ],
)
def test_usual_addresses(given):
    assert youtube.video_id(given) == "-aB_3456789"


def test_what_is_no_video_costs_no_call(site, tmp_path):
    for given in (
        "short",
        "https://example.com/watch?v=-aB_3456789",
        "youtube.com/playlist?list=x",
    ):
        with pytest.raises(api.PrimetimeError, match="no YouTube video"):
            api.collect(tmp_path, [IDS[0], given])
    for given in ("Spicy noodles", "https://www.youtube.com/watch?v=-aB_3456789"):
        with pytest.raises(api.PrimetimeError, match="no channel"):
            api.collect(tmp_path, channels=given)
    with pytest.raises(api.PrimetimeError, match="folder first"):
        api.collect("https://youtu.be/-aB_3456789", IDS[0])
    assert site.calls == []


def test_a_quota_too_small_for_all_begins_the_next_day_with_the_rest(site, tmp_path):
    for _ in range(2):
        site.faults = [None, "quotaExceeded"]
        with pytest.raises(api.PrimetimeError, match="quota"):
            api.collect(tmp_path, IDS)
        a_day_passes(tmp_path)
    assert stored(tmp_path) == IDS[:100]


def test_ids_go_in_batches_of_50_and_are_matched_by_id(site, tmp_path):
    site.private = {IDS[3]}
    del site.videos[IDS[5]]["statistics"]["likeCount"], site.videos[IDS[5]]["snippet"]["tags"]
    done = api.collect(tmp_path, [*IDS, IDS[0]])
    assert [len(query["id"].split(",")) for _, query in site.calls] == [50, 50, 20]
    assert (done.added, done.missing) == (119, [IDS[3]])
    query = "SELECT view_count, like_count, dislike_count, tags FROM snapshots ORDER BY video_id"
    assert sql(tmp_path, query)[3:5] == [
        (53988, 904, None, "food|how to|"),
        (54985, None, None, None),
    ]


@pytest.mark.parametrize(
    ("source", "calls"),
    [
        ({"charts": ["us", "KR"]}, 6),
        ({"channels": "@noodles"}, 7),
        ({"channels": "https://www.youtube.com/@noodles/videos"}, 7),
        ({"channels": f"youtube.com/channel/{CHANNEL}"}, 7),
    ],
)
def test_every_page_is_read_and_a_repeat_adds_nothing(site, tmp_path, source, calls):
    assert (api.collect(tmp_path, **source).added, len(site.calls)) == (120, calls)
    assert api.collect(tmp_path, **source).added == 0
    assert stored(tmp_path) == IDS


def test_the_next_day_follows_the_videos_of_the_last_60_days(tmp_path):
    api.collect(tmp_path, IDS)
    a_day_passes(tmp_path)
    assert api.collect(tmp_path).added in (50, 51)


def test_an_unknown_chart_or_channel_does_not_stop_the_others(tmp_path):
    with pytest.raises(api.PrimetimeError, match=r'no chart for ZZ.*no channel "@none".*Kept 120'):
        api.collect(tmp_path, channels=["@none", "@noodles"], charts="ZZ")


def test_passing_faults_are_tried_again(site, tmp_path, monkeypatch):
    monkeypatch.setattr(youtube, "_TIMEOUT_SECONDS", 1)
    site.faults = ["backendError", "rateLimitExceeded", "cut", "hang"]
    assert (api.collect(tmp_path, IDS[0]).added, len(site.calls)) == (1, 5)


@pytest.mark.parametrize(
    ("faults", "cause"),
    [
        (["quotaExceeded"], "quota is used up"),
        (["backendError"] * 5, "503"),
        (["cut"] * 5, "did not answer"),
    ],
)
def test_a_failed_collection_keeps_what_it_got_and_goes_on_from_there(
    site, tmp_path, faults, cause
):
    site.faults = [None, *faults]
    with pytest.raises(api.PrimetimeError, match=f"{cause}.*Kept 50") as caught:
        api.collect(tmp_path, IDS)
    assert KEY not in "".join(traceback.format_exception(caught.value))
    assert (stored(tmp_path), len(site.calls)) == (IDS[:50], 1 + len(faults))
    api.collect(tmp_path, IDS)
    assert (stored(tmp_path), len(site.calls)) == (IDS, 3 + len(faults))


@pytest.mark.slow
def test_a_killed_collection_keeps_what_it_got(site, tmp_path):
    site.faults = [None, "hang"]
    command = start("collect", tmp_path, *IDS)
    wait_for(lambda: len(site.calls) == 2, command)
    command.kill()
    command.communicate()
    assert stored(tmp_path) == IDS[:50]
    done = primetime("collect", tmp_path, *IDS, "-aB_3456789")
    assert "Added 70 snapshots" in done.stdout
    assert "such as -aB_3456789" in done.stdout
    assert KEY not in done.stdout + done.stderr
    assert not any(KEY.encode() in file.read_bytes() for file in tmp_path.iterdir())


@pytest.mark.slow
def test_a_bad_key_is_neither_tried_again_nor_shown(site, tmp_path, monkeypatch):
    monkeypatch.setenv("YOUTUBE_API_KEY", "wrong-secret")
    said = primetime("collect", tmp_path, IDS[0], ok=False).stderr
    assert "Check YOUTUBE_API_KEY" in said
    assert ("wrong-secret" in said, len(site.calls)) == (False, 1)
    monkeypatch.delenv("YOUTUBE_API_KEY")
    with pytest.raises(api.PrimetimeError, match="Set YOUTUBE_API_KEY"):
        api.collect(tmp_path, IDS[0])


def test_a_channel_that_is_cut_short_goes_on_the_next_day_with_its_unseen_videos(site, tmp_path):
    site.faults = [None, None, None, "quotaExceeded"]
    with pytest.raises(api.PrimetimeError, match="Kept 50"):
        api.collect(tmp_path, channels="@noodles")
    a_day_passes(tmp_path)
    site.faults = [None] * 6 + ["quotaExceeded"]
    with pytest.raises(api.PrimetimeError, match="Kept 70"):
        api.collect(tmp_path, channels="@noodles")
    assert stored(tmp_path) == IDS


@pytest.mark.parametrize(("longest", "is_cut"), [(120, True), (121, False)])
def test_a_list_that_youtube_cut_is_said_to_be(tmp_path, monkeypatch, capsys, longest, is_cut):
    monkeypatch.setattr(youtube, "_LONGEST_LIST", longest)
    assert api.collect(tmp_path, channels="@noodles").added == 120
    assert ("The list of @noodles was cut at" in capsys.readouterr().err) == is_cut


def fetched_long_ago(folder, video, days):
    then = f"strftime('%Y-%m-%dT%H:%M:%SZ', 'now', '-{days} days')"
    change = f"fetched_at = {then}, title = 'Title of {days} days ago'"
    sql(folder, f"UPDATE snapshots SET {change} WHERE video_id = '{video}'")


@pytest.mark.slow
def test_old_snapshots_are_deleted_only_on_request(tmp_path):
    api.collect(tmp_path, IDS[:2])
    fetched_long_ago(tmp_path, IDS[0], 30.1)
    fetched_long_ago(tmp_path, IDS[1], 29.9)
    assert (api.collect(tmp_path, IDS[2]).forgotten, stored(tmp_path)) == (0, IDS[:3])
    done = primetime("collect", tmp_path, IDS[2], "--forget-after", "30d")
    assert "Deleted 1 snapshot older than 30d." in done.stderr
    assert stored(tmp_path) == IDS[1:3]
    assert b"30.1 days ago" not in (tmp_path / "collected.sqlite").read_bytes()


def test_old_snapshots_are_deleted_even_if_the_site_fails(site, tmp_path):
    api.collect(tmp_path, IDS[0])
    fetched_long_ago(tmp_path, IDS[0], 31)
    site.faults = ["quotaExceeded"]
    with pytest.raises(api.PrimetimeError, match="quota"):
        api.collect(tmp_path, forget_after="30d")
    assert stored(tmp_path) == []


@pytest.mark.parametrize("time", ["30", 30, "1m", "0d", "", "soon"])
def test_a_time_that_would_forget_everything_is_refused(tmp_path, time):
    with pytest.raises(api.PrimetimeError, match="a day or more, such as 30d"):
        api.collect(tmp_path, IDS[0], forget_after=time)


def test_a_later_format_is_refused(tmp_path):
    api.collect(tmp_path, IDS[0])
    assert sql(tmp_path, "PRAGMA user_version") == [(2,)]
    sql(tmp_path, "PRAGMA user_version = 3")
    with pytest.raises(api.PrimetimeError, match=r"format 3\. Upgrade"):
        api.collect(tmp_path, IDS[0])


@pytest.mark.slow
def test_gather_store_refit_and_audit(site, tmp_path):
    for day in range(6):
        for number, video in enumerate(site.videos.values()):
            video["statistics"]["viewCount"] = str(50_000 + day * (3000 + number) - day**2 * 50)
        api.collect(tmp_path, charts="US")
        if day in (0, 5):
            run = api.oof(tmp_path, "baseline")
            assert len(run.predictions("test").frame()) == 18 * (day + 1)
        a_day_passes(tmp_path)
    assert api.audit(tmp_path).videos["score"].count() == 120
    (tmp_path / "competition.toml").write_text('kind = "views"\n')
    assert len(api.export(tmp_path, "answers")) == 18
    (tmp_path / "competition.toml").write_text('kind = "dislikes"\n')
    with pytest.raises(api.PrimetimeError, match="dislikes only to a video's owner"):
        load_task(tmp_path)


@pytest.mark.slow
def test_a_live_dislike_estimate_equals_that_of_the_same_details(site, tasks, tmp_path):
    folder = shutil.copytree(tasks["dislikes"].folder, tmp_path / "copy")
    api.oof(folder, "baseline")
    api.collect(folder, IDS[1])
    live = api.predict(folder, video=f"https://youtu.be/{IDS[0]}", run="baseline")
    typed = api.predict(
        folder, title="Noodles", views=50_000, likes=900, comments=40, run="baseline"
    )
    assert live["video_id"].to_list() == [IDS[0]]
    assert live["prediction"][0] == typed["prediction"][0] > 0
    site.private = {IDS[0]}
    with pytest.raises(api.PrimetimeError, match="private or deleted"):
        api.predict(folder, video=IDS[0], run="baseline")
