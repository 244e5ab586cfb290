"""The answer of KKTV's competitions: a chance for each of the week's slots."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from primetime.competition.answers.base import Answer, Header, Scored
from primetime.competition.calendar import slot_names
from primetime.competition.reading.grids import Content, Grid, check_slots, read_eigens, read_grid
from primetime.competition.scoring.metrics import AUC, AVERAGE_PRECISION, LOG_LOSS, Metric
from primetime.competition.scoring.objectives import BINARY, Objective
from primetime.competition.spec import Spec


class Slots(Answer):
    """Whether a user is active in each slot. Metrics are pooled over all user x slot cells."""

    metrics = {"auc": AUC, "logloss": LOG_LOSS, "average_precision": AVERAGE_PRECISION}

    def read(self, path: Path, content: Content, spec: Spec | None = None) -> Grid:
        if not spec:
            return read_grid(path, content)
        grid = read_light(path, spec, content)
        check_slots(grid, spec.slots, "the slot_starts of a week make")
        return grid

    def objective(self, metric: Metric, is_amount: Callable[[], bool], logged: bool) -> Objective:
        return replace(BINARY, stopping=metric.for_stopping)

    def header(self, id_column: str, name: str, spec: Spec, sample: Header) -> Header:
        slots = enumerate(slot_names(spec.slots))
        return sample or [(id_column, -1), *((name, slot) for slot, name in slots)]

    def scored(self, predicted: Grid, truth: Grid, metric: Metric) -> Scored:
        check_slots(predicted, truth.values.shape[1], f"{truth.name} has")
        return replace(super().scored(predicted, truth, metric), metric=f"Pooled {metric.name}")


def read_light(path: Path, spec: Spec, content: Content) -> Grid:
    """Read a table with a column a slot, or its part of 17.11's .npz file."""
    if path.suffix.lower() == ".npz":
        return read_eigens(path, spec.slots)[content == "labels"]
    return read_grid(path, content, spec.columns.user, spec)
