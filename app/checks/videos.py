"""The checks of files and of leaks, for videos."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from primetime.checks.base import Check, Finding
from primetime.checks.leaks import ONLY_DATA, first_faults, moved
from primetime.competition.folds import Sample
from primetime.competition.spec import SPEC_FILE
from primetime.competition.videos.catalogue import Catalogue
from primetime.competition.videos.headers import COUNTS
from primetime.competition.videos.task import UNDATED, VideoTask, video_files
from primetime.features.base import Builder, Features
from primetime.features.engine.calls import fitted, transformed
from primetime.runtime.progress import count

_AROUND, _PROBES = 150, (0.5, 0.9)
_UNKNOWN, _BEFORE_PUBLICATION = 0.3, 0.05


def check_video_files(task: VideoTask) -> Check:
    """Check the video files for faults."""
    counts = task.catalogue.counts.join(task.catalogue.videos.select("video", "published"), "video")
    target, findings = task.target.column, []
    if (unknown := counts[target].null_count() / len(counts)) > _UNKNOWN:
        what = (
            f"{unknown:.0%} of the rows have no {target}, so the models learn from the others only."
        )
        findings.append(
            Finding(what, f"Check that {target} under [columns] names the right column.")
        )
    early = (counts["visible"] < counts["published"]) | (
        ~counts["dated"] & (counts["observed"] < counts["published"])
    )
    if (share := int(early.sum()) / len(counts)) > _BEFORE_PUBLICATION:
        what = f"{share:.0%} of the counts are dated before their video was published."
        findings.append(Finding(what, f"Check day_first, timezone and observed_at in {SPEC_FILE}."))
    files = count(len(video_files(task.folder, task.spec, target)), "file")
    notes = [line for line in task.describe()[1:] if line != UNDATED]
    return Check(
        "Files",
        " ".join([f"{files}; looked for missing counts and impossible dates.", *notes]),
        findings,
    )


def check_video_leaks(task: VideoTask, references: Sequence[str]) -> Check:
    """Change the counts of a video and of all later ones: no feature up to that video may move."""
    rows = task.catalogue.rows
    videos = [rows[int(share * len(rows)), "video"] for share in _PROBES]
    findings = first_faults(task, references, videos, partial(_faults, task))
    sets = count(len(references), "feature set")
    summary = f"{sets}, with other counts from each of {len(videos)} videos on."
    if UNDATED in task.describe():
        summary += f" {UNDATED}"
    return Check("Leaks", summary, findings)


def with_other_counts(task: VideoTask, first: int) -> Catalogue:
    """Return the catalogue with other counts from video number `first` on.

    A `dislikes` row may see its own views, likes and comments, so those stay.
    """

    def changed(table: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
        later = pl.col("video") > first
        own = (pl.col("video") == first) & pl.lit(not task.target.beside_counts)
        return table.with_columns(
            pl.when(later | own | ((pl.col("video") == first) & (name in ("dislikes", "target"))))
            .then(pl.col(name) * 7 + 1000)
            .otherwise(name)
            .alias(name)
            for name in names
        )

    old = task.catalogue
    return replace(
        old, counts=changed(old.counts, COUNTS), rows=changed(old.rows, [*COUNTS, "target"])
    )


def _faults(task: VideoTask, name: str, builder: Builder[Any], video: int) -> Iterator[Finding]:
    end = int(np.searchsorted(task.catalogue.rows["video"], video, "right"))
    around = np.arange(
        max(end - _AROUND, 0), min(end + _AROUND, len(task.catalogue.rows)), dtype=np.int32
    )

    def built(catalogue: Catalogue) -> Features:
        state = fitted(builder, task.history(Sample(task.test.period, around), catalogue), name)
        return transformed(
            builder,
            state,
            task.history(Sample(task.test.period, around[around < end]), catalogue),
            name,
        )

    if columns := moved(built(task.catalogue), built(with_other_counts(task, video))):
        yield Finding(
            f"{name}: {columns} moved when only the counts of that video and of later ones were "
            "changed. It sees what it should predict, or draws chance without `self.seed`.",
            ONLY_DATA,
        )
