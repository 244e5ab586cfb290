"""The audit's report, in a real browser."""

import polars as pl
import pytest
from histories import crowd, with_burst

from primetime import api

TITLE = "</script><img src=x onerror=window.ran=1> 뮤직비디오"


@pytest.mark.parametrize(("preset", "width"), [(None, 360), ("article", 1280)])
def test_curves_residuals_and_each_video_s_band(opened, tmp_path, preset, width):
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
    assert page.locator("#band circle.picked").count() >= 3
    page.fill("#which", "song v17")
    assert page.inner_text("#verdict").startswith("v17: ")
    assert page.evaluate("window.ran") is None
    assert page.evaluate("document.documentElement.scrollWidth") <= width
