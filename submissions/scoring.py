"""Score a file of predictions against the answers, joined by id."""

from pathlib import Path

from primetime.competition.metrics import pooled_auc
from primetime.competition.reading.grids import check_slots, positions, read_grid


def score_file(submission: Path, answers: Path) -> float:
    """Pooled AUC over the users of `answers`. The submission may hold others too."""
    truth, predicted = read_grid(answers, "labels"), read_grid(submission, "predictions")
    check_slots(predicted, truth.values.shape[1], f"{truth.name} has")
    return pooled_auc(truth.values, predicted.values[positions(truth.ids, predicted, truth.name)])
