"""A video competition. A row's label is log(1 + count), and for velocity that over its days."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from primetime.competition.calendar import DAY, clock
from primetime.competition.folds import OOF, TEST, Blending, Sample, Split
from primetime.competition.kind import KindParts
from primetime.competition.predictions import Predictions
from primetime.competition.reading.cells import composed
from primetime.competition.reading.finding import find_files
from primetime.competition.scoring.metrics import Array, Metric
from primetime.competition.scoring.objectives import Objective
from primetime.competition.spec import SPEC_FILE, VideoSpec, read_spec
from primetime.competition.task import Task, cache_of
from primetime.competition.videos import prepare, tables
from primetime.competition.videos.answer import VideoCount
from primetime.competition.videos.catalogue import Catalogue, category_files
from primetime.competition.videos.collected import COLLECTED, collected
from primetime.competition.videos.growth import never_falling
from primetime.competition.videos.periods import SEARCH_FOLDS
from primetime.competition.videos.target import Target
from primetime.competition.videos.view import Videos
from primetime.runtime.digests import digest
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.files import read_record
from primetime.runtime.progress import count

UNDATED = (
    "The counts have no dates, so a channel's history uses later totals, of videos that were at "
    "least 30 days old at the time."
)
_FEWEST_ROWS = 20


def video_files(folder: Path, spec: VideoSpec, column: str) -> list[Path]:
    """Return the files that the spec names, and what was collected in the folder.

    Snapshots without the `column` to predict teach nothing, and must not outdate the runs.
    """
    named = list(spec.videos)
    if (folder / COLLECTED).exists():
        with collected(folder / COLLECTED) as store:
            if not named or store.has(f"{column.removesuffix('s')}_count"):
                named.append(COLLECTED)
    if not named:
        raise PrimetimeError(
            f'{SPEC_FILE}: name the files, as in videos = ["US.csv"], or run `primetime collect`.'
        )
    return find_files(folder, named, "videos")


@dataclass(frozen=True)
class VideoTask(Task):
    """Period `n` holds the videos published from `starts[n]` on. The last is the test's.

    Without `never_falls`, forecasts are as runs that were stored without that setting made them.
    """

    target: ClassVar[Target]
    spec_class = VideoSpec
    data_class = Videos
    targets_vary = False
    unit = "row"
    stage: ClassVar[str] = "the training videos"
    digits: ClassVar[int] = 2
    searched: ClassVar[str] = "the videos before the first fold"

    spec: VideoSpec
    catalogue: Catalogue
    _record: dict[str, Any]
    never_falls: bool = True

    @classmethod
    def load(cls, kind: KindParts, folder: Path) -> Self:
        spec = read_spec(folder, VideoSpec)
        cache, files = cache_of(folder), video_files(folder, spec, cls.target.column)
        contents = sorted(map(cache.digest_file, files))
        settings = spec.model_dump(mode="json", exclude={"videos", "seed", "population", "device"})
        inputs = {
            "the videos files": contents,
            "the category names": list(
                map(cache.digest_file, category_files([f.parent for f in files]))
            ),
            SPEC_FILE: settings,
            "the code": cache.digest_code(prepare.__file__),
        }
        stored = cache.entry(
            "data", inputs, lambda out: prepare.prepare(files, spec, cls.target, out)
        )
        record = read_record(stored / "competition.json")
        # Named one by one: stored runs are found by this key, so a new setting must not change it.
        meaning = [settings[key] for key in ("kind", "observed_at", "settle_days", "day_first")]
        columns = spec.columns.model_dump(exclude_none=True)
        key = digest(
            [contents, meaning, columns, record["timezone"], record["starts"], *spec.other_reading]
        )
        task = cls(kind, folder, spec, key, False, Catalogue.load(stored), record)
        task.check()
        return task

    @property
    def takes_logs(self) -> bool:
        return True

    @property
    def objective(self) -> Objective:
        return self.target.objective

    @property
    def metric(self) -> Metric:
        return self.target.metric

    @property
    def has(self) -> frozenset[str]:
        return frozenset(self._record["has"])

    @property
    def events(self) -> int:
        # A row with its texts is about as much work as thirty events.
        return 30 * len(self.catalogue.rows)

    @property
    def timezone(self) -> str:
        return str(self._record["timezone"])

    @property
    def dated(self) -> bool:
        return bool(self._record["dated"])

    @property
    def population(self) -> str:
        if self._record["on_a_chart"]:
            return self.spec.population or "among videos that reached this chart"
        return self.spec.population or "among videos of the kind that this listing selects"

    @property
    def id_column(self) -> str:
        return tables.ID

    @property
    def submission_ids(self) -> pl.Series:
        return self.ids(self.test.rows)

    @cached_property
    def starts(self) -> dict[int, int]:
        return {int(period): start for period, start in self._record["starts"].items()}

    @cached_property
    def train(self) -> Sample:
        end = self._periods.stop
        return self._sample(
            end, (self._period >= self._periods.start) & (self._period < end) & self._settled
        )

    @cached_property
    def test(self) -> Sample:
        return self._sample(self.spec.folds, self._period == self.spec.folds)

    @cached_property
    def folds(self) -> NDArray[np.int64]:
        return self._period[self.train.rows] - self._periods.start

    @cached_property
    def splits(self) -> list[Split]:
        splits = [
            Split(f"fold-{fold}", self.learnable(period), {OOF: Sample(period, rows)})
            for fold, period in enumerate(self._periods)
            if len(rows := self.train.rows[self.folds == fold])
        ]
        final = Split("final", self.learnable(self.spec.folds), {TEST: self.test})
        return splits if self.for_tuning else [*splits, final]

    def blendings(self) -> list[Blending]:
        """Return fits that learn from the folds before, and the test's from all of them."""
        return [
            Blending(
                split.name,
                np.isin(self.train.rows, split.train.rows)
                | (TEST in split.predicts and not self._any_learnable),
                self._period[self.train.rows] == split.train.period,
                TEST in split.predicts,
            )
            for split in self.splits
        ]

    def learnable(self, period: int) -> Sample:
        """Return the settled rows whose videos and counts are from before a period."""
        return self._sample(period, self._before(period, self.by_count_dates))

    @cached_property
    def by_count_dates(self) -> bool:
        """Return whether training stops at counts from before each period.

        A few days' charts are too few for that, and `dislikes` forecasts nothing: it fills in a
        count beside the others.
        """
        periods = [*self._periods, self.spec.folds]
        enough = all(self._before(period, True).sum() >= _FEWEST_ROWS for period in periods)
        return enough and not self.target.beside_counts

    def _before(self, period: int, counted_too: bool) -> NDArray[np.bool_]:
        rows = self.catalogue.rows
        seen = (~rows["dated"] | (rows["visible"] <= self.starts[period])).to_numpy()
        return np.asarray((self._period < period) & self._settled & (seen | (not counted_too)))

    def ids(self, rows: NDArray[np.int32]) -> pl.Series:
        return self.catalogue.rows["key"].gather(rows).alias("id")

    def everyone(self, period: int) -> Sample:
        return self._sample(period, self._period <= period)

    def known(self, period: int) -> Sample:
        return self._sample(period, self._period < period)

    def history(self, sample: Sample, catalogue: Catalogue | None = None) -> Videos:
        cutoff = clock(self.starts[sample.period], self.timezone)
        shown = catalogue or self.catalogue
        return Videos(
            shown, self.target, self.timezone, self.has, sample.period, cutoff, sample.rows
        )

    def days(self, rows: NDArray[np.int32]) -> Array:
        """Return what each row's log count is divided by."""
        return (
            self.catalogue.rows["days"].to_numpy()[rows]
            if self.target.daily
            else np.ones(len(rows))
        )

    def counts(self, rows: NDArray[np.int32]) -> Array:
        return self.catalogue.rows["target"].to_numpy().take(rows)

    def targets(self, sample: Sample) -> Array:
        return np.asarray(np.log1p(self.counts(sample.rows)) / self.days(sample.rows))[:, None]

    def tuning_split(self) -> Self:
        task = replace(self, for_tuning=True)
        task.check()
        return task

    def with_folds(self, seed: int, folds: int) -> Self:
        """Return the task with this seed. Its folds are periods of the stored data, and stay."""
        return super().with_folds(seed, self.spec.folds)

    def drift_samples(self) -> tuple[Sample | None, Sample]:
        latest = self.folds == self.folds.max()
        before, last = (
            Sample(self.train.period, self.train.rows[own]) for own in (~latest, latest)
        )
        return before, last

    def groups(self, rows: NDArray[np.int32]) -> Array:
        return self.catalogue.rows["video"].to_numpy().take(rows)

    def exported_rows(self) -> NDArray[np.int32]:
        return self.everyone(self.test.period).rows

    def channel(self, given: str) -> str | None:
        """Return the id of the channel that has this id or, in any case, this name."""
        videos, wanted = self.catalogue.videos, pl.select(composed(pl.lit(given))).item().strip()
        named = pl.col("channel_name").str.to_lowercase() == wanted.lower().removeprefix("@")
        for same in (pl.col("channel") == wanted, named):
            if len(found := videos.filter(same)["channel"].unique().sort()) > 1:
                raise PrimetimeError(
                    f'Several channels are named "{given}". Give an id: {", ".join(found[:5])}.'
                )
            if len(found):
                return str(found[0])
        return None

    def answers(self) -> pl.DataFrame:
        return self._counted(self.submission_ids, self.test.rows)

    def label_table(self) -> pl.DataFrame:
        return self._counted(self.ids(self.train.rows), self.train.rows)

    def _counted(self, ids: pl.Series, rows: NDArray[np.int32]) -> pl.DataFrame:
        counts = pl.Series(self.target.counted, self.counts(rows)).round().cast(pl.Int64)
        return self.keys(ids).with_columns(counts)

    def keys(self, ids: pl.Series) -> pl.DataFrame:
        """Return the columns that name each row in a file."""
        if not self.target.daily:
            return ids.to_frame(tables.ID)
        parts = ids.str.extract_groups(r"^(?s)(.*) (\d+)$").struct.unnest()
        return pl.DataFrame({tables.ID: parts[:, 0], tables.DAYS: parts[:, 1].cast(pl.Int64)})

    def table(self, ids: pl.Series, values: Array) -> pl.DataFrame:
        keys = self.keys(ids)
        logs = values[:, 0].astype(np.float64) * (
            keys[tables.DAYS].to_numpy() if self.target.daily else 1
        )
        counts = np.expm1(logs.clip(0, tables.LARGEST_LOG)).round(2)
        return keys.with_columns(pl.Series(tables.PREDICTION, counts))

    def consistent(self, predicted: Predictions) -> Predictions:
        """Return the nearest forecasts by which no video loses views from one day to a later."""
        if not (self.target.daily and self.never_falls):
            return predicted
        labels = never_falling(self.keys(predicted.ids), predicted.values[:, 0])
        return predicted.with_values(labels[:, None])

    @property
    def settings(self) -> dict[str, Any]:
        return {"never_falls": self.never_falls}

    def with_settings(self, settings: Mapping[str, Any]) -> Self:
        stored = settings.get("never_falls", False)
        return self if stored == self.never_falls else replace(self, never_falls=stored)

    def read_predictions(self, path: Path, ids: pl.Series, whose: str) -> Predictions:
        answer = VideoCount(self.target)
        values = answer.at(answer.read(path, "predictions"), ids, whose)
        return Predictions(ids, answer.targets(values, self.metric, path.name).astype(np.float32))

    def side_scores(self, predicted: Array) -> dict[str, float]:
        rows = self.train.rows
        counts = self.table(self.ids(rows), predicted)[tables.PREDICTION].to_numpy()
        scores = tables.side_scores(self.target, self.counts(rows), counts)
        if self.target.daily:
            naive = [
                self.age_only(split.train, s)
                for split in self.splits
                if (s := split.predicts.get(OOF))
            ]
            scores = {
                "age only": self.metric.score(self.labels[:, 0], np.concatenate(naive)),
                **scores,
            }
        return scores

    def age_only(self, train: Sample, asked: Sample) -> Array:
        return tables.by_age(
            self.days(train.rows), self.targets(train)[:, 0], self.days(asked.rows)
        )

    def describe(self) -> list[str]:
        rows, start = self.catalogue.rows, clock(self.starts[self.spec.folds], self.timezone)
        learned = count(len(self.splits[-1].train.rows), "row" if self.target.daily else "video")
        lines = [
            f"{'Simulated data' if self.simulated else 'Data'}: the {self.target.counted} of "
            f"{count(rows['video'].n_unique(), 'video')}; {learned} "
            f"to train on, and {len(self.test.rows):,} to test, published from "
            f"{start:%Y-%m-%d %H:%M} {self.timezone}."
        ]
        if young := int((~self._settled & (self._period < self.spec.folds)).sum()):
            lines.append(f"Not trained on: {count(young, 'video')} counted before settling.")
        if not self.by_count_dates and not self.target.beside_counts:
            lines.append(
                "The counts span too few days to train each fold on earlier ones alone, so folds "
                "go by publication, and scores may flatter."
            )
        undated = [UNDATED] if not self.dated and "channel" in self.has else []
        return [*lines, *self._record["notes"], *undated]

    def check(self) -> None:
        sizes = [len(split.train.rows) for split in self.splits]
        if len(self.train.rows) and min(sizes) >= _FEWEST_ROWS:
            return
        if self._settled.mean() < 0.5:
            raise PrimetimeError(
                f"Most videos were counted under {self.spec.settle_days:g} days after publication, "
                f"too early to train on. Lower settle_days in {SPEC_FILE}, or use velocity."
            )
        raise PrimetimeError(
            f"The first fold would learn from {count(min(sizes), 'row')}. Expected {_FEWEST_ROWS} "
            f"or more: bring more videos, or set a later test_from in {SPEC_FILE}."
        )

    @property
    def _any_learnable(self) -> bool:
        return bool(np.isin(self.train.rows, self.learnable(self.spec.folds).rows).any())

    @property
    def _periods(self) -> range:
        return range(-SEARCH_FOLDS, 0) if self.for_tuning else range(self.spec.folds)

    @cached_property
    def _period(self) -> NDArray[np.int64]:
        published = self.catalogue.rows["published"].to_numpy()
        return np.searchsorted(list(self.starts.values()), published, "right") - 1 - SEARCH_FOLDS

    @cached_property
    def _settled(self) -> NDArray[np.bool_]:
        rows = self.catalogue.rows
        old = (rows["observed"] - rows["published"]) >= self.spec.settle_days * DAY
        return (old | (not self.target.settled)).to_numpy()

    @staticmethod
    def _sample(period: int, chosen: NDArray[np.bool_]) -> Sample:
        return Sample(period, np.flatnonzero(chosen).astype(np.int32))
