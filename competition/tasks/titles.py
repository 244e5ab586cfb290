"""The task of ranking titles: which will each user watch in the horizon?

A model scores about a hundred candidates for each user, so nothing is as large as users x titles.
"""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
import polars as pl

from primetime.competition.candidate_settings import CandidateSettings
from primetime.competition.folds import Sample
from primetime.competition.kind import KindParts
from primetime.competition.log.audiences import audiences
from primetime.competition.log.history import History
from primetime.competition.log.offer import all_titles, is_available
from primetime.competition.log.side_tables import title_names
from primetime.competition.predictions import Predictions, TitleScores
from primetime.competition.reading import cells
from primetime.competition.reading.answers import joined_titles, read_answers, title_lists
from primetime.competition.reading.grids import positions
from primetime.competition.scoring.metrics import Array
from primetime.competition.scoring.ranking import best_first
from primetime.competition.spec import SPEC_FILE
from primetime.competition.tasks.horizon import HorizonTask
from primetime.competition.tasks.past_labels import check_titles
from primetime.competition.tasks.targets import last_horizon
from primetime.competition.titles_spec import TitlesSpec
from primetime.runtime.errors import PrimetimeError

RECALL = "candidates' recall"
COVERAGE, NEW_SHARE = "coverage", "new titles"
# A title is new unless somebody had watched it this many days before the cutoff.
NEW_DAYS = 28
# People hardly ever repeat if they came back to less than this share of the titles they watched.
_HARDLY_EVER = 0.02


@dataclass(frozen=True)
class TitlesTask(HorizonTask):
    """A target is a flag for each candidate. Only users who watched something are rows to learn
    from or to score, as the metrics have it. With `shown`, the candidates are the titles that
    some predictions score."""

    spec_class = TitlesSpec
    most_periods = 8
    most_rows = 16_000
    most_scored = 20_000
    tests_in_parts = True

    spec: TitlesSpec
    shown: TitleScores | None = field(default=None, compare=False)

    @classmethod
    def load(cls, kind: KindParts, folder: Path) -> Self:
        task = super().load(kind, folder)
        if "item" not in task.has:
            return task
        viewers, repeaters = task._audiences.select("viewers", "repeaters").sum().row(0)
        return replace(task, spec=task.spec.for_log(repeaters >= _HARDLY_EVER * viewers))

    @abstractmethod
    def candidates(self, sample: Sample) -> Array:
        """Return the (users, outputs) codes of each user's candidates. 0 fills an empty place."""

    @cached_property
    def train(self) -> Sample:
        if not self.label_week:
            return super().train
        return self.bounded(self.like_the_sample(self.learnable(self.label_week)))

    @property
    def true_answers(self) -> Array:
        return np.column_stack(self._watched(self.train)).astype(np.int64)

    @property
    def fingerprint_parts(self) -> list[Any]:
        # Lists that were made without this rule would break it, alone or in a blend.
        rule = self.spec.exclude_seen
        return super().fingerprint_parts + ([] if rule is None else [{"exclude_seen": rule}])

    def describe_labels(self) -> list[str]:
        lines = super().describe_labels()
        if self.spec.exclude_seen is None and self.spec.excludes_seen:
            lines.append(
                "People hardly ever come back to a title here, so nobody is recommended one that "
                f"they have seen. To allow it, set exclude_seen = false in {SPEC_FILE}."
            )
        return lines

    @property
    def settings(self) -> dict[str, Any]:
        return {"candidates": asdict(self.spec.candidates)}

    def with_settings(self, settings: Mapping[str, Any]) -> Self:
        if settings == self.settings:
            return self
        spec = self.spec.with_candidates(CandidateSettings(**settings["candidates"]))
        return replace(self, spec=spec)

    @property
    def outputs(self) -> int:
        return self.spec.outputs

    @property
    def fewer_outputs(self) -> list[int]:
        # Twice the list leaves titles to move up when `available` loses some.
        counts = range(2 * self.spec.listed, self.outputs, 10)
        return list(counts) if self.has_costly_test else []

    def with_outputs(self, outputs: int | None) -> Self:
        if not outputs:
            return self
        first = replace(self.spec.candidates, first=outputs)
        return replace(self, spec=self.spec.with_candidates(first))

    @cached_property
    def side_inputs(self) -> dict[str, Any]:
        return super().side_inputs | {"the choice of candidates": self.settings}

    def learnable(self, period: int) -> Sample:
        find = super().learnable

        def build(out: Path) -> None:
            users = find(period).rows
            if len(users):
                users = users[self.silence(Sample(period + self.span, users)) <= self.span]
                users = users[np.unique(self._watched(Sample(period, users))[0])]
            np.save(out / "users.npy", users)

        inputs = {"the files": self._stored.name, "the code": self.code}
        folder = self.cache.entry(f"viewers/week{period}", inputs, build, explain=False)
        return Sample(period, np.load(folder / "users.npy"))

    def targets(self, sample: Sample) -> Array:
        return self.truth(sample)[:, :-1].astype(np.uint8)

    def truth(self, sample: Sample) -> Array:
        """Return a flag for each candidate, and last how many other titles were watched."""
        (row, item), candidates = self._watched(sample), self._codes(sample)
        hits = np.zeros(candidates.shape, bool)
        watched, place = np.nonzero(candidates[row] == item[:, None])
        hits[row[watched], place] = True
        missed = np.bincount(row, minlength=len(hits)) - hits.sum(axis=1)
        return np.column_stack([hits, missed]).astype(np.int32)

    def side_scores(self, predicted: Array) -> dict[str, float]:
        truth = self.truth(self.train)
        truth = truth[truth.any(axis=1)]
        shown = self.shown or self.predictions(self.train, predicted)
        codes = self._lists(shown.of(self.ids(self.train.rows)).codes, predicted)
        listed = shown.titles.gather(codes[codes > 0])
        watched = self._audiences["title"]
        old = watched.filter(self._audiences["age"] > NEW_DAYS)
        return {
            RECALL: float(np.mean(1 - truth[:, -1] / truth.sum(axis=1))),
            COVERAGE: listed.n_unique() / max(pl.concat([watched, listed]).n_unique(), 1),
            NEW_SHARE: len(listed.filter(~listed.is_in(old.implode()))) / max(len(listed), 1),
        }

    def predictions(self, sample: Sample, values: Array) -> TitleScores:
        codes, titles = self.candidates(sample), self._offered
        found = TitleScores(self.ids(sample.rows), values, codes=codes, titles=titles)
        return found.with_values(values)

    def for_predictions(self, predicted: Predictions) -> Self:
        return replace(self, shown=cast(TitleScores, predicted))

    def still_available(self, scores: TitleScores) -> TitleScores:
        """Return the scores without the titles that `available` has lost since they were made."""
        kept = is_available(self.store.tables, scores.titles).to_numpy()
        if kept.all():
            return scores
        return replace(scores, codes=scores.codes * kept.take(scores.codes)).with_values(
            scores.values
        )

    def table(self, ids: pl.Series, values: Array) -> pl.DataFrame:
        assert self.shown, "Scores mean nothing without their titles: use `for_predictions`."
        shown = self.shown if self._is_of_backtest(ids) else self.still_available(self.shown)
        candidates, titles = shown.of(ids).codes, shown.titles
        listed = self._lists(candidates, values)
        is_used = np.bincount(listed.ravel(), minlength=len(titles)) > 0
        spelled = (
            joined_titles([title]) if title and used else None
            for title, used in zip(titles, is_used, strict=True)
        )
        words = pl.Series(list(spelled), dtype=pl.String)
        lists = words.gather(listed.ravel()).reshape(listed.shape).arr.to_list()
        return self.with_answers(ids, lists.list.join(" ", ignore_nulls=True))

    def names(self, titles: pl.Series) -> pl.Series:
        """Return the name to show for each title: that in the table of titles, or else its id."""
        return title_names(self.store.tables, titles)

    def outcome(self, after: History) -> Array:
        row, item = self._watched_in(after)
        lists = _joined(row, after.labels("item").gather(item), len(after.users))
        return np.array(lists, object)[:, None]

    def label_table(self) -> pl.DataFrame:
        (row, item), ids = self._watched(self.train), self.ids(self.train.rows)
        lists = pl.Series(_joined(row, self._titles.gather(item), len(ids)), dtype=pl.String)
        return self.with_answers(ids, lists).with_columns(self.keys(ids))

    def read_predictions(self, path: Path, ids: pl.Series, whose: str) -> TitleScores:
        """Return every listed title, with a score that falls with its place in the list."""
        grid = read_answers(path, spec=self.spec)
        texts = pl.Series(grid.values[:, 0], dtype=pl.String).gather(positions(ids, grid, whose))
        known = pl.concat([self._titles, self._offered]).unique(maintain_order=True)
        return _by_place(ids, _listed(texts, known, grid.name))

    def allowed(self, sample: Sample, predicted: Predictions) -> Predictions:
        if not self.spec.excludes_seen:
            return predicted
        rows = predicted.ids.to_frame("id").with_columns(row=pl.int_range(pl.len(), dtype=pl.Int32))
        listed = cast(TitleScores, predicted).cells().cast({"title": pl.String})
        seen = self._seen(sample).join(rows, "id")
        return _by_place(
            predicted.ids, listed.join(seen, ["row", "title"], "anti", maintain_order="left")
        )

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

    @cached_property
    def _titles(self) -> pl.Series:
        """Return the title of each code: the log's titles, and then those only in the labels."""
        known = self.store.labels("item")
        if not self.spec.labels:
            return known
        labelled = self._labelled["title"].unique().sort()
        return pl.concat([known, labelled.filter(~labelled.is_in(known[1:].implode()))])

    @cached_property
    def _offered(self) -> pl.Series:
        """Return the title of each code that `candidates` gives."""
        return all_titles(self.store.tables, self.store.labels("item"))

    @cached_property
    def _audiences(self) -> pl.DataFrame:
        """Return what `audiences` gives at the cutoff of the train rows."""

        def build(out: Path) -> None:
            audiences(self.history(self.everyone(self.label_week))).write_parquet(
                out / "titles.parquet"
            )

        inputs = {"the data": self.data_key, "the code": self.code}
        folder = self.cache.entry(f"audiences/week{self.label_week}", inputs, build, explain=False)
        return pl.read_parquet(folder / "titles.parquet", glob=False)

    def _seen(self, sample: Sample) -> pl.DataFrame:
        """Return the `id` and `title` of all that the sample's users watched before its cutoff."""
        return pl.concat(
            pl.DataFrame(
                {
                    "id": self.ids(block.users[block.titles.row]),
                    "title": block.text("item", block.titles.item),
                }
            )
            for block in self.history(sample).blocks()
        )

    def _is_of_backtest(self, ids: pl.Series) -> bool:
        """Return whether these are the backtest's users, and cannot be the test set's."""
        train, test = self.ids(self.train.rows), self.ids(self.test.rows)
        return bool(self.label_week) and ids.equals(train) and not ids.equals(test)

    def _lists(self, candidates: Array, values: Array) -> Array:
        """Return the (users, listed) codes of each user's best candidates, and then 0."""
        order = best_first(np.where(candidates > 0, values, -np.inf), self.spec.listed)
        return np.take_along_axis(candidates, order, 1)

    def _codes(self, sample: Sample) -> Array:
        """Return the candidates' codes in `_titles`. Any other title gets 0."""
        if not self.shown:
            return self._coded(self._offered).take(self.candidates(sample))
        return self._coded(self.shown.titles).take(self.shown.of(self.ids(sample.rows)).codes)

    def _coded(self, titles: pl.Series) -> Array:
        known = self._titles[1:]
        codes = pl.int_range(1, len(known) + 1, eager=True)
        return titles.replace_strict(known, codes, default=0).to_numpy()

    def _watched(self, sample: Sample) -> tuple[Array, Array]:
        """Return the row and the code of each distinct title in the sample's horizon."""
        if sample.period == 0:
            rows = pl.DataFrame({"row": self.label_rows(sample)}).with_row_index("at")
            found = rows.join(self._labelled, "row", maintain_order="left_right")
            return found["at"].to_numpy().astype(np.int64), self._coded(found["title"])
        pairs = [np.zeros((2, 0), np.int64)]
        for block in self.after(sample):
            row, item = self._watched_in(block)
            pairs.append(np.array([np.searchsorted(sample.rows, block.users).take(row), item]))
        row, item = np.hstack(pairs)
        return row, item

    def _watched_in(self, after: History) -> tuple[Array, Array]:
        """Return the row and the code of each distinct title in a block's latest horizon."""
        data, inside = last_horizon(after, self.spec)
        pairs = pl.DataFrame({name: data.column(name) for name in ("row", "item")})
        pairs = pairs.filter(inside, pl.col("item") > 0).unique().sort("row", "item")
        return pairs["row"].to_numpy(), pairs["item"].to_numpy()

    @cached_property
    def _labelled(self) -> pl.DataFrame:
        texts = pl.read_parquet(self._stored / "labels.parquet", glob=False).to_series()
        return _listed(texts, self.store.labels("item"), self.spec.labels[0])


def _joined(row: Array, titles: pl.Series, rows: int) -> list[str]:
    """Return each row's titles as a submission writes them. `row` is sorted."""
    names, starts = titles.to_numpy(), row.searchsorted(range(rows + 1))
    return [joined_titles(names[start:end]) for start, end in pairwise(starts)]


def _by_place(ids: pl.Series, listed: pl.DataFrame) -> TitleScores:
    """Return each `row`'s `title`s, with a score that falls with their place in the list."""
    score = 1 / (pl.int_range(pl.len()).over("row") + 2)
    return TitleScores.from_cells(ids, listed.with_columns(score=score))


def _listed(texts: pl.Series, known: pl.Series, name: str) -> pl.DataFrame:
    """Return the `row` and `title` of all that a file's cells list, spelled as in `known`."""
    lists = title_lists(texts, known, name).to_frame("title")
    table = lists.with_columns(row=pl.int_range(pl.len())).explode("title").drop_nulls()
    spelled = table["title"].unique()
    listed, keys = cells.id_keys([spelled, known[1:]])
    titles = listed.replace_strict(keys, known[1:], default=spelled)
    if titles.equals(spelled):
        return table
    return table.with_columns(pl.col("title").replace(spelled, titles)).unique(maintain_order=True)
