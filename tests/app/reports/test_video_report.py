"""A video competition's report, in a real browser."""

import base64
import re
from xml.etree import ElementTree

import polars as pl
import pytest
from playwright.sync_api import expect

from primetime import api
from primetime.features.videos.glossary import topic

ODD = {
    "title": "</script><script>window.ran=1</script> Night Market",
    "channelTitle": "<img src=x onerror=window.ran=1>",
    "tags": "$a^$ 甄嬛傳 {{x}}",
}
OWN = pl.col("channelId") == "UC0"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = api.simulate(tmp_path_factory.mktemp("videos"), users=400, kind="velocity")
    pl.read_csv(folder / "videos.csv").with_columns(
        pl.when(OWN).then(pl.lit(text)).otherwise(name).alias(name) for name, text in ODD.items()
    ).with_columns(length=pl.col("video_id").rank("dense") * 37 % 1800 + 30).with_columns(
        view_count=pl.col("view_count") * pl.col("length") // 100
    ).write_csv(folder / "videos.csv")
    sets = "posting,age,tags,text"
    api.oof(folder, "lgbm", params={"rounds": 40, "learning_rate": 0.2}, features=sets)
    return api.report(folder)


def written_in(page, title):
    """Return the texts in the charts whose titles hold these words."""
    images = page.locator(f'img[alt*="{title}"]').evaluate_all("all => all.map(i => i.src)")
    charts = (ElementTree.fromstring(base64.b64decode(i.partition(",")[2])) for i in images)
    return [text.text for chart in charts for text in chart.findall(".//{*}text")]


def test_every_part_is_drawn_and_fits_a_phone(opened, cut_off, report):
    page = opened(report, 360)
    drawn = page.locator("h3").all_inner_texts()
    assert {"Predicted against actual", "SHAP summary", "Category by weekday"} <= set(drawn)
    assert "naive rule" in page.inner_text("#summary")
    assert "age only" in page.inner_text("main")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert cut_off(page) == []
    charts = page.locator("img").evaluate_all("all => all.map(i => atob(i.src.split(',')[1]))")
    assert set(re.findall(r"([\d.]+)px", " ".join(charts))) == {"10"}


def test_the_shap_charts_use_the_words_of_explain(opened, report):
    page = opened(report)
    assert topic("age.days") in written_in(page, "SHAP summary")
    assert f"Dependence on {topic('age.days')}" in page.locator("h3").all_inner_texts()
    texts = written_in(page, "SHAP summary") + written_in(page, "Dependence on")
    assert [text for text in texts if re.search(r"[a-z][._][a-z]|\d{5}", text)] == []


def test_a_date_is_drawn_as_a_date(opened, report):
    texts = written_in(opened(report), f"Dependence on {topic('posting.date')}")
    assert "date of posting" in texts
    assert any(re.search("202[12]", text) for text in texts)


def test_each_choice_of_a_creator_has_effects_with_intervals(opened, report):
    page = opened(report)
    for choice in ("Hour of posting.", "Day of the week.", "Length.", "Length of the title."):
        effects = [t for t in written_in(page, choice) if re.fullmatch(r".+% \(.+% to .+%\)", t)]
        assert len(effects) >= 3


def test_the_page_opens_with_a_creator_s_answer(opened, report):
    page = opened(report)
    summary = page.inner_text("#summary")
    order = [summary.index(words) for words in ("ategor", "choose", "What else", "Half of")]
    assert order == sorted(order)
    assert 'the length matters most: choose "' in summary
    assert "minutes or more" in summary
    sections = page.locator("section h2").all_inner_texts()
    assert sections.index("When and what to post") < sections.index("What else matters")
    assert not re.search(r"-0%", page.inner_text("body") + " ".join(written_in(page, "")))


def test_a_video_s_reasons_hold_its_own_values_and_are_those_of_explain(opened, report):
    page, folder = opened(report), report.parent
    videos = pl.read_csv(folder / "videos.csv")
    tested = videos.join(api.export(folder, "answers"), "video_id", "semi")
    video, length = tested.sort("length").select("video_id", "length").row(-1)
    page.fill(".lookup input", f"https://youtu.be/{video}")
    cells = page.locator(".details td").all_inner_texts()
    shown = dict(zip(cells[::2], cells[1::2], strict=True))
    assert shown[f"its length: {length // 60}:{length % 60:02}"].startswith("+")
    printed = re.findall(r"([+-]\d+%)  (.+)", str(api.explain(folder, video)))
    assert shown == {words: change for change, words in printed}

    page.fill(".lookup input", videos.sort("publishedAt")["video_id"][0])
    assert "published before the test set" in page.inner_text(".tally")


def test_channels_and_videos_are_looked_up_as_text(opened, report):
    page, folder = opened(report), report.parent
    page.fill(".lookup input", "onerror")
    videos = pl.read_csv(folder / "videos.csv").filter(OWN)["video_id"].n_unique()
    line = f"{ODD['channelTitle']}: {videos} in the data"
    assert line in page.inner_text(".details")
    page.fill(".lookup input", "market night")
    assert page.locator(".found td").first.inner_text().startswith(ODD["title"])
    video, day, forecast = pl.read_csv(api.submit(folder).path).row(-1)
    page.fill(".lookup input", video)
    assert page.locator(".found tr").last.locator("td").nth(1).inner_text() == f"{forecast:,.0f}"
    assert f"Day {day}: {forecast:,.0f}" in page.inner_text(".details")
    assert page.evaluate("window.ran") is None
    page.fill(".lookup input", "market nowhere")
    assert page.inner_text(".tally").startswith("No match")
    assert page.locator(".found tr").count() == 0


def test_a_search_and_its_order_survive_leaving_the_page(opened, report):
    page = opened(report)
    page.fill(".lookup input", "channel")
    page.get_by_role("button", name="Actual").click()
    page.get_by_role("button", name="Next").click()
    actual = page.locator(".found td:last-child")
    counts = actual.all_inner_texts()
    assert counts == sorted(counts, key=lambda count: -int(count.replace(",", "")))
    page.goto("data:text/html,elsewhere")
    page.go_back()
    expect(actual).to_have_text(counts)
    assert page.input_value(".lookup input") == "channel"
