"""The report, in a real browser."""

import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from primetime import api
from support import END, FEW_TREES, SLOTS, random_events, write_competition, write_log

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
    api.tune(folder, "decay", trials=2)
    api.submit(folder)
    api.record(folder, 0.8123)
    return api.report(folder)


@pytest.mark.parametrize("width", [360, 1280])
def test_every_part_is_drawn_and_fits_the_window(opened, report, width):
    page = opened(report, width)
    assert set(page.locator("h3").all_inner_texts()) >= {
        "Every run", "Validation AUC", "Public against validation score", "ROC curve",
        "Calibration", "AUC by slot", "AUC by how active users are", "Features",
        "Correlation between runs", "Weights of blend", "trees", "Active users by week",
        "When people watch", "The titles with most viewers", "The map",
    }  # fmt: skip
    assert page.locator("h3", has_text="Study decay-").count() == 1
    assert page.evaluate("[...document.images].every(i => i.naturalWidth > 0 && i.width > 280)")
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_its_numbers_are_the_runs_own(opened, report):
    page, folder = opened(report), report.parent
    best = next(entry for entry in api.leaderboard(folder) if entry.chosen)
    truth = pl.read_csv(folder / "labels.csv").select(SLOTS).to_numpy().ravel()
    auc = roc_auc_score(
        truth, api.export(folder, f"oof:{best.name}").select(SLOTS).to_numpy().ravel()
    )
    assert f"{best.name}, with a cross-validated AUC of {auc:.4f}" in page.inner_text("#summary")
    assert "0.8123" in page.inner_text("main")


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


def test_a_video_report_looks_up_channels_and_videos_as_text(opened, tmp_path):
    folder = api.simulate(tmp_path, users=400, kind="velocity")
    own = pl.col("channelId") == "UC0"
    odd = {"title": ODD[0], "channelTitle": ODD[1], "tags": ODD[2]}
    rows = pl.read_csv(folder / "videos.csv")
    rows.with_columns(
        pl.when(own).then(pl.lit(v)).otherwise(n).alias(n) for n, v in odd.items()
    ).write_csv(folder / "videos.csv")
    api.oof(folder, "lgbm", params={"rounds": 40, "learning_rate": 0.2})
    page = opened(api.report(folder), 360)
    drawn = page.locator("h3").all_inner_texts()
    assert {"Predicted against actual", "SHAP summary", "Category by weekday"} <= set(drawn)
    assert any(title.startswith("Dependence on") for title in drawn)
    assert "age only" in page.inner_text("#summary")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    page.fill("#search", "onerror")
    videos = rows.filter(own)["video_id"].n_unique()
    assert f"Channel {ODD[1]} (UC0): {videos} in the data" in page.inner_text("#matches")
    assert page.locator("#found td").first.inner_text().startswith(ODD[0])
    video, _, forecast = pl.read_csv(api.submit(folder).path).row(-1)
    page.fill("#search", video)
    assert page.locator("#found tr").last.locator("td").nth(1).inner_text() == f"{forecast:,.0f}"
    assert page.evaluate("window.ran") is None
