"""The audit's report, in a real browser."""

import re
from dataclasses import replace

import polars as pl
import pytest
from histories import crowd, with_burst
from playwright.sync_api import expect

from primetime import api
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
    assert page.inner_text("#shown") == TITLE
    assert page.locator("#band .excess").count() >= 3
    page.fill("#which", "song v17")
    assert page.inner_text("#verdict").startswith("v17: ")
    assert page.evaluate("window.ran") is None
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert cut_off(page) == []


@pytest.fixture(scope="module")
def audit(tmp_path_factory):
    bought = [with_burst(f"bought{n}", 3 + n % 5, 1 + n % 3, 2.0 + n)[0] for n in range(13)]
    file = tmp_path_factory.mktemp("audit") / "in.csv"
    pl.concat([crowd(), *bought]).write_csv(file)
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


def test_every_flagged_video_is_listed_and_can_be_sorted(shown, audit, monkeypatch):
    monkeypatch.setattr(audit_page, "_MOST_SPANS", 20)
    page, flagged = shown(audit), audit.videos.filter("flagged").sort("non_organic")
    assert 10 < len(flagged) <= 20
    for names in (flagged["video_id"].reverse(), flagged["video_id"]):
        page.get_by_role("button", name="Excess").click()
        listed = page.locator("#suspects button").all_inner_texts()
        page.get_by_role("button", name="Next").click()
        listed += page.locator("#suspects button").all_inner_texts()
        assert listed == [f"Song {name}" for name in names]
    expect(page.get_by_role("button", name="Next")).to_be_disabled()


def test_the_picture_shows_what_was_counted(shown, audit):
    page = shown(audit)
    boxes = "shapes => shapes.map(s => s.getBBox()).map(b => [b.x, b.y, b.width, b.height])"
    for name, total in audit.videos.filter("flagged").select("video_id", "non_organic").rows():
        page.fill("#which", name)
        spans = spans_of(audit, name)
        bands, views, blocks = (
            page.locator(f"#band .{kind}").evaluate_all(boxes)
            for kind in ("organic", "views", "excess")
        )
        above = [line[0] for line, band in zip(views, bands, strict=True) if line[1] < band[1]]
        counted = [bands[at][0] for at in (spans["non_organic"] > 0).arg_true()]
        assert [block[0] for block in blocks] == pytest.approx(above) == counted
        floor = float(page.locator("#band .grid").first.get_attribute("y1"))
        views_an_area = spans["views"][0] / (views[0][2] * (floor - views[0][1]))
        area = sum(width * height for *_, width, height in blocks)
        assert area * views_an_area == pytest.approx(total, rel=1e-3)


def test_an_upper_end_is_a_number_or_is_called_unknown(shown, audit):
    name, low, high = audit.videos.drop_nulls("high").select("video_id", "low", "high").row(0)
    unbounded = replace(audit, verdicts=audit.verdicts.with_columns(high=pl.lit(None, pl.Float64)))
    for result, words in (
        (audit, f" to {high:,}."),
        (unbounded, ", and the upper end is unknown."),
    ):
        page = shown(result)
        page.fill("#which", name)
        assert page.inner_text("#verdict").endswith(f"{low:,}{words}")


@pytest.mark.parametrize("action", ["hover", "tap"])
def test_the_chart_has_dates_and_tells_a_day_s_values(shown, audit, action):
    page = shown(audit, 360)
    page.fill("#which", "bought0")
    dates = page.locator("#band .date").all_text_contents()
    assert len(dates) >= 3
    assert all(re.fullmatch(r"\d+ Mar", date) for date in dates)
    getattr(page.locator("#band .organic").nth(7), action)(force=True)
    views, low, high = spans_of(audit, "bought0").select("views", "low", "high").row(7)
    assert page.inner_text("#reading") == (
        f"10 Mar 2026, 06:00 to 11 Mar 2026, 06:00 UTC: {views:,.0f} views. "
        f"The organic band is {low:,.0f} to {high:,.0f}. None are counted as excess."
    )
    page.locator("#band").press("ArrowRight")
    assert page.inner_text("#reading").startswith("11 Mar 2026")


def test_a_search_takes_any_order_and_leaves_no_old_answer(shown, audit):
    page = shown(audit)
    page.fill("#which", "v17 SONG")
    assert page.inner_text("#shown") == "Song v17"
    page.fill("#which", "v17 dance")
    assert page.inner_text("#tally").startswith("No match")
    expect(page.locator("#video-result")).to_be_hidden()
    assert page.locator("#suspects tr").count() == 0


def test_a_tap_brings_the_chart_into_view_and_back_undoes_it(shown, audit):
    page = shown(audit, 360)
    page.fill("#which", "bought")
    first, second = page.locator("#suspects button").all_inner_texts()[:2]
    page.locator("#suspects button").nth(1).tap()
    expect(page.locator("#band")).to_be_in_viewport(ratio=1)
    page.locator("nav a").last.click()
    page.goto("data:text/html,elsewhere")
    for title in (second, second, first):
        page.go_back()
        expect(page.locator("#shown")).to_have_text(title)
        assert page.inner_text("#suspects [aria-current] button") == title
        assert page.input_value("#which") == "bought"
