"""A competition's input files, read, with their user ids matched to one numbering."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from primetime.competition import limits
from primetime.competition.answers.base import Answer
from primetime.competition.answers.slots import read_light
from primetime.competition.calendar import Calendar
from primetime.competition.log import timeline
from primetime.competition.reading import cells
from primetime.competition.reading.finding import find_files
from primetime.competition.reading.grids import Grid, check_slots
from primetime.competition.reading.logs import Log, Part
from primetime.competition.reading.opening import each_with_rows
from primetime.competition.reading.small_files import read_together
from primetime.competition.reading.values.coding import recoding
from primetime.competition.spec import SPEC_FILE, Spec
from primetime.runtime import progress
from primetime.runtime.cache import Cache
from primetime.runtime.errors import PrimetimeError

# Light data has no dates, so any day can stand in for a cutoff that is not given.
_ANY_DAY = datetime(2022, 9, 17)
_SET_CUTOFF = f"set cutoff = {{}} in {SPEC_FILE}"


def input_files(folder: Path, spec: Spec) -> dict[str, list[Path]]:
    """Return the files that each key names. Light data is only read where there are no events."""
    patterns = {
        "events": spec.events,
        "history": () if spec.events else spec.history,
        "labels": spec.labels,
        "sample": [spec.sample] if spec.sample else [],
        "test": getattr(spec, "test", ()),
        "target_events": spec.target_events if spec.labels else (),
    }
    files = {key: find_files(folder, named, key) for key, named in patterns.items()}
    if len(files["sample"]) > 1:
        raise PrimetimeError(f'{SPEC_FILE}: sample "{spec.sample}" fits several files. Name one.')
    # A glob for the events may catch the label week's too, and those are never a feature.
    files["events"] = [
        path for path in files["events"] if path not in files["target_events"]
    ] or files["events"]
    return files


# For a log without labels and one with them: how its end gives the cutoff.
CutoffRules = tuple[Callable[..., datetime], Callable[..., datetime]]
# A push schedule needs the week that has begun.
WEEK_BEGUN: CutoffRules = (timeline.last_day, timeline.day_after)
AT_THE_END: CutoffRules = (timeline.nearest_day, timeline.nearest_day)


@dataclass(frozen=True)
class Sources:
    spec: Spec
    answer: Answer
    logs: list[Log]
    target_logs: list[Log]
    light: list[Grid]
    labels: list[Grid]
    sample: list[Grid]

    @classmethod
    def read(
        cls, folder: Path, spec: Spec, answer: Answer, cache: Cache, extras: bool = False
    ) -> "Sources":
        files = input_files(folder, spec)
        labels = each_with_rows(lambda path: answer.read(path, "labels", spec), files["labels"])
        sample = [answer.read(path, "ignored", spec) for path in files["sample"]]
        paths = files["events"] + files["target_events"] + files["history"]
        with progress.step(f"Reading {progress.count(len(paths), 'file')}", len(paths), True):
            logs = read_together(files["events"], spec, cache, extras)
            target_logs = read_together(files["target_events"], spec, cache)
            history = progress.counted(files["history"])
            light = each_with_rows(lambda path: read_light(path, spec, "counts"), history)
        return cls(spec, answer, logs, target_logs, light, labels, sample)

    @cached_property
    def _keys(self) -> dict[int, pl.DataFrame]:
        """Return each file's ids as spelled and as matched, under the file's identity."""
        logs, grids = self.logs + self.target_logs, self.sample + self.labels + self.light
        spelled = [grid.ids for grid in grids] + [log.distinct("user").sort() for log in logs]
        return {
            id(file): pl.DataFrame({"spelled": ids, "key": keys})
            for file, ids, keys in zip(
                [*grids, *logs], spelled, cells.id_keys(spelled), strict=True
            )
        }

    @cached_property
    def users(self) -> pl.DataFrame:
        """Return every user's `key`, `spelled` (as in the sample, if it has them) and `user`."""
        spellings = pl.concat(self._keys.values()).unique("key", keep="first")
        limits.check(len(spellings), limits.USERS, "users", "Split them over several folders.")
        ordered = cells.in_id_order(spellings["key"]).to_frame()
        numbered = ordered.with_columns(user=pl.int_range(pl.len(), dtype=pl.Int32))
        return numbered.join(spellings, on="key", maintain_order="left")

    def numbering(self, file: Log | Grid) -> pl.DataFrame:
        """Return a file's ids as `spelled` and `user`, for a grid in the order of its rows."""
        numbers = self.users.select("key", "user")
        return self._keys[id(file)].join(numbers, on="key", maintain_order="left").drop("key")

    def stacked(self, grids: list[Grid]) -> tuple[NDArray[np.int32], NDArray[Any]]:
        """Return the users and values of one table's shards."""
        for grid in grids:
            check_slots(grid, grids[0].values.shape[1], f"{grids[0].name} has")
        rows = pl.concat(self.numbering(g).with_columns(file=pl.lit(g.name)) for g in grids)
        if len(
            twice := rows.filter(pl.col("user").is_duplicated()).sort("user", maintain_order=True)
        ):
            raise PrimetimeError(
                f'{twice[1, "file"]}: {self.spec.columns.user} "{twice[1, "spelled"]}" is also in '
                f"{twice[0, 'file']}. Keep one row a user."
            )
        values = np.concatenate([grid.values for grid in grids])
        return rows["user"].to_numpy(), values

    def numbered(self, log: Log) -> Iterator[Part]:
        """Yield a log's parts, with each user's number in place of their code."""
        numbers = self.user_numbers(log)
        return (part | {"user": numbers.take(part["user"])} for part in log.parts())

    def user_numbers(self, log: Log) -> NDArray[np.int32]:
        ids = self.numbering(log)
        return recoding(log.codes("user"), ids["spelled"], ids["user"])

    def light_events(self, edges: NDArray[np.int64]) -> Iterator[Part]:
        """Yield light data as one event at the start of each active slot."""
        users, active = self.stacked(self.light)
        for at in range(0, len(users), 10_000):
            row, slot = np.nonzero(active[at : at + 10_000, 1 - len(edges) :])
            yield {"user": users[at + row], "time": edges[slot]}

    @cached_property
    def timeline(self) -> timeline.Timeline:
        return timeline.Timeline.of(part["time"] for log in self.logs for part in log.parts())

    def calendar(self, rules: CutoffRules = WEEK_BEGUN) -> Calendar:
        return timeline.calendar_at(
            self.spec.local_cutoff or self._natural_cutoff(rules), self.spec
        )

    def _natural_cutoff(self, rules: CutoffRules) -> datetime:
        if not self.logs:
            return datetime.combine(_ANY_DAY, self.spec.slot_starts[0])
        if not self.labels:
            return self.timeline.guess_cutoff(partial(rules[0], spec=self.spec), _SET_CUTOFF)
        # Train users' events may go on into the label week; test users' never do.
        unlabelled = np.ones(len(self.users), bool)
        unlabelled[self.stacked(self.labels)[0]] = False
        logs = (
            log for log in self.logs if unlabelled[self.numbering(log)["user"].to_numpy()].any()
        )
        parts = (part for log in logs for part in self.numbered(log))
        others = timeline.Timeline.of(part["time"][unlabelled.take(part["user"])] for part in parts)
        rule = partial(rules[1], spec=self.spec)
        return (others if len(others.count) else self.timeline).guess_cutoff(rule, _SET_CUTOFF)
