import json
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from histories import START, crowd, history, organic, recounted, with_burst
from polars.testing import assert_frame_equal

from primetime import api

CHANGES = {
    "by a third": {"day": 7.75, "times": 1.3},
    "twofold": {"day": 10.3, "times": 2},
    "threefold, early": {"day": 4.5, "times": 3},
    "down": {"day": 11.4, "times": 0.5},
    "for a day": {"day": 9.4, "times": 3, "days": 1},
    "down for two days": {"day": 11.0, "times": 0.6, "days": 2},
    "for a week": {"day": 6.7, "times": 2, "days": 7},
    "for four days": {"day": 8.8, "times": 2, "days": 4},
    "down for three days": {"day": 8.2, "times": 0.5, "days": 3},
    "in whole spans": {"day": 9.75, "times": 2, "whole": True},
    "with likes": {"day": 10.3, "times": 3, "days": 3, "columns": ("views", "likes")},
    "in likes alone": {"day": 10.3, "times": 0.4, "days": 3, "columns": ("likes",)},
    "with nine videos left": {"day": 19.5, "times": 3},
}


@pytest.fixture
def audited(tmp_path):
    def audit(*histories, **options):
        pl.concat(histories).write_csv(tmp_path / "snapshots.csv")
        return api.audit(tmp_path / "snapshots.csv", **options)

    return audit


@pytest.fixture(scope="module")
def references(tmp_path_factory):
    """Return a folder of references: `plain`, `doubled` from day 8.3, and `undated`."""
    folder = tmp_path_factory.mktemp("references")
    for name, rows in {"plain": crowd(), "doubled": recounted(crowd(), 8.3, 2)}.items():
        rows.write_csv(folder / f"{name}.csv")
        api.audit(folder / f"{name}.csv", save_reference=folder / f"{name}.json")
    record = json.loads((folder / "plain.json").read_text())
    del record["shifts"], record["counted"]
    (folder / "undated.json").write_text(json.dumps(record))
    return folder


def flagged(found):
    return set(found.videos.filter("flagged")["video_id"])


def shared(found):
    return [note for note in found.notes if "share a step" in note]


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
@pytest.mark.slow
def test_a_change_in_counting_is_noted_and_only_the_burst_is_flagged(audited, change):
    bought, clean = (recounted(with_burst("a", 5, 3, size)[0], **change) for size in (1, 0))
    found = audited(recounted(crowd(), **change), bought)
    assert flagged(found) == {"a"}
    added = bought["views"][-1] - clean["views"][-1]
    assert found.videos["non_organic"][0] == pytest.approx(added, rel=0.15)
    assert len(shared(found)) == 1 + (change.get("days", 0) > 5)


def test_the_note_gives_the_date_and_size_and_the_bands_follow_the_step(audited):
    found = audited(recounted(crowd(), 10.3, 2))
    (note,) = shared(found)
    assert "around 2026-03-12" in note
    assert float(note.split("views x")[1][:4]) == pytest.approx(2, rel=0.05)
    banded = found.spans.drop_nulls("high")
    assert banded["views"].is_between(banded["low"], banded["high"]).mean() > 0.8


@pytest.mark.parametrize("times", [1, 2])
@pytest.mark.slow
def test_a_campaign_in_a_minority_is_found_even_on_the_day_of_a_step(audited, times):
    rows, names = recounted(crowd(), 10.3, times), {f"v{n}" for n in range(30)}
    chosen = pl.col("video_id").is_in(names)
    found = audited(rows.filter(~chosen), recounted(rows.filter(chosen), 10.3, 2, days=3))
    assert len(flagged(found) & names) >= 28
    assert len(flagged(found) - names) <= 1
    assert len(shared(found)) == (times > 1)


@pytest.mark.parametrize("name", ["doubled.json", "doubled.csv"])
@pytest.mark.slow
def test_one_video_takes_the_step_from_its_reference(audited, references, name):
    for size, expected in ((0, set()), (1, {"a"})):
        rows = recounted(with_burst("a", 3, 3, size)[0], 8.3, 2)
        found = audited(rows, reference=references / name)
        assert (flagged(found), len(shared(found))) == (expected, 1)


@pytest.mark.parametrize(("name", "videos"), [("undated.json", 20), ("plain.json", 60)])
def test_a_file_shows_a_step_that_its_reference_lacks(audited, references, name, videos):
    found = audited(recounted(crowd(videos, 1), 10.3, 3), reference=references / name)
    assert (flagged(found), len(shared(found))) == (set(), 1)


@pytest.mark.parametrize(("name", "videos"), [("undated.json", 8), ("plain.json", 20)])
def test_a_file_of_suspects_does_not_excuse_itself(audited, references, name, videos):
    found = audited(recounted(crowd(videos, 1), 10.3, 3, days=3), reference=references / name)
    assert (len(flagged(found)), shared(found)) == (videos, [])


def test_a_reference_s_step_is_not_forced_on_videos_that_show_none(audited, references):
    found = audited(crowd(30, 1), reference=references / "doubled.json")
    assert (flagged(found), shared(found)) == (set(), [])


def test_without_a_step_the_search_changes_nothing(audited, references, monkeypatch):
    rows = crowd(60, 2), with_burst("a", 5, 3, 1.0)[0]
    searched = audited(*rows, reference=references / "undated.json")
    monkeypatch.setattr("primetime.audit.fitted._evenly_counted", lambda spans, *_: (spans, []))
    plain = audited(*rows, reference=references / "undated.json")
    assert_frame_equal(searched.videos, plain.videos, check_exact=True)


def test_a_weekly_rhythm_is_no_step(audited):
    random, rows = np.random.default_rng(0), []
    for n in range(60):
        weekend = 1 + 0.5 * ((np.arange(21) + n % 9) % 7 >= 5)
        views, likes = organic(random, 21)
        rows.append(history(f"v{n}", views * weekend, likes * weekend, START + timedelta(n % 9)))
    assert shared(audited(*rows)) == []


@pytest.mark.parametrize(("first", "days", "kept"), [(6, 1, 0.2), (6, 1, 0.5), (10, 3, 0.4)])
def test_a_count_that_lags_and_catches_up_is_no_burst(audited, references, first, days, kept):
    views, likes = organic(np.random.default_rng(5))
    late = views[first : first + days] * (1 - kept)
    views[first : first + days] -= late
    views[first + days] += late.sum()
    more = views * (1 + 3 * (np.arange(14) == first + days))
    rows = history("lagged", views, likes), history("bought too", more, likes)
    found = audited(*rows, reference=references / "plain.json")
    assert flagged(found) == {"bought too"}
    assert found.notes[-1].endswith("no excess: 1.")


def test_the_day_between_two_bursts_is_no_lag(audited, references):
    views, likes = organic(np.random.default_rng(5))
    lift = np.isin(np.arange(14), [5, 7])
    found = audited(history("a", views * (1 + lift), likes), reference=references / "plain.json")
    assert flagged(found) == {"a"}
    assert len(found.notes) == 1
