"""Feature sets in the cache. Each state, each block of users and each earlier week is an entry."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from primetime.competition.folds import Sample
from primetime.competition.log.history import History
from primetime.competition.task import Data, Task
from primetime.features.base import NOT_A_FEATURE, Array, Builder, Features, State
from primetime.features.engine.calls import fitted, stacked, transformed
from primetime.features.engine.registry import builder_class
from primetime.runtime.arrays import load_arrays, save_arrays
from primetime.runtime.cache import Cache
from primetime.runtime.digests import digest_bytes
from primetime.runtime.user_code import plugins

_FILE = "columns"


@dataclass(frozen=True)
class Entry:
    """The name, inputs and build function of one cache entry."""

    name: str
    inputs: dict[str, Any]


@dataclass(frozen=True)
class FeatureSet:
    """The cached features of one builder on one task. `reference` is its name, or a user's file.

    Whatever is asked for and missing is built here and now; `building.build` is the faster way.
    """

    task: Task
    reference: str

    @property
    def name(self) -> str:
        return plugins.short_name(self.reference)

    @cached_property
    def builder(self) -> Builder[Any]:
        return builder_class(self.task.kind, self.reference)(self.task.spec.seed)

    @cached_property
    def code(self) -> str:
        return self.task.cache.digest_code(__file__, plugins.source_file(type(self.builder)))

    @property
    def side_inputs(self) -> dict[str, Any]:
        reads = self.builder.reads_side_inputs or plugins.is_file(self.reference)
        return self.task.side_inputs if reads else {}

    def state_period(self, period: int, fitted: int) -> int:
        """Return the period whose state serves rows of `period`, for a model fitted at `fitted`."""
        own = self.builder.refits or (period < fitted and self.builder.pretrains)
        return period if own else fitted

    def state_entry(self, period: int) -> Entry:
        return self._entry(f"state{period}")

    def block_entry(self, block: Data, fitted: int) -> Entry:
        fitted = block.period if self.builder.refits else fitted
        name = f"week{block.period}-state{fitted}/{block.users[0]}-{block.users[-1]}"
        return self._entry(name)

    def sample_entry(self, sample: Sample, fitted: int) -> Entry:
        name = f"earlier{sample.period}-state{self.state_period(sample.period, fitted)}"
        return self._entry(f"{name}-{len(sample.rows)}", digest_bytes(sample.rows.tobytes()))

    def lacks(self, entry: Entry) -> bool:
        return not self.task.cache.has(entry.name, entry.inputs)

    def state_folder(self, period: int) -> Path:
        """Return the folder of Parquet files with the builder's state, fitted before `period`."""
        return self._built(
            self.state_entry(period),
            lambda out: self._write_state(self.task.history(self.task.known(period)), out),
        )

    def state(self, period: int) -> State:
        if period not in self._states:
            self._states[period] = read_state(self.state_folder(period))
        return self._states[period]

    def state_at(self, data: History) -> State:
        """Return the state at the cutoff of a history, which may be of files given to `predict`."""
        if data.has_log_of(self.task.history(Sample(data.period, data.users))):
            return self.state(data.period)
        # It is kept beside those files' events, for the other runs that predict from them.
        beside, entry = Cache(Path(data.log_key) / "states"), self.state_entry(data.period)
        with plugins.running_user_code(self.reference):
            write = partial(self._write_state, data.everyone())
            return read_state(beside.entry(entry.name, entry.inputs, write, explain=False))

    def block(self, block: Data, fitted: int, names: Sequence[str] = ()) -> Features:
        """Return the features of one block of users, from the state of week `fitted`."""
        entry = self.block_entry(block, fitted)
        fitted = block.period if self.builder.refits else fitted
        return self.cached(entry, block.users, lambda: self.transform(block, fitted), names)

    def of(self, sample: Sample, fitted: int, names: Sequence[str] = ()) -> Features:
        """Return a sample's features from the state of week `fitted`, holding only its own rows."""
        if sample.built_with is not None:
            together = Sample(sample.period, sample.built_with)
            found = sample_features([self], together, fitted, names)[0]
            return found if len(found) == len(sample.rows) else found.of(sample.rows)

        def parts() -> Iterator[Features]:
            for block in self.task.history(self.task.everyone(sample.period)).blocks():
                if len(rows := np.flatnonzero(np.isin(block.users, sample.rows, kind="table"))):
                    built = self.block(block, fitted, names).columns
                    yield self.builder.named(
                        block.users[rows], {n: built[n][rows] for n in names or built}
                    )

        return stacked(parts(), sample.rows)

    def at(self, period: int, fitted: int) -> Features:
        return self.of(self.task.everyone(period), fitted)

    def features_at_cutoffs(self, samples: Sequence[Sample], fitted: int = 0) -> Features:
        """Return the samples' features stacked, each from a state fitted at its own cutoff.

        A builder that does not pretrain has one state for them all: that of week `fitted`.
        """
        parts = (sample_features([self], sample, fitted)[0] for sample in samples)
        return stacked(parts, np.concatenate([sample.rows for sample in samples]))

    def transform(self, block: Data, fitted: int) -> Features:
        """Build one block's features from the state of week `fitted`, without the cache."""
        state = self.state(fitted)
        with self.task.cache.running(self.reference):
            return transformed(self.builder, state, block, self.name)

    def cached(
        self, entry: Entry, users: Array, make: Callable[[], Features], names: Sequence[str] = ()
    ) -> Features:
        """Return the named columns, or all, of an entry that `make` fills if it is missing."""
        folder = self._built(
            entry, lambda out: save_arrays(out / _FILE, make().columns, compress=True)
        )
        return self.builder.named(users, load_arrays(folder / _FILE, names))

    def _write_state(self, data: Data, out: Path) -> None:
        for name, table in fitted(self.builder, data, self.name).items():
            table.write_parquet(out / f"{name}.parquet")

    @cached_property
    def _states(self) -> dict[int, State]:
        return {}

    def _entry(self, part: str, users: str = "") -> Entry:
        inputs = {
            "the data": self.task.data_key,
            "the task's code": self.task.code,
            "the seed": self.task.spec.seed if self.builder.seeded else None,
            "its code": self.code,
            "the users sampled": users,
            **self.side_inputs,
        }
        return Entry(f"features/{self.name}/{part}", inputs)

    def _built(self, entry: Entry, build: Callable[[Path], None]) -> Path:
        with self.task.cache.running(self.reference):
            return self.task.cache.entry(entry.name, entry.inputs, build, explain=False)


def sample_features(
    sets: Sequence[FeatureSet], sample: Sample, fitted: int, names: Sequence[str] = ()
) -> list[Features]:
    """Return each set's features of a sample alone. The sets share each block that they read."""

    @cache
    def by_block() -> list[dict[int, Features]]:
        return [
            {
                at: each.transform(block, each.state_period(sample.period, fitted))
                for at, each in enumerate(sets)
            }
            for block in _full_blocks(sets[0].task, sample)
        ]

    def own(at: int) -> Features:
        return stacked((parts.pop(at) for parts in by_block()), sample.rows)

    return [
        each.cached(each.sample_entry(sample, fitted), sample.rows, partial(own, at), names)
        for at, each in enumerate(sets)
    ]


def _full_blocks(task: Task, sample: Sample) -> Iterator[Data]:
    """Yield a sample's blocks. A thin sample's are joined, since each costs some fixed time."""
    blocks = [block.users for block in task.history(sample).blocks()]
    # Half as many as would fill a block, since a sample may favour heavy users.
    at_once = max(len(task.everyone(sample.period).rows) // max(2 * len(sample.rows), 1), 1)
    for at in range(0, len(blocks), at_once):
        yield task.history(Sample(sample.period, np.concatenate(blocks[at : at + at_once])))


def read_state(folder: Path) -> State:
    """Read a builder's state from the Parquet files in `folder`."""
    files = sorted(folder.glob("*.parquet"))
    return {file.stem: pl.read_parquet(file, glob=False) for file in files}


def joined(sets: Mapping[str, Features]) -> Features:
    """Join several feature sets of the same rows, with columns named "set.column"."""
    users = next(iter(sets.values())).users
    assert all(np.array_equal(features.users, users) for features in sets.values())
    columns = {f"{name}.{n}": v for name, found in sets.items() for n, v in found.columns.items()}
    axes = {f"{name}.{n}": axis for name, found in sets.items() for n, axis in found.axes.items()}
    return Features(
        users, {n: v for n, v in columns.items() if not n.endswith(NOT_A_FEATURE)}, axes
    )
