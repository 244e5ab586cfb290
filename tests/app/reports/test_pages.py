"""The parts that all reports share: the look-up, its search, the charts and the map."""

import base64
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from primetime.api import folders
from primetime.reports.html.document import render
from primetime.reports.html.drawing import bars, drawn
from primetime.reports.html.parts import Details, Lookup, Section
from primetime.reports.sections.title_map import neighbours, title_map
from support import random_events, write_log

VIDEOS = pl.DataFrame(
    [
        ("dQw4w9WgXcQ", "Don\u2019t Stop Me", "UCx1", "Night Market", -0.001),
        ("dqw4w9wgxcq", "Beyonc\u00e9 in \u0141\u00f3d\u017a", "UCx1", "Night Market", 0.25),
        ("BV14b411J7ML", "\u9752\u6625 stop don't", "326257138", "Uploader", None),
        ("aStop9_xyzQ", "aStop9_xyzQ", None, None, -0.5),
    ],
    ["id", "title", "channel", "channel_name", "change"],
    orient="row",
)
LOOKUP = Lookup(
    "Videos",
    "video",
    VIDEOS,
    {"Video": "{title}\n{id}", "Change": "{change:+.0%}"},
    ids=["id", "channel"],
    names=["title", "channel_name"],
    details=[
        Details(
            "Its channel",
            pl.DataFrame({"channel": ["326257138", "gone", "UCx1", "UCx1"], "n": [1, 2, 3000, 4]}),
            {"Fact": "<b>{n:,.0f}"},
            empty="It has none.",
        )
    ],
    no_match="Not in the data.",
    absent=pl.DataFrame({"id": ["old1", "old2"], "name": ["Dawn", "Dusk"], "reason": "Too old."}),
)


@pytest.fixture
def shown(opened, tmp_path):
    def show(*sections, width=1280):
        (tmp_path / "page.html").write_text(render("page", [], sections), "utf-8")
        return opened(tmp_path / "page.html", width)

    return show


def test_a_search_takes_what_people_paste_and_type(shown):
    page = shown(Section("Videos", panels=[LOOKUP]))
    expected = {
        "https://www.youtube.com/watch?app=desktop&v=dQw4w9WgXcQ&t=4s": [0],
        "youtu.be/dQw4w9WgXcQ?si=abc": [0],
        "https://m.youtube.com/shorts/dqw4w9wgxcq": [1],
        "https://www.youtube.com/channel/UCx1/videos": [0, 1],
        "https://www.youtube.com/@NightMarket/videos": [0, 1],
        "[shared] https://www.bilibili.com/video/BV14b411J7ML/?spm_id_from=333": [2],
        "https://space.bilibili.com/326257138/video": [2],
        "https://youtu.be/stop": [],
        "@nightmarket": [0, 1],
        '"dQw4w9WgXcQ"': [0],
        "don't stop": [0, 2],
        "\u201cdon't stop\u201d": [0],
        'market "stop me"': [0],
        "BEYONCE lodz": [1],
        "\u9752": [2],
        "stop": [0, 2],
        "w9": [],
        "astop9_xyzq": [3],
    }
    found = {}
    for query in expected:
        page.fill("input", query)
        ids = page.locator(".found small").all_inner_texts()
        found[query] = [VIDEOS["id"].index_of(each) for each in ids]
    assert found == expected


def test_it_says_why_something_is_not_there_even_when_room_is_short(shown):
    lookups = [replace(LOOKUP, absent_bytes=most) for most in (100, 21, 7)]
    page = shown(Section("Videos", panels=lookups))

    def answers(query):
        for box in page.locator("input").all():
            box.fill(query)
        return page.locator(".tally").all_inner_texts()

    unlisted = "No match on this page, but it may be among the 1 video that it had no room for."
    assert answers("old2") == ["Dusk (old2): Too old.", "old2: Too old.", unlisted]
    assert answers("dusk")[1] == "No match on this page, where 1 video can be found by id only."
    assert answers("noon")[0] == "Not in the data."


def test_details_follow_the_entry_and_missing_values_sort_last(shown):
    page = shown(Section("Videos", panels=[LOOKUP]))
    for at, facts in enumerate([["<b>3,000", "<b>4"], ["<b>3,000", "<b>4"], ["<b>1"], []]):
        page.locator(".found button").nth(at).click()
        assert page.locator(".details li").all_inner_texts() == facts
    assert page.inner_text(".details p") == "It has none."
    for changes in (["+25%", "0%", "-50%", ""], ["-50%", "0%", "+25%", ""]):
        page.get_by_role("button", name="Change").click()
        assert page.locator(".found td:last-child").all_inner_texts() == changes


def test_a_chart_s_text_is_11_px_on_a_phone(shown):
    charts = []
    with drawn(charts, "Bars", "") as axes:
        bars(axes, ["up", "flat"], [0.2, -0.001], "+.0%")
    page = shown(Section("Charts", panels=charts), width=360)
    width = page.locator("img").bounding_box()["width"]
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    svg = base64.b64decode(charts[0].svg.partition(",")[2]).decode()
    page.set_content(svg[svg.index("<svg") :])
    sizes = page.locator("text").evaluate_all(
        """texts => texts.map(text => [text.textContent,
        parseFloat(getComputedStyle(text).fontSize)
        / text.ownerSVGElement.viewBox.baseVal.width])"""
    )
    assert {text for text, _ in sizes} == {"up", "flat", "+20%", "0%"}
    assert min(size for _, size in sizes) * width >= 11


def test_neighbours_share_viewers_however_alike_their_vectors_are():
    vectors = np.array([[1, 0], [1, 0], [0.8, 0.6], [0.6, 0.8]])
    shared = np.array([[10, 0, 2, 4], [0, 5, 0, 0], [2, 0, 5, 3], [4, 0, 3, 20]])
    first, alone, _, last = neighbours(vectors, shared, 100)
    assert (first, alone) == ([[3, 0.6, 4, 2.0]], [])
    assert last == [[2, 0.96, 3, 3.0], [0, 0.6, 4, 2.0]]


@pytest.mark.slow
def test_the_map_names_titles_and_says_why_one_is_missing(shown, tmp_path):
    log = random_events().with_columns(pl.col("title_id").cast(pl.String))
    lonely = log.sort("event_time")[len(log) // 2].with_columns(
        pl.col("user_id") + 10**6, title_id=pl.lit("rare")
    )
    (tmp_path / "titles.csv").write_text("title_id,title\n15,Am\u00e9lie\nrare,Unseen\n", "utf-8")
    keys = '[tables.titles]\nfiles = "titles.csv"\nname = "title"'
    with folders.opened(write_log(tmp_path, pl.concat([log, lonely]), keys), fits=False) as task:
        page = shown(title_map(task))
    for query in ("amelie", "15"):
        page.fill("#find", query)
        assert page.inner_text("#picked").startswith("Am\u00e9lie (")
    page.fill("#find", "unseen")
    assert page.inner_text("#others").startswith("Unseen (rare): It is not on the map, as it")
