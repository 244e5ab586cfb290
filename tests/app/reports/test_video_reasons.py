"""The words for what moved a video's forecast must be true of that video."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from primetime.features.videos.glossary import is_controlled, measure
from primetime.models.training.shap import Attribution
from primetime.reports.explain.video_reasons import NO_HISTORY, reasons

EFFECTS = {
    "posting.captions": 0.1,
    "posting.minutes": 0.2,
    "channel.longer_than_usual": 0.4,
    "channel.mean": 0.8,
    "text.tags": 1.6,
}


@pytest.fixture(scope="module")
def explained(tasks):
    """Return the facts of all videos, and each one's effects by their words."""
    task = tasks["views"]
    videos = task.catalogue.videos.with_columns(
        captions=(pl.col("video") % 3).replace_strict({0: True, 1: False, 2: None}),
        length=pl.when(pl.col("video") > 0).then(125.0),
    )
    data = task.history(task.everyone(task.test.period), replace(task.catalogue, videos=videos))
    effects = np.tile(np.array([*EFFECTS.values()])[:, None, None], (1, len(data.users), 1))
    found = reasons(Attribution(list(EFFECTS), effects, effects * np.nan, {}, {}), data)
    return data, [dict(own["words", "effect"].rows()) for own in found.partition_by("row")]


def test_flags_and_missing_details_are_said_as_they_are(explained):
    _, words = explained
    assert {"having captions", "its length: not known", "its tags: none"} <= set(words[0])
    assert {"having no captions", "its length: 2:05"} <= set(words[1])
    assert "whether it has captions: not known" in words[2]


def test_only_a_channel_with_a_record_has_earlier_videos(explained):
    data, words = explained
    medians = dict(data.earlier.group_by("video").agg(pl.median("views")).rows())
    assert 0 < len(medians) < len(words)
    for video, own in zip(data.rows["video"], words, strict=True):
        assert sum(own.values()) == pytest.approx(sum(EFFECTS.values()))
        history = {text: effect for text, effect in own.items() if "earlier" in text}
        if video in medians:
            text = f"views of the channel's earlier videos: a median of {medians[video]:,.0f}"
            assert history == {text: 0.8}
        else:
            assert history == {NO_HISTORY: pytest.approx(0.4 + 0.8)}


@pytest.mark.parametrize("column", ["channel.days_since_last", "quarter.videos"])
def test_a_record_that_hides_young_videos_gives_no_chart_or_advice_on_how_often_to_post(column):
    assert measure(column) is None
    assert not is_controlled(column)
