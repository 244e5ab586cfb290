"""Pick push slots from a run's probabilities, and measure that rule out of fold."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from primetime.competition.calendar import SECOND, clock
from primetime.competition.clocks import to_iso
from primetime.competition.folds import TEST, Sample
from primetime.competition.tasks.slots import SlotTask
from primetime.features.base import Array
from primetime.models.training.finding import held_out
from primetime.models.training.runs import Run
from primetime.runtime import progress
from primetime.submissions.push_times import NEVER, Quiet, push_times

MODEL, POPULAR, COMMONEST = "this schedule", "the most popular slot", "the user's commonest slot"
_BINS, _CELLS_A_BIN = 200, 200


@dataclass(frozen=True)
class Rules:
    """The limits on pushes. `gap` is in seconds, and a slot below `threshold` gets no push."""

    pushes: int
    gap: float
    quiet: Quiet | None
    threshold: float


@dataclass(frozen=True)
class Schedule:
    """The push notifications to send in the predicted week.

    Attributes
    ----------
    table : polars.DataFrame
        One row for each push.
    users : int
        The number of test users.
    reached : int
        The number of them who get a push.
    hit_rates : dict of str to float
        For each strategy, the share of its pushes in the label week that fell in an active slot.
    tested : int
        The number of pushes that each hit rate is measured on.

    Examples
    --------
    >>> from primetime import api
    >>> folder = api.simulate("demo", users=60)
    >>> run = api.oof(folder, "decay")
    >>> schedule = api.schedule(folder, pushes=1, run="decay")
    >>> len(schedule.table) == schedule.reached
    True
    """

    table: pl.DataFrame
    users: int
    reached: int
    hit_rates: dict[str, float]
    tested: int


def make_schedule(task: SlotTask, run: Run, rules: Rules) -> Schedule:
    """Return next week's pushes for each user, with the rule's out-of-fold hit rates."""
    zone = task.spec.audience_timezone or task.spec.timezone
    hint = "" if task.spec.audience_timezone else " Set audience_timezone if they live elsewhere."
    progress.say(f"Scheduling with {run.name}, for viewers in {zone}.{hint}")
    held = held_out(task, run)
    predicted = run.predictions(TEST).at(ids := task.ids(task.test.rows))
    chance = calibration(held, task.labels)(predicted)
    times = push_times(task.history(task.test), zone, rules.quiet, _present(task))
    turn = pick(np.where(chance >= rules.threshold, predicted, -np.inf), times, rules)
    row, slot = np.nonzero(turn)
    columns = {
        task.id_column: task.keys(ids).to_series().gather(row),
        "slot": slot,
        "time": to_iso(pl.Series(times[row, slot]), zone),
        "probability": chance[row, slot].round(4),
    }
    rates, tested = _hit_rates(task, held, zone, rules)
    return Schedule(pl.DataFrame(columns), len(ids), int(turn.any(axis=1).sum()), rates, tested)


def _present(task: SlotTask) -> int:
    """Return the time up to which no push can be sent, since the log already covers it.

    A log without labels reaches into the week to predict.
    """
    if task.spec.labels or task.spec.cutoff or not task.spec.events:
        return 0
    last = int(task.sources().timeline.last[-1])
    progress.say(
        f"The log ends at {clock(last, task.spec.timezone):%Y-%m-%d %H:%M}; no push is earlier."
    )
    return last


def calibration(predicted: Array, truth: Array) -> Callable[[Array], Array]:
    """Return a rising calibration curve through the true rates in equal bins of predictions."""
    from scipy.optimize import isotonic_regression

    bins = int(np.clip(truth.size // _CELLS_A_BIN, 2, _BINS))
    steps = np.unique(np.quantile(predicted, np.linspace(0, 1, bins + 1)[1:], method="higher"))
    place = np.searchsorted(steps, predicted.ravel())
    cells = np.bincount(place)
    centres, rates = (np.bincount(place, v.ravel()) / cells for v in (predicted, truth))
    rates = isotonic_regression(rates, weights=cells).x
    return lambda values: np.interp(values, centres, rates)


def pick(liking: Array, times: Array, rules: Rules) -> Array:
    """Pick each user's best remaining slot in turn.

    Return (users, slots): the turn in which a slot was picked, from 1, or 0 if it was not.
    """
    liking, rows = np.where(times == NEVER, -np.inf, liking), np.arange(len(times))
    turn = np.zeros(times.shape, np.int32)
    for number in range(1, min(rules.pushes, times.shape[1]) + 1):
        best = liking.argmax(axis=1)
        possible = liking[rows, best] > -np.inf
        turn[rows[possible], best[possible]] = number
        liking[np.abs(times - times[rows, best, None]) < max(rules.gap * SECOND, 1)] = -np.inf
    return turn


def _hit_rates(
    task: SlotTask, held: Array, zone: str, rules: Rules
) -> tuple[dict[str, float], int]:
    """Return each strategy's hit rate, and the number of pushes tested.

    No strategy sees the labels that it is scored on: each fold is calibrated on the others.
    """
    chance = np.empty(held.shape)
    for own in (task.folds == fold for fold in np.unique(task.folds)):
        chance[own] = calibration(held[~own], task.labels[~own])(held[own])
    weeks = _active_weeks(task, task.train)
    popularity = np.broadcast_to(weeks.sum(axis=0) / (weeks.sum() + 1), weeks.shape)
    likings = {
        MODEL: np.where(chance >= rules.threshold, held, -np.inf),
        POPULAR: popularity,
        COMMONEST: weeks + popularity,
    }
    times = push_times(task.history(task.train), zone, rules.quiet)
    turns = {name: pick(liking, times, rules) for name, liking in likings.items()}
    # Where the gap leaves one strategy no room for a user's last push, none sends it.
    sent = np.min([turn.max(axis=1, keepdims=True) for turn in turns.values()], axis=0)
    if not (tested := int(sent.sum())):
        return {}, 0
    return {n: float(task.labels[(t > 0) & (t <= sent)].mean()) for n, t in turns.items()}, tested


def _active_weeks(task: SlotTask, sample: Sample) -> Array:
    blocks = task.history(sample).blocks()
    return np.concatenate([(block.counts > 0).sum(axis=1) for block in blocks])
