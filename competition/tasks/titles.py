"""The task of ranking titles: which will each user watch in the horizon?

A model scores about a hundred candidates for each user, so nothing is as large as users x titles.
"""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from primetime.competition.folds import TEST, Sample
from primetime.competition.horizon_spec import TitlesSpec
from primetime.competition.reading import cells
from primetime.competition.reading.answers import joined_titles, read_answers, title_lists
from primetime.competition.reading.grids import positions
from primetime.competition.scoring.metrics import Array
from primetime.competition.scoring.ranking import best_first
from primetime.competition.spec import SPEC_FILE
from primetime.competition.tasks.horizon import HorizonTask
from primetime.competition.tasks.past_labels import check_titles
from primetime.competition.tasks.targets import last_horizon
from primetime.runtime import progress
from primetime.runtime.digests import digest_bytes
from primetime.runtime.errors import PrimetimeError

RECALL = "candidates' recall"


@dataclass(frozen=True)
class TitlesTask(HorizonTask):
    """A target is a flag for each candidate. Only users who watched something are rows to learn
    from or to score, as the metrics have it. With `shows_train`, tables are of the train rows."""

    spec_class = TitlesSpec
    most_periods = 8
    most_rows = 16_000

    spec: TitlesSpec
    shows_train: bool = False

    @abstractmethod
    def candidates(self, sample: Sample) -> Array:
        """Return the (users, outputs) codes of each user's candidates. 0 fills an empty place."""

    @cached_property
    def train(self) -> Sample:
        return self.learnable(self.label_week) if self.label_week else super().train

    @property
    def question(self) -> list[Any]:
        """Stored scores mean something only for the candidates that they were given to."""
        samples = (self.train, self.test)
        return [*super().question, *(digest_bytes(self.candidates(s).tobytes()) for s in samples)]

    def learnable(self, period: int) -> Sample:
        known = self.known(period)
        if not len(known.rows):
            return known
        silence = self.silence(Sample(period + self.span, known.rows))
        recent = Sample(period, known.rows[silence <= self.span])
        return Sample(period, recent.rows[np.unique(self._watched(recent)[0])])

    def targets(self, sample: Sample) -> Array:
        return self.truth(sample)[:, :-1].astype(np.uint8)

    def truth(self, sample: Sample) -> Array:
        """Return a flag for each candidate, and last how many other titles were watched."""
        (row, item), codes = self._watched(sample), len(self._titles)
        rows = np.arange(len(sample.rows))[:, None]
        candidates = self.candidates(sample)
        hits = np.isin(rows * codes + candidates, row * codes + item) & (candidates > 0)
        missed = np.bincount(row, minlength=len(hits)) - hits.sum(axis=1)
        return np.column_stack([hits, missed]).astype(np.int32)

    def side_scores(self, predicted: Array) -> dict[str, float]:
        truth = self.truth(self.train)
        truth = truth[truth.any(axis=1)]
        return {RECALL: float(np.mean(1 - truth[:, -1] / truth.sum(axis=1)))}

    def for_output(self, output: str) -> Self:
        return replace(self, shows_train=output != TEST)

    def table(self, ids: pl.Series, values: Array) -> pl.DataFrame:
        return self.ranked(ids, values, self._candidates_of(ids), self._titles)

    def ranked(
        self, ids: pl.Series, values: Array, candidates: Array, titles: pl.Series
    ) -> pl.DataFrame:
        """Return the submission's table for the scores of candidates, which index `titles`."""
        order = best_first(np.where(candidates > 0, values, -np.inf), self.spec.listed)
        codes, place = np.unique(np.take_along_axis(candidates, order, 1), return_inverse=True)
        words = pl.Series(
            [joined_titles([t]) if t else None for t in titles.gather(codes)], dtype=pl.String
        )
        lists = words.gather(place.ravel()).reshape(order.shape).arr.to_list()
        return self.with_answers(ids, lists.list.join(" ", ignore_nulls=True))

    def label_table(self) -> pl.DataFrame:
        (row, item), ids = self._watched(self.train), self.ids(self.train.rows)
        watched = np.split(
            self._titles.gather(item).to_numpy(), row.searchsorted(range(1, len(ids)))
        )
        lists = [joined_titles(filter(None, titles)) for titles in watched]
        return self.with_answers(ids, lists).with_columns(self.keys(ids))

    def read_table(self, path: Path, ids: pl.Series, whose: str) -> Array:
        """Return scores that fall with a title's place in its list."""
        grid = read_answers(path, spec=self.spec)
        lists = title_lists(pl.Series(grid.values[:, 0], dtype=pl.String), self._titles, grid.name)
        row, item, place = self._coded(lists.gather(positions(ids, grid, whose)))
        candidates, codes = self._candidates_of(ids), len(self._titles)
        keys = pl.Series((np.arange(len(ids))[:, None] * codes + candidates).ravel())
        scores = pl.Series(1 / (place[item > 0] + 2.0))
        found = keys.replace_strict(pl.Series((row * codes + item)[item > 0]), scores, default=0.0)
        if lost := len(row) - int((found > 0).sum()):
            progress.say(
                f"{lost:,} of the {len(row):,} titles in {grid.name} are not among their user's "
                "candidates, and are left out."
            )
        return found.to_numpy().reshape(candidates.shape)

    def check(self) -> None:
        if "item" not in self.has:
            raise PrimetimeError(
                f"The log has no title column. Name it in {SPEC_FILE}, under [columns]: "
                'item = "...".'
            )
        super().check()

    def check_targets(self) -> None:
        if not len(self._watched(self.train)[0]):
            raise PrimetimeError(f"{self.spec.labels[0]} lists no title for any user.")
        if not self.label_week:
            self._check_once("labels", lambda task: check_titles(task, *task._watched(task.train)))

    @property
    def _titles(self) -> pl.Series:
        return self.store.labels("item")

    def _candidates_of(self, ids: pl.Series) -> Array:
        sample = self.train if self.shows_train else self.test
        rows = ids.replace_strict(self.ids(sample.rows), range(len(sample.rows)))
        return np.asarray(self.candidates(sample)[rows.to_numpy()])

    def _watched(self, sample: Sample) -> tuple[Array, Array]:
        """Return the row and the code of each distinct title in the sample's horizon."""
        if sample.period == 0:
            return self._coded(self._labelled_titles.gather(self.label_rows(sample)))[:2]
        keys, codes = [np.zeros(0, np.int64)], len(self._titles)
        for block in self.after(sample):
            data, inside = last_horizon(block, self.spec)
            row = np.searchsorted(sample.rows, block.users).take(data.column("row"))
            keys.append(
                np.unique((row * codes + data.column("item"))[inside & (data.column("item") > 0)])
            )
        return np.divmod(np.concatenate(keys), codes)

    @cached_property
    def _labelled_titles(self) -> pl.Series:
        texts = pl.read_parquet(self._stored / "labels.parquet", glob=False).to_series()
        return title_lists(texts, self._titles, self.spec.labels[0])

    def _coded(self, titles: pl.Series) -> tuple[Array, Array, Array]:
        """Return the row, the code and the place of each listed title. An unknown one is 0."""
        table = titles.to_frame().with_row_index().explode("title").drop_nulls()
        listed, known = cells.id_keys([table["title"], self._titles[1:]])
        item = listed.replace_strict(
            known, range(1, len(known) + 1), default=0, return_dtype=pl.Int64
        )
        place = table.select(pl.int_range(pl.len()).over("index")).to_series()
        return table["index"].to_numpy().astype(np.int64), item.to_numpy(), place.to_numpy()
