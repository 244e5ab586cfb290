"""The report, in a real browser."""

import re
from datetime import timedelta

import polars as pl
import pytest
from playwright.sync_api import expect
from sklearn.metrics import roc_auc_score

from primetime import api
from primetime.kinds import load_task
from primetime.reports.html.document import render
from primetime.reports.html.parts import Section
from primetime.reports.sections.title_map import title_map as drawn_map
from support import CUTOFF, END, FEW_TREES, SLOTS, random_events, write_competition, write_log

ODD = [
    "</script><script>window.ran=1</script>",
    "<img src=x onerror=window.ran=1>",
    "$a^$ 甄嬛傳 {{x}}",
    "w" * 300,
]


@pytest.fixture(scope="module")
def events():
    title = pl.col("title_id").cast(pl.String).replace(dict(zip("0123", ODD, strict=True)))
    platform = pl.col("platform").cast(pl.String).replace("1", ODD[1])
    return random_events().with_columns(title, platform)


@pytest.fixture(scope="module")
def report(tmp_path_factory, events):
    folder = write_competition(tmp_path_factory.mktemp("report") / "<b>&amp;", events)
    api.oof(folder, "xgb", params={**FEW_TREES, "l2": 1.0, "pretrain_rows": 200}, name="trees")
    api.oof(folder, "decay")
    api.submit(folder)
    return api.report(folder)


@pytest.mark.parametrize("width", [360, 1280])
def test_every_part_is_drawn_and_fits_the_window(opened, cut_off, report, width):
    page = opened(report, width)
    assert set(page.locator("h3").all_inner_texts()) >= {
        "Every run", "Validation AUC", "ROC curve",
        "Calibration", "AUC by slot", "Features",
        "Correlation between runs", "Weights of blend", "trees", "Active users by week",
        "When people watch", "The titles with most viewers", "The map",
    }  # fmt: skip
    assert page.evaluate("[...document.images].every(i => i.naturalWidth > 0 && i.width > 280)")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert cut_off(page) == []
    assert (page.locator("table.stacked").count() > 0) == (width == 360)


def test_its_numbers_are_the_runs_own(opened, report):
    page, folder = opened(report), report.parent
    best = next(entry for entry in api.leaderboard(folder) if entry.chosen)
    truth = pl.read_csv(folder / "labels.csv").select(SLOTS).to_numpy().ravel()
    auc = roc_auc_score(
        truth, api.export(folder, f"oof:{best.name}").select(SLOTS).to_numpy().ravel()
    )
    assert f"cross-validation, {best.name} scores AUC {auc:.4f}" in page.inner_text("#summary")


def test_it_opens_with_when_people_will_watch_and_finds_a_user(opened, report):
    page, submitted = opened(report), pl.read_csv(report.with_name("submission.csv"))
    starts = [CUTOFF + timedelta(slot // 4, hours=(0, 8, 16, 20)[slot % 4]) for slot in range(28)]
    busiest = starts[submitted.select(SLOTS).to_numpy().sum(axis=0).argmax()]
    first, gain, *_ = page.locator("#summary li").all_inner_texts()
    assert re.search(rf"the busiest slot will be \w+ {busiest:%H:%M}", first)
    assert "primetime oof DIR baseline adds it" in gain
    user, *chances = submitted.row(3)
    page.fill(".lookup input", str(user))
    best = sorted(zip(chances, starts, strict=True), key=lambda pair: -pair[0])[:3]
    cells = page.locator(".found td").all_inner_texts()
    assert cells == [str(user), *(f"{chance:.1%}\n{start:%a %H:%M}" for chance, start in best)]


def test_titles_stay_text_and_their_neighbours_have_evidence(opened, report, events):
    page = opened(report)
    assert page.inner_text("h1") == "<b>&amp;"
    viewers = dict(
        events.filter(pl.col("event_time") < END).group_by("title_id").agg("user_id").rows()
    )
    for title in ODD[:3]:
        page.fill("#find", title)
        assert page.inner_text("#picked") == f"{title} ({len(set(viewers[title]))} viewers)"
    page.fill("#find", "15")
    other, _, shared, _ = page.locator("#neighbours tr").first.locator("td").all_inner_texts()
    assert int(shared) == len(set(viewers["15"]) & set(viewers[other])) > 0
    page.locator("#neighbours button").first.click()
    assert page.inner_text("#picked").startswith(other)
    assert page.locator("circle.near").count() == 6
    assert page.evaluate("window.ran") is None


def test_without_runs_or_titles_it_says_what_is_missing(opened, tmp_path):
    log = random_events().select("user_id", "event_time")
    folder = write_log(tmp_path, log, f"slot_starts = {[f'{hour:02}:00' for hour in range(24)]}")
    (folder / "report.html").write_text("my own")
    with pytest.raises(api.PrimetimeError, match="not a report of Primetime's"):
        api.report(folder)
    (folder / "report.html").unlink()
    assert "There is no run yet" in opened(api.report(folder)).inner_text("#summary")
    api.oof(folder, "last_week")
    text = opened(api.report(folder)).inner_text("body")
    assert all(
        words in text for words in ("forward backtest", "No run has trees", "no title column")
    )


@pytest.fixture
def title_map(tmp_path):
    """Write a map on which the first two titles lie on the same spot."""
    places = {"Red Moon Rising": [50, 50], "Blue Moon": [50, 50], "Far Away": [10, 10]}
    titles = [
        {"name": name, "viewers": 9 - at, "place": place, "near": [[(at + 1) % 3, 0.5, 2, 1.0]]}
        for at, (name, place) in enumerate(places.items())
    ]
    page = render("map", ["A line."] * 9, [Section("Titles", titles=titles)])
    (tmp_path / "map.html").write_text(page, "utf-8")
    return tmp_path / "map.html"


def test_titles_are_found_by_words_in_any_order_or_not_at_all(opened, title_map):
    page = opened(title_map)
    page.fill("#find", "moon  BLUE")
    assert page.inner_text("#picked") == "Blue Moon (8 viewers)"
    page.fill("#find", "moon")
    assert page.locator("#others button").all_inner_texts() == ["Blue Moon"]
    page.fill("#find", "green moon")
    assert page.inner_text("#others") == "No match."
    assert page.locator("#neighbours tr, circle.picked, circle.near").count() == 0
    expect(page.locator("#picked")).to_be_hidden()


def test_a_covered_dot_can_be_chosen_on_a_phone_and_back_undoes_it(opened, title_map):
    page = opened(title_map, 360)
    page.fill("#find", "far")
    page.evaluate("scrollTo(0, 0)")
    page.locator("#map").tap()
    expect(page.locator("#neighbours")).to_be_in_viewport(ratio=1)
    page.locator("#others button", has_text="Blue Moon").tap()
    assert page.inner_text("#picked") == "Blue Moon (8 viewers)"
    for query, title in (("", "Red Moon Rising"), ("far", "Far Away")):
        page.go_back()
        expect(page.locator("#picked")).to_contain_text(title)
        assert page.locator("circle.picked").text_content() == title
        assert page.input_value("#find") == query


def test_the_map_counts_a_user_with_several_rows_as_one_viewer(tmp_path):
    log = random_events().select("user_id", "title_id", "event_time")
    keys = f'kind = "binary"\ncutoff = {CUTOFF.isoformat()}\nlabels = "train.csv"\n'
    keys += 'test = "test.csv"\n[rows]\nid = "row"\nitem = "title_id"\n'
    folder = write_log(tmp_path, log, keys)
    pairs = log.filter(pl.col("event_time") < END).select("user_id", "title_id").unique()
    rows = pairs.sort(pl.all()).with_row_index("row")
    rows[::2].with_columns(again=pl.col("row") % 4 // 2).write_csv(folder / "train.csv")
    rows[1::2].write_csv(folder / "test.csv")
    viewers = dict(pairs.group_by(pl.col("title_id").cast(pl.String)).len().rows())
    shown = {title["id"]: title["viewers"] for title in drawn_map(load_task(folder)).titles}
    assert shown and shown.items() <= viewers.items()
