"""The answer that is one of several classes."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from primetime.competition import limits
from primetime.competition.answers.base import Header, Scored
from primetime.competition.answers.one_value import OneValue, numbers
from primetime.competition.reading.answers import (
    Cells,
    as_text,
    has_one_answer,
    read_answers,
    read_columns,
)
from primetime.competition.reading.grids import Content, Grid
from primetime.competition.scoring import decisions
from primetime.competition.scoring.metrics import CLASS_LOG_LOSS, Array, Metric, normalised
from primetime.competition.scoring.objectives import CLASS, Objective
from primetime.competition.spec import SPEC_FILE, Spec
from primetime.runtime.errors import PrimetimeError


@dataclass(frozen=True)
class Classes(OneValue):
    """The chance of each class. Labels are text, and models learn a flag for each of `names`."""

    names: tuple[str, ...] = ()
    # None where no competition.toml is at hand, as when two files are scored.
    has_sample: bool | None = None

    metrics = {
        "logloss": CLASS_LOG_LOSS,
        "accuracy": decisions.CLASS_ACCURACY,
        "macro_f1": decisions.MACRO_F1,
    }
    # The log holds no classes, so a search learns grades of this in their place.
    default_target = "active_days"

    def given(self, spec: Spec) -> Self:
        if not spec.labels:
            raise PrimetimeError(
                f'{SPEC_FILE}: classes come from a file. Name it: labels = "train.csv".'
            )
        return replace(self, has_sample=bool(spec.sample))

    def spelled(self, names: Sequence[str]) -> Self:
        classes = sorted({name.strip() for name in names})
        _check_number(len(classes))
        return replace(self, names=tuple(classes))

    def parse(self, column: Cells) -> Array:
        texts = column.texts.fill_null("").str.strip_chars()
        column.require((texts != "").to_numpy(), "Expected the name of a class.")
        _check_number(column.texts.n_unique())
        return texts.to_numpy()

    def read(self, path: Path, content: Content, spec: Spec | None = None) -> Grid:
        if content == "labels" or (content == "predictions" and has_one_answer(path)):
            return read_answers(path, self.parse, spec)
        return read_columns(path, numbers if content == "predictions" else None, spec)

    def header(self, id_column: str, name: str, spec: Spec, sample: Header) -> Header:
        if len(sample) <= 2:
            return super().header(id_column, name, spec, sample)
        places = iter(self._places([n for n, at in sample if at >= 0], str(spec.sample)))
        return [(n, at if at < 0 else next(places)) for n, at in sample]

    def objective(self, metric: Metric, is_amount: Callable[[], bool], logged: bool) -> Objective:
        return Objective("binary", (0, 1), axis=CLASS)

    def targets(self, values: Array, metric: Metric, source: str) -> Array:
        if values.dtype == object:
            codes = pl.Series(values[:, 0].tolist(), dtype=pl.Enum(self.names)).to_physical()
            return np.asarray(np.eye(len(self.names), dtype=np.uint8)[codes.to_numpy()])
        edges = np.quantile(values, np.linspace(0, 1, len(self.names) + 1)[1:-1])
        return np.eye(len(self.names), dtype=np.uint8)[np.searchsorted(edges, values[:, 0])]

    def check(self, targets: Array, spec: Spec) -> None:
        if getattr(spec, "target", None):
            raise PrimetimeError(f"{SPEC_FILE}: classes come from labels alone. Remove target.")
        sizes = targets.sum(axis=0)
        if sizes.min() < spec.folds:
            raise PrimetimeError(
                f'{spec.labels[0]} has the class "{self.names[sizes.argmin()]}" in only '
                f"{sizes.min()} of its rows. Expected at least {spec.folds}, one for each fold. "
                f"Check its spelling, merge it with another, or lower folds in {SPEC_FILE}."
            )

    def table(self, header: Header, ids: pl.Series, values: Array, metric: Metric) -> pl.DataFrame:
        """Return a column for each class, in the sample's order if it has them."""
        if len(header) == 2:
            id_column = next(name for name, at in header if at < 0)
            named = (f"class_{name}" if name == id_column else name for name in self.names)
            header = [(id_column, -1), *((name, at) for at, name in enumerate(named))]
        return super().table([(as_text(name), at) for name, at in header], ids, values, metric)

    def submission(
        self, header: Header, ids: pl.Series, values: Array, metric: Metric, held: Sequence[Array]
    ) -> pl.DataFrame:
        if len(header) == 2 and isinstance(metric, decisions.Decided):
            values = metric.rule(held[0], held[1], values)
        elif len(header) > 2 or not self.has_sample:
            return self.table(header, ids, values, metric)
        return self.in_words(header, ids, self.names, values.argmax(axis=1))

    def predictions(self, grid: Grid, metric: Metric) -> Array:
        if grid.values.dtype == object:
            cells, place = np.unique(grid.values[:, 0], return_inverse=True)
            known = np.array([self._place(cell, grid.name) for cell in cells])
            return np.asarray(np.eye(len(self.names))[known[place]])
        if grid.values.min() < 0 or not grid.values.any(axis=1).all():
            raise PrimetimeError(
                f"{grid.name} has a value below 0, or a row of zeros. Expected probabilities."
            )
        places = self._places([name for name, at in grid.header if at >= 0], grid.name)
        return normalised(grid.values[:, np.argsort(places)])

    def for_own_metric(self, truth: Array, predicted: Array) -> tuple[Any, Any]:
        return truth.argmax(axis=1), predicted

    def trial(self) -> tuple[Array, Array, Array]:
        classes = max(len(self.names), 2)
        flags = np.tile(np.eye(classes, dtype=np.uint8), (20, 1))
        return flags, normalised(flags + 0.05), normalised(np.roll(flags, 1, axis=1) + 0.05)

    def fits_files(self, submission: Path, answers: Path, is_named: bool) -> bool:
        if not has_one_answer(answers):
            return False
        if self.has_sample is not None or not has_one_answer(submission):
            return True
        # One column may as well hold chances or titles, so it must repeat the answers' words.
        said, true = (set(read_answers(file).names) for file in (submission, answers))
        return is_named and 2 * len(said & true) > len(said)

    def scored(self, predicted: Grid, truth: Grid, metric: Metric) -> Scored:
        """Score with the classes of both files, since the answers may lack a rare one."""
        names = self.spelled(truth.names).names
        cells = predicted.names or [name for name, at in predicted.header if at >= 0]
        further = [cell for cell in cells if not _class_of(cell, names)]
        metric = decisions.for_files(metric, decisions.likeliest)
        return OneValue.scored(self.spelled([*names, *further]), predicted, truth, metric)

    def _place(self, cell: str, file: str) -> int:
        if not (name := _class_of(cell, self.names)):
            raise PrimetimeError(
                f'{file} has the class "{cell}", which no label has. The labels have: '
                f"{', '.join(self.names[:12])}. Check its spelling, and that no labels are missing."
            )
        return self.names.index(name)

    def _places(self, columns: Sequence[str], file: str) -> list[int]:
        """Return the class of each column, or stop unless each class has exactly one."""
        places = [self._place(column, file) for column in columns]
        for at, name in enumerate(self.names):
            if places.count(at) != 1:
                raise PrimetimeError(
                    f'{file} has {places.count(at) or "no"} columns for the class "{name}". '
                    "Expected one for each class, or a single column with the class."
                )
        return places


def _class_of(cell: str, names: Sequence[str]) -> str | None:
    """Return the class that a cell or a column names. A sample may write 3 as class_3."""
    spellings = (cell.strip(), cell.removeprefix("'"), re.sub(r"^class_|^\D+(?=\d+$)", "", cell))
    return next((spelling for spelling in spellings if spelling in names), None)


def _check_number(classes: int) -> None:
    limits.check(classes, limits.CLASSES, "classes", 'For a number, set kind = "regression".')
