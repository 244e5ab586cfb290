"""Whether the labels belong to these users and this week."""

import numpy as np

from primetime.checks.base import Check, Finding, some
from primetime.checks.ranking import within_slots
from primetime.competition.calendar import slot_of
from primetime.competition.folds import Sample
from primetime.competition.spec import SPEC_FILE
from primetime.competition.tasks.slots import SlotTask
from primetime.features.base import Array
from primetime.features.rates import decay

_NAME, _USERS, _AGREEMENT = "Labels", 4000, 0.98


def check_labels(task: SlotTask) -> Check:
    """Check that the labels belong to these users and this week."""
    if not task.spec.labels:
        return Check(_NAME, "they come from the events, so they cannot differ.", ran=False)
    active, truth = _label_week(task), task.labels > 0
    if active.sum() <= truth.sum() / 20:
        return _against_history(task)
    agreement = (active & truth).sum() / (active | truth).sum()
    summary = f"{agreement:.1%} agreement with the label week's events, for all train users."
    if agreement >= _AGREEMENT:
        return Check(_NAME, summary)
    differing = task.train.rows[(active != truth).any(axis=1)]
    finding = Finding(
        f"{int((truth & ~active).sum()):,} active slots in the labels have no event, and "
        f"{int((active & ~truth).sum()):,} slots with events are not active, among "
        f'{len(differing):,} users such as "{task.ids(differing[:1])[0]}".',
        f"Check cutoff, timezone and slot_starts in {SPEC_FILE}, that the label week's events are "
        "whole, and that the labels' rows were not sorted apart from their ids.",
    )
    return Check(_NAME, summary, [finding])


def _label_week(task: SlotTask) -> Array:
    sources, edges = task.sources(), task.calendar.edges(0, 1)
    active = np.zeros((len(sources.users), task.calendar.slots), bool)
    for log in sources.logs + sources.target_logs:
        for part in sources.numbered(log):
            inside = (part["time"] >= edges[0]) & (part["time"] < edges[-1])
            active[part["user"][inside], slot_of(part["time"][inside], edges)] = True
    theirs: Array = active[task.train.rows]
    return theirs


def _against_history(task: SlotTask) -> Check:
    """Check that habits predict the labels about as well as they predict the week before."""
    sample = some(task.train, _USERS)
    active = np.concatenate([block.counts > 0 for block in task.history(sample).blocks()])
    if task.weeks < 3:
        return Check(_NAME, "there are no label-week events, and too few weeks.", ran=False)

    def habits(weeks: Array) -> Array:
        rate: Array = np.einsum("uws,w->us", weeks, decay(weeks.shape[1], 8))
        return np.asarray(rate + rate.mean(axis=1, keepdims=True))

    now, spread = within_slots(task.targets(sample), habits(active))
    before, _ = within_slots(task.targets(Sample(-1, sample.rows)), habits(active[:, :-1]))
    summary = (
        "the label week's events are not given. Users' habits rank the labels with an AUC of "
        f"{now:.3f} within slots, and the week before with {before:.3f}."
    )
    if now - 0.5 > (before - 0.5) / 3 or before - now < 4 * spread:
        return Check(_NAME, summary)
    finding = Finding(
        "The labels have little to do with these users' histories.",
        "Check that the labels' rows were not sorted apart from their ids, and that labels and "
        "events are of one edition.",
    )
    return Check(_NAME, summary, [finding])
