"""Whether one column of a side table, or of the log, gives the label away."""

from collections.abc import Sequence

import numpy as np

from primetime.checks.base import Check, Finding, some
from primetime.competition.scoring.objectives import CLASS
from primetime.competition.spec import SPEC_FILE
from primetime.competition.tasks.log_task import LogTask
from primetime.features.base import Array
from primetime.features.engine.registry import OWN_DATA, possible, usual_for
from primetime.features.engine.store import FeatureSet
from primetime.runtime.progress import count

_NAME, _USERS, _BINS, _FOLDS = "Columns that know too much", 20_000, 12, 5
# A column is suspicious if it alone explains this share of the label's variance, and this much
# more than any one feature of the users' past activity does.
_SUSPICIOUS, _MARGIN = 0.4, 0.1
# These sets count past events, which may well tell much about the label.
_OF_ACTIVITY = ("memories", "pairs", "item_history")


def check_columns(task: LogTask, honest: Sequence[str]) -> Check:
    """Name each column that predicts the label far better than the `honest` feature sets can."""
    held = [n for n in OWN_DATA if n in usual_for(task) and n not in _OF_ACTIVITY]
    honest = [name for name in honest if name in usual_for(task) and name not in held]
    if not (sets := possible(task, held, tell=False)):
        return Check(_NAME, "there are no side tables or further columns.", ran=False)
    sample = some(task.train, _USERS)
    label = task.targets(sample).mean(axis=1)
    # For a label with several outputs, a table may also know who will be active at all.
    labels = [label, 1.0 * (label > 0)][: 1 + (task.labels.shape[1] > 1)]
    if task.objective.axis == CLASS:
        labels = list(1.0 * task.targets(sample).T)

    def explained(references: Sequence[str]) -> dict[str, Array]:
        found: dict[str, Array] = {}
        for name in references:
            columns = FeatureSet(task, name).of(sample, sample.period).with_axes(1)
            found |= {
                f"{name}.{n}": np.array([_explained(v, y) for y in labels])
                for n, v in columns.items()
            }
        return found

    usual = np.max(
        [np.zeros(len(labels)), *explained(possible(task, honest, False)).values()], axis=0
    )
    shares, findings = explained(sets), dict[str, Finding]()
    names = [*task.store.names, *(n for t in task.store.tables.values() for n in t.frame.columns)]
    for feature, share in sorted(shares.items(), key=lambda pair: -pair[1].max()):
        if (high := share > np.maximum(usual + _MARGIN, _SUSPICIOUS)).any():
            own = feature.partition(".")[2]
            starts = (n for n in names if own.startswith((n, f"last_{n}")))
            column = max(starts, key=len, default=own)
            finding = Finding(
                f'The column "{column}" alone predicts the label suspiciously well: {feature} '
                f"explains {share[high].max():.0%} of it, and the best feature of past activity "
                f"{usual[high].max():.0%}. It may have been filled in after the cutoff.",
                f'If so, every score is too good. Set ignore = ["{column}"] in {SPEC_FILE}.',
            )
            findings.setdefault(column, finding)
    summary = f"tried each of {count(len(shares), 'feature')} alone against the label."
    return Check(_NAME, summary, list(findings.values()))


def _explained(values: Array, label: Array) -> float:
    """Return the cross-validated R squared of the label's mean in bins of one feature."""
    known = ~np.isnan(values)
    if not known.any() or not label.var():
        return 0
    edges = np.unique(values[known])
    if len(edges) > 4 * _BINS:
        edges = np.unique(np.quantile(values[known], np.linspace(0, 1, 2 * _BINS + 1)))
    place = np.where(known, np.searchsorted(edges, values), len(edges))
    fold, centred = np.arange(len(label)) % _FOLDS, label - label.mean()
    sums, sizes = np.zeros((2, _FOLDS, len(edges) + 1))
    np.add.at(sums, (fold, place), centred)
    np.add.at(sizes, (fold, place), 1)
    others = (sums.sum(axis=0) - sums) / (sizes.sum(axis=0) - sizes + 0.5)
    return float(1 - np.mean((centred - others[fold, place]) ** 2) / label.var())
