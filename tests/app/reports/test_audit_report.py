"""The audit's report, in a real browser."""

import re
from dataclasses import replace

import polars as pl
import pytest
from histories import crowd, history, with_burst
from playwright.sync_api import expect

from primetime import api
from primetime.audit import fitted
from primetime.audit.snapshots import Snapshots
from primetime.reports import audit as audit_page

TITLE = "</script><img src=x onerror=window.ran=1> 뮤직비디오"


@pytest.mark.parametrize(("preset", "width"), [(None, 360), ("article", 1280)])
def test_curves_residuals_and_each_video_s_band(opened, cut_off, tmp_path, preset, width):
    bought = with_burst("bought", 5, 3, 6.0)[0].with_columns(title=pl.lit(TITLE))
    early = crowd(3).with_columns(
        pl.col("video_id") + "early", pl.col("published_at").dt.offset_by("12h")
    )
    pl.concat([crowd(), early, bought]).write_csv(tmp_path / "in.csv")
    api.audit(tmp_path / "in.csv", out=tmp_path / "out.csv", preset=preset)
    page = opened(tmp_path / "out.html", width)
    text = page.inner_text("body")
    for words in ("Views per like", "Daily views", "under 2 sigma", "advertising or a viral"):
        assert words in text
    assert all(f"Residuals on day {day}" in text for day in (2, 6, 12))
    assert page.inner_text(".details h3") == f"{TITLE}\nbought"
    assert page.locator(".band .excess").count() >= 3
    page.fill("input", "song v17")
    assert "v17\nVerdict\n" in page.inner_text(".details")
    assert page.evaluate("window.ran") is None
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert cut_off(page) == []


@pytest.fixture(scope="module")
def audit(tmp_path_factory):
    bought = [with_burst(f"bought{n}", 3 + n % 5, 1 + n % 3, 2.0 + n)[0] for n in range(13)]
    file = tmp_path_factory.mktemp("audit") / "in.csv"
    brief = history("brief_A1", [500, 400])
    pl.concat([crowd(), *bought, brief]).write_csv(file)
    return api.audit(file)


@pytest.fixture
def shown(opened, tmp_path):
    def show(audit, width=1280):
        (tmp_path / "audit.html").write_text(audit_page.audit_report("audit", audit), "utf-8")
        return opened(tmp_path / "audit.html", width)

    return show


def spans_of(audit, name):
    video = audit.verdicts.filter(video_id=name)["video"].item()
    return audit.spans.filter(video=video).drop_nulls("high")


def test_the_page_opens_with_the_most_suspect_videos(shown, audit):
    page, flagged = shown(audit), audit.videos.filter("flagged")
    name, views, excess, low = flagged.select("video_id", "views", "non_organic", "low").row(0)
    first, second = page.locator("#summary li").all_inner_texts()[:2]
    assert first.startswith(f"Flagged: {len(flagged)} of the 93 videos")
    assert f"({name}), with an excess of about {excess:,} of its {views:,} views" in second
    assert f"(80% interval: {low:,}" in second
    listed = page.locator(".found small").all_inner_texts()
    page.get_by_role("button", name="Next").click()
    listed += page.locator(".found small").all_inner_texts()
    assert listed[: len(flagged)] == flagged["video_id"].to_list()


def test_a_video_that_was_not_assessed_never_passes_for_cleared(shown, audit):
    page = shown(audit)
    assert "Not assessed, and so not cleared: 1, for too little" in page.inner_text("#summary")
    page.fill("input", "https://youtu.be/brief_A1?si=x")
    assert page.locator(".found td").all_inner_texts()[1:] == ["not assessed", "900", "", "", ""]
    assert "Not assessed, and so not cleared, for too little" in page.inner_text(".details")
    assert audit.videos.filter(video_id="brief_A1")["verdict"].item() == "not assessed"


def test_a_high_score_without_a_flag_has_its_reason(shown, audit):
    every = audit.spans.with_columns(non_organic=0.0)
    scores = audit.verdicts.select("video", "score", doubt=0.1)
    videos = Snapshots(audit.verdicts.select("video", "video_id", "title", "views"), pl.DataFrame())
    page = shown(replace(audit, verdicts=fitted._verdicts(videos, every, scores)))
    assert page.inner_text("#summary").startswith("No video is flagged")
    assert "the score is high, but no day is above the band" in page.inner_text(".details")
    page.fill("input", audit.videos.drop_nulls("score")["video_id"][-1])
    assert "too weak" in page.inner_text(".details")


def test_a_title_cannot_steer_the_terminal(audit):
    titled = replace(audit, verdicts=audit.verdicts.with_columns(title=pl.lit("a\x1b[2J`b`\n")))
    assert "a [2J'b'  (bought" in titled.summary()[1]


def test_what_has_no_room_still_has_its_verdict(shown, audit, monkeypatch):
    monkeypatch.setattr(audit_page, "_ROW_BYTES", 400)
    monkeypatch.setattr(audit_page, "_CHART_BYTES", 600)
    page = shown(audit)
    assert page.locator(".band .views").count() == 13
    page.locator(".found button").nth(1).click()
    assert "no room for its chart" in page.inner_text(".details")
    for name, verdict in audit.videos.select("video_id", "verdict").gather_every(31).rows():
        page.fill("input", name)
        assert verdict in page.inner_text(".lookup").lower()


def test_a_million_snapshots_take_under_5_mb(audit):
    copies, video = pl.DataFrame({"copy": range(770)}), pl.col("video") + 100 * pl.col("copy")
    verdicts, spans = (
        table.join(copies, how="cross").with_columns(video)
        for table in (audit.verdicts, audit.spans)
    )
    name = pl.col("video").cast(pl.String).str.zfill(11)
    verdicts = verdicts.with_columns(video_id=name, title=name + "뮤직비디오 " * 9)
    page = audit_page.audit_report("audit", replace(audit, verdicts=verdicts, spans=spans))
    assert len(spans) > 1_000_000
    assert len(page.encode()) < 5_000_000
    assert set(re.findall(r'"(\d{11})"', page)) == set(verdicts["video_id"])


def test_the_picture_shows_what_was_counted(shown, audit):
    page = shown(audit)
    boxes = "shapes => shapes.map(s => s.getBBox()).map(b => [b.x, b.y, b.width, b.height])"
    for name, total in audit.videos.filter("flagged").select("video_id", "non_organic").rows():
        page.fill("input", name)
        spans = spans_of(audit, name)
        bands, views, blocks = (
            page.locator(f".band .{kind}").evaluate_all(boxes)
            for kind in ("organic", "views", "excess")
        )
        above = [line[0] for line, band in zip(views, bands, strict=True) if line[1] < band[1]]
        counted = [bands[at][0] for at in (spans["non_organic"] > 0).arg_true()]
        assert [block[0] for block in blocks] == pytest.approx(above) == counted
        floor = float(page.locator(".band .grid").first.get_attribute("y1"))
        views_an_area = spans["views"][0] / (views[0][2] * (floor - views[0][1]))
        area = sum(width * height for *_, width, height in blocks)
        assert area * views_an_area == pytest.approx(total, rel=1e-3)


def test_an_upper_end_is_a_number_or_is_called_unknown(shown, audit):
    name, low, high = audit.videos.drop_nulls("high").select("video_id", "low", "high").row(0)
    unbounded = replace(audit, verdicts=audit.verdicts.with_columns(high=pl.lit(None, pl.Float64)))
    for result, words in ((audit, f"to {high:,}"), (unbounded, "or more")):
        page = shown(result)
        page.fill("input", name)
        assert page.locator(".details th").last.inner_text() == "80% interval"
        assert page.locator(".details td").last.inner_text() == f"{low:,} {words}"


@pytest.mark.parametrize("action", ["hover", "tap"])
def test_the_chart_has_dates_and_tells_a_day_s_values(shown, audit, action):
    page = shown(audit, 360)
    page.fill("input", "bought0")
    dates = page.locator(".band .date").all_text_contents()
    assert len(dates) >= 3
    assert all(re.fullmatch(r"\d+ Mar", date) for date in dates)
    getattr(page.locator(".band .organic").nth(7), action)(force=True)
    views, low, high = spans_of(audit, "bought0").select("views", "low", "high").row(7)
    assert page.inner_text(".reading") == (
        f"10 Mar 2026, 06:00 to 11 Mar 2026, 06:00 UTC: {views:,.0f} views. "
        f"The organic band is {low:,.0f} to {high:,.0f}. None are counted as excess."
    )
    page.locator(".band").press("ArrowRight")
    assert page.inner_text(".reading").startswith("11 Mar 2026")


def test_a_search_takes_any_order_and_leaves_no_old_answer(shown, audit):
    page = shown(audit)
    page.fill("input", "v17 SONG")
    assert page.inner_text(".details h3") == "Song v17\nv17"
    page.fill("input", "v17 dance")
    assert page.inner_text(".tally").startswith("No video in the audited files")
    expect(page.locator(".details")).to_be_hidden()
    assert page.locator(".found tr").count() == 0


def test_a_tap_brings_the_chart_into_view_and_back_undoes_it(shown, audit):
    page = shown(audit, 360)
    page.fill("input", "bought")
    first, second = page.locator(".found button").all_inner_texts()[:2]
    page.locator(".found button").nth(1).tap()
    expect(page.locator(".band")).to_be_in_viewport(ratio=1)
    page.locator("nav a").last.click()
    page.goto("data:text/html,elsewhere")
    for title in (second, second, first):
        page.go_back()
        expect(page.locator(".details h3")).to_contain_text(title)
        assert page.inner_text(".found [aria-current] button") == title
        assert page.input_value("input") == "bought"
