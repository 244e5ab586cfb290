"""`collect` and `predict --video`, through the real yt-dlp against a stand-in for Bilibili."""

import os
import shutil
import socket
import sys
import time
from datetime import UTC, datetime

import pytest
from bilibili_stand_in import (
    CAPTCHA,
    CODE_THEN_DATA,
    PUBLISHED,
    SINGLE_QUOTED_CAPTCHA,
    UID,
    VOUCHER,
    StandIn,
    video,
)

from primetime import api
from primetime.competition.videos.bilibili import Bilibili
from primetime.competition.videos.collected import collected
from primetime.kinds import load_task
from support import primetime

extractors = pytest.importorskip("yt_dlp.extractor.bilibili")

IDS = [video(number)["bvid"] for number in range(6)]
CHANNEL = f"https://space.bilibili.com/{UID}"
DEFAULT_PAUSE = Bilibili.pause
ADDRESS = f"https://www.bilibili.com/video/{IDS[0]}"


@pytest.fixture(autouse=True)
def allowed_ports(monkeypatch):
    """Fail any test that looks up anything but a stand-in's port on loopback."""
    ports, look_up = set(), socket.getaddrinfo

    def guarded(host, port, *more, **options):
        if host != "127.0.0.1" or port not in ports:
            pytest.fail(f"A test tried to reach {host}:{port}.")
        return look_up(host, port, *more, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    return ports


@pytest.fixture
def site(allowed_ports, monkeypatch):
    with StandIn() as server:
        allowed_ports.add(server.server_port)
        monkeypatch.setenv("PRIMETIME_BILIBILI_SITE", server.address)
        monkeypatch.delenv("YOUTUBE_API_KEY", raising=False)
        monkeypatch.setattr(Bilibili, "pause", 0)
        # yt-dlp keeps the signing key, which would change the numbers of a later test's calls.
        monkeypatch.setattr(extractors.BilibiliBaseIE, "_wbi_key_cache", {})
        yield server
        server.shutdown()


def stored(folder):
    with collected(folder / "collected.sqlite") as store:
        return store.table().sort("video_id")


def stored_ids(folder):
    return stored(folder)["video_id"].to_list()


def test_without_a_stand_in_a_test_opens_no_connection(tmp_path):
    with pytest.raises(api.PrimetimeError, match="Bilibili did not answer"):
        api.collect(tmp_path, ADDRESS)


def test_a_video_is_stored_with_its_details_and_no_media_is_fetched(site, tmp_path):
    api.collect(tmp_path, ADDRESS)
    row = stored(tmp_path).drop("fetched_at").row(0, named=True)
    assert {name: value for name, value in row.items() if value is not None} == {
        "video_id": IDS[0],
        "published_at": f"{datetime.fromtimestamp(PUBLISHED, UTC):%F}T00:00:00Z",
        "title": "牛肉面 0",
        "description": "一行\n又一行",
        "tags": "美食|how to|",
        "channel_id": "4242",
        "channel_title": "面馆",
        "duration": "253",
        "view_count": 50_000,
        "like_count": 900,
        "comment_count": 40,
    }
    assert "media" not in site.calls


@pytest.mark.parametrize(
    "given",
    [
        IDS[0],
        f"{ADDRESS}/?spm_id_from=333.1&p=2",
        f" m.bilibili.com/video/{IDS[0]}#reply ",
        "https://www.bilibili.com/video/av100000000",
    ],
)
def test_usual_addresses(site, tmp_path, given):
    assert (api.collect(tmp_path, given).missing, stored_ids(tmp_path)) == ([], IDS[:1])


def test_what_is_no_video_or_uploader_costs_no_request(site, tmp_path):
    for given in (CHANNEL, "https://b23.tv/abcdefg", "https://www.bilibili.com/bangumi/play/ep1"):
        with pytest.raises(api.PrimetimeError, match="no Bilibili video"):
            api.collect(tmp_path, [ADDRESS, given])
    with pytest.raises(api.PrimetimeError, match="no Bilibili uploader"):
        api.collect(tmp_path, channels=ADDRESS)
    with pytest.raises(api.PrimetimeError, match="folder first"):
        api.collect(f"space.bilibili.com/{UID}", ADDRESS)
    with pytest.raises(api.PrimetimeError, match="pause is -1"):
        api.collect(tmp_path, ADDRESS, pause=-1)
    assert site.calls == []


def test_a_video_in_parts_is_one_video_of_unknown_length(site, tmp_path):
    site.videos[IDS[0]]["pages"].append({"page": 2, "cid": 99, "part": "下"})
    api.collect(tmp_path, ADDRESS)
    rows = stored(tmp_path).select("video_id", "title", "duration").rows()
    assert rows == [(IDS[0], "牛肉面 0", None)]


@pytest.mark.slow
def test_the_command_reads_every_page_and_series_of_an_uploader(site, tmp_path):
    site.series, site.deleted = IDS[1:3], {IDS[4]}
    done = primetime("collect", tmp_path, "--channel", CHANNEL, "--pause", 0)
    assert "Added 5 snapshots" in done.stdout
    assert f"Private or deleted: 1 video, such as {IDS[4]}" in done.stdout
    assert stored_ids(tmp_path) == [*IDS[:4], IDS[5]]


def test_it_waits_before_every_request_but_the_first(site, tmp_path, monkeypatch):
    waits = []
    monkeypatch.setattr(Bilibili, "pause", DEFAULT_PAUSE)
    monkeypatch.setattr(time, "sleep", waits.append)
    api.collect(tmp_path, IDS[:2])
    assert waits == [2] * (len(site.calls) - 1)


# After the key and the list's first page, a video takes four calls: its page, its parts, its
# formats and its chapters. yt-dlp itself would go on after a refusal of the last three.
@pytest.mark.parametrize(
    ("call", "reply", "said", "kept"),
    [
        (0, 412, "refused.*HTTP 412", 0),
        (1, -401, "refused.*code -401", 0),
        (6, 412, "refused.*HTTP 412", 1),
        (6, CAPTCHA, "refused.*captcha", 1),
        (6, SINGLE_QUOTED_CAPTCHA, "refused.*captcha", 1),
        (1, -799, "refused.*code -799", 0),
        (1, VOUCHER, "refused.*captcha", 0),
        (7, -509, "refused.*code -509", 1),
        (7, CODE_THEN_DATA, "refused.*code -509", 1),
        (8, VOUCHER, "refused.*captcha", 1),
        (7, 412, "refused.*HTTP 412", 1),
        (8, -352, "refused.*code -352", 1),
        (9, -401, "refused.*code -401", 1),
        (18, -352, "refused.*code -352", 4),
        (10, 503, "answered 503", 2),
    ],
)
def test_the_first_refusal_stops_it_and_a_repeat_goes_on(site, tmp_path, call, reply, said, kept):
    site.faults = {call: reply}
    with pytest.raises(api.PrimetimeError, match=f"{said}.*Kept {kept} new"):
        api.collect(tmp_path, channels=CHANNEL)
    assert (len(site.calls), stored_ids(tmp_path)) == (call + 1, IDS[:kept])
    site.calls.clear()
    done = api.collect(tmp_path, channels=CHANNEL)
    assert [word for word in site.calls if word in IDS] == IDS[kept:]
    assert (done.known, stored_ids(tmp_path)) == (kept, IDS)


def test_a_video_about_captchas_is_no_refusal(site, tmp_path):
    site.videos[IDS[0]]["desc"] = "_riskdata_ = {'v_voucher': 1}"
    assert api.collect(tmp_path, ADDRESS).added == 1


def test_one_unreadable_page_is_skipped_and_two_in_a_row_stop_it(site, tmp_path, capsys):
    site.faults = {0: "<p>A new design</p>"}
    assert api.collect(tmp_path, IDS[:2]).missing == IDS[:1]
    assert f"could not read {IDS[0]}" in capsys.readouterr().err
    site.calls.clear()
    site.faults = dict.fromkeys((0, 2), "<p>A new design</p>")
    with pytest.raises(api.PrimetimeError, match=f"could not read {IDS[3]}.*upgrade yt-dlp"):
        api.collect(tmp_path, IDS[2:])


def test_an_unknown_uploader_or_video_does_not_stop_the_others(site, tmp_path):
    with pytest.raises(api.PrimetimeError, match=r"no videos at \S+/1/video.*Kept 6"):
        api.collect(tmp_path, "BV1zzzzzzzzz", channels=["space.bilibili.com/1", CHANNEL])


def test_without_yt_dlp_the_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "yt_dlp", None)
    with pytest.raises(api.PrimetimeError, match=r"\[bilibili\]"):
        api.collect(tmp_path / "new", ADDRESS)
    assert not (tmp_path / "new").exists()


def test_stored_videos_are_followed_each_on_its_own_site(
    site, youtube_site, allowed_ports, tmp_path
):
    allowed_ports.add(youtube_site.server_port)
    assert api.collect(tmp_path, [ADDRESS, "video000001"]).added == 2
    with collected(tmp_path / "collected.sqlite") as store:
        store._connection.executescript("UPDATE snapshots SET fetched_at = '2020-01-01T00:00:00Z'")
    assert api.collect(tmp_path).added == 2


@pytest.mark.slow
def test_an_uploaders_counts_are_a_competition_on_chinas_clock(site, tmp_path):
    site.videos = {each["bvid"]: each for each in map(video, range(64))}
    api.collect(tmp_path, channels=CHANNEL)
    (tmp_path / "competition.toml").write_text('kind = "views"\n')
    task = load_task(tmp_path)
    assert (task.timezone, len(task.catalogue.videos)) == ("Asia/Shanghai", 64)


@pytest.mark.slow
def test_a_live_video_is_forecast(site, tasks, tmp_path):
    folder = shutil.copytree(tasks["views"].folder, tmp_path / "copy")
    api.oof(folder, "baseline")
    live = api.predict(folder, video=ADDRESS, run="baseline")
    assert live["video_id"].to_list() == IDS[:1]
    assert live["prediction"][0] > 0
    site.deleted = {IDS[0]}
    with pytest.raises(api.PrimetimeError, match=r"Bilibili does not show.*private or deleted"):
        api.predict(folder, video=ADDRESS, run="baseline")
    site.faults = {len(site.calls): 412}
    with pytest.raises(api.PrimetimeError, match="refused"):
        api.predict(folder, video=ADDRESS, run="baseline")
