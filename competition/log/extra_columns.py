"""The log's further columns, made the same in all its files. Each is stored as "+name"."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from primetime.competition.column_names import column_key
from primetime.competition.reading import cells
from primetime.competition.reading.extras import ExtraKind
from primetime.competition.reading.logs import Log, Part
from primetime.competition.reading.values.coding import recoding
from primetime.competition.reading.values.columns import retyped
from primetime.runtime.arrays import narrowed


def is_extra(column: str) -> bool:
    """Return whether a stored column is one of the log's further columns."""
    return column.startswith("+")


def own_names(logs: Sequence[Log], filled: Collection[str]) -> list[tuple[str, str]]:
    """Return the log's own column names, each with its stored column.

    Files may spell a name in different ways, and the first one's spelling counts.
    """
    found: dict[str, tuple[str, str]] = {}
    for log in logs:
        for role, name in log.names.items():
            if role in ("user", "time", *filled):
                found.setdefault(role, (name, role))
        for name in log.extra_names:
            found.setdefault(f"+{column_key(name)}", (name, f"+{name}"))
    return list(found.values())


def kinds_of(logs: Sequence[Log]) -> dict[str, ExtraKind]:
    """Return what each further column holds. Where files disagree, it is read as text."""
    kinds: dict[str, ExtraKind] = {}
    for column in (column for _, column in own_names(logs, ()) if is_extra(column)):
        held = [(log, own) for log in logs if (own := spelled_in(log, column))]
        if len(found := {log.extra_columns[own[1:]] for log, own in held}) > 1:
            filled = ((log, own) for log, own in held if not cells.is_missing(log.texts(own)).all())
            found = {log.extra_columns[own[1:]] for log, own in filled}
        kinds[column] = found.pop() if len(found) == 1 else "text"
    return kinds


class ExtraColumns:
    """Gives each file's further columns the same names, types and codes."""

    def __init__(self, logs: Sequence[Log], kinds: Mapping[str, ExtraKind]) -> None:
        self._kinds, self._lookups = kinds, dict[tuple[Log, str], NDArray[Any]]()
        self.labels: dict[str, pl.Series] = {}
        for column in (column for column, kind in kinds.items() if kind == "text"):
            texts = [_texts(log, own) for log in logs if (own := spelled_in(log, column))]
            self.labels[column] = pl.concat([pl.Series(dtype=pl.String), *texts]).unique().sort()

    def recoded(self, log: Log, part: Part) -> Part:
        """Return a part's further columns: text as codes, with 0 for null, or else floats."""
        return {column: self._values(log, part, column) for column in self._kinds}

    def _values(self, log: Log, part: Part, column: str) -> NDArray[Any]:
        own, labels = spelled_in(log, column), self.labels.get(column)
        if not own:
            rows = len(part["time"])
            return np.full(rows, np.nan, np.float32) if labels is None else np.zeros(rows, np.uint8)
        is_alike = log.extra_columns[own[1:]] == self._kinds[column]
        if is_alike and labels is None:
            return narrowed(part[own])
        if (log, column) not in self._lookups:
            self._lookups[log, column] = self._lookup(log, own, column, is_alike)
        return self._lookups[log, column].take(part[own if is_alike else "place"])

    def _lookup(self, log: Log, own: str, column: str, by_code: bool) -> NDArray[Any]:
        """Return the shared value for each of a file's own codes, or else for each "place"."""
        if (labels := self.labels.get(column)) is None:
            texts = log.texts(own)
            texts = texts.clear(len(texts)) if own[1:] in log.ignored else texts
            values = retyped(texts, self._kinds[column], f"{log.name}: {own[1:]}")
            return narrowed(values.to_numpy())
        shared = pl.int_range(1, len(labels) + 1, eager=True)
        if by_code:
            codes = recoding(log.codes(own), labels, shared).clip(0)
        else:
            codes = log.texts(own).replace_strict(labels, shared, default=0).to_numpy()
        return codes.astype(np.min_scalar_type(len(labels)))


def spelled_in(log: Log, column: str) -> str:
    """Return the column as this file spells it, or nothing if the file lacks it."""
    same = (name for name in log.extra_columns if column_key(name) == column_key(column[1:]))
    return column if column[1:] in log.extra_columns else next((f"+{name}" for name in same), "")


def _texts(log: Log, own: str) -> pl.Series:
    """Return the distinct values of one file's column, as text."""
    if log.extra_columns[own[1:]] == "text":
        return log.distinct(own)
    return log.texts(own).drop_nulls().unique()
