"""Build feature sets block by block, and keep them in the cache."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from primetime.competition.folds import Sample
from primetime.competition.task import Task
from primetime.features.base import Builder, Features, History, State
from primetime.features.registry import builder_class
from primetime.runtime import plugins, progress
from primetime.runtime.digests import digest_code
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.files import read_record, write_record


@dataclass(frozen=True)
class FeatureSet:
    """One builder on one task. `reference` is its name, or the path of a user's file."""

    task: Task
    reference: str

    @property
    def name(self) -> str:
        return plugins.short_name(self.reference)

    @property
    def builder(self) -> Builder:
        return builder_class(self.reference)(self.task.spec.seed)

    @property
    def code(self) -> str:
        return digest_code(__file__, plugins.source_file(builder_class(self.reference)))

    def state_folder(self, week: int) -> Path:
        """The builder's state, fitted on the events before `week`, as Parquet files."""

        def build(out: Path) -> None:
            for name, table in self._fit(week).items():
                table.write_parquet(out / f"{name}.parquet")

        return self._entry(f"state{week}", {}, build)

    def state(self, week: int) -> State:
        files = sorted(self.state_folder(week).glob("*.parquet"))
        return {file.stem: pl.read_parquet(file, glob=False) for file in files}

    def at(self, week: int, fitted: int) -> Features:
        """Everyone's features before `week`, from the state of week `fitted`."""
        everyone = self.task.everyone(week)

        def build(out: Path) -> None:
            with progress.step(self._label(week), len(everyone.users)):
                _write(self._blocks(self.state(fitted), everyone), len(everyone.users), out)

        return _read(self._entry(f"week{week}-state{fitted}", {}, build), everyone.users)

    def earlier(self, samples: Sequence[Sample]) -> Features:
        """The samples' features, one below the other, each from a state of its own cutoff."""
        users = np.concatenate([sample.users for sample in samples])

        def build(out: Path) -> None:
            label = f"Features {self.name}, {progress.count(len(samples), 'earlier week')}"
            with progress.step(label, len(users)):
                blocks = (b for s in samples for b in self._blocks(self._fit(s.week), s))
                _write(blocks, len(users), out)

        name = f"earlier{samples[0].week}-{len(users)}"
        drawn = {"the weeks sampled": [(sample.week, len(sample.users)) for sample in samples]}
        return _read(self._entry(name, drawn, build), users)

    def _label(self, week: int) -> str:
        when = "" if week == 0 else f" at {self.task.calendar.week_start(week):%Y-%m-%d}"
        return f"Features {self.name}{when}"

    def _entry(self, part: str, more: dict[str, Any], build: Callable[[Path], None]) -> Path:
        inputs = {
            "the data": self.task.events_key,
            "the seed": self.task.spec.seed,
            "its code": self.code,
        }
        with plugins.blamed(self.reference):
            return self.task.cache.entry(f"features/{self.name}/{part}", inputs | more, build)

    def _fit(self, week: int) -> State:
        data = self.task.history(self.task.known(week))
        state = self.builder.fit(data, data.cutoff) or {}
        if not all(isinstance(table, pl.DataFrame) for table in state.values()):
            raise PrimetimeError(f"{self.name}: fit must return a dict of Polars DataFrames.")
        return state

    def _blocks(self, state: State, sample: Sample) -> Iterator[Features]:
        builder = self.builder
        for block in self.task.history(sample).blocks():
            yield self._checked(builder.transform(state, block, block.cutoff), block)
            progress.advance(len(block.users))

    def _checked(self, features: Features, block: History) -> Features:
        if not isinstance(features, Features) or not np.array_equal(
            np.sort(features.users), block.users
        ):
            raise PrimetimeError(f"{self.name}: transform must return Features for data.users.")
        users = len(block.users)
        shapes = [(users,), (users, block.slots), (users, block.weeks, block.slots)]
        columns = {name: np.asarray(values) for name, values in features.columns.items()}
        for name, values in columns.items():
            if values.shape not in shapes or values.dtype.kind not in "biuf":
                raise PrimetimeError(
                    f'{self.name}: column "{name}" holds {values.dtype} of shape {values.shape}. '
                    f"Expected numbers in one of the shapes {', '.join(map(str, shapes))}."
                )
            if values.dtype.kind == "f" and np.isinf(values).any():
                raise PrimetimeError(
                    f'{self.name}: column "{name}" is infinite. Use NaN for no value.'
                )
        checked = Features(features.users, columns)
        return checked if np.array_equal(features.users, block.users) else checked.of(block.users)


def joined(sets: dict[str, Features]) -> Features:
    """Several sets of the same rows side by side, with columns named "set.column"."""
    users = next(iter(sets.values())).users
    assert all(np.array_equal(features.users, users) for features in sets.values())
    columns = {f"{name}.{n}": v for name, found in sets.items() for n, v in found.columns.items()}
    return Features(users, columns)


def _write(blocks: Iterator[Features], rows: int, out: Path) -> None:
    """Append each column to a file of its own, so that only one block is in memory."""
    layout: dict[str, tuple[str, tuple[int, ...]]] = {}
    for block in blocks:
        kinds = {n: (_kept_as(v.dtype), (rows, *v.shape[1:])) for n, v in block.columns.items()}
        layout = layout or kinds
        if kinds != layout:
            raise PrimetimeError(
                "A builder must give every block of users the same columns and types."
            )
        for number, (name, (kind, _)) in enumerate(layout.items()):
            with (out / f"{number}.bin").open("ab") as file:
                file.write(np.ascontiguousarray(block.columns[name], kind).data)
    write_record(out / "columns.json", {"columns": layout})


def _kept_as(kind: np.dtype[Any]) -> str:
    return "u1" if kind in (np.bool_, np.uint8) else "<i4" if kind == np.int32 else "<f4"


def _read(folder: Path, users: Any) -> Features:
    layout = read_record(folder / "columns.json")["columns"]
    columns = {
        name: np.asarray(np.memmap(folder / f"{number}.bin", kind, "r", shape=tuple(shape)))
        for number, (name, (kind, shape)) in enumerate(layout.items())
    }
    return Features(users, columns)
