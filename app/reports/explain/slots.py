"""One user's history beside their predictions, and the features that moved those."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from primetime.competition.folds import OOF, TEST, Sample
from primetime.competition.tasks.slots import SlotTask
from primetime.features.base import Array
from primetime.features.glossary import family, meaning
from primetime.models.training.runs import Run
from primetime.models.training.shap import Attribution, attribute
from primetime.runtime.progress import count

_WEEKS, _FOR_THE_WEEK, _FOR_A_SLOT = 16, 6, 4


@dataclass(frozen=True)
class Explanation:
    """One user's predictions and the reasons for them. `print` shows them as text.

    Attributes
    ----------
    heading : str
        The first line, which names the user and the run.
    slots : polars.DataFrame
        The prediction for each slot.
    effects : polars.DataFrame
        The SHAP value of each feature in each slot, in log odds.
    reasons : list of str
        The main reasons, in words.

    Examples
    --------
    >>> from primetime import api
    >>> folder = api.simulate("demo", users=60)
    >>> run = api.oof(folder, "decay")
    >>> user = run.predictions("test").ids[0]
    >>> len(api.explain(folder, user, run="decay").slots)
    28
    """

    heading: str
    slots: pl.DataFrame
    effects: pl.DataFrame
    reasons: list[str]

    def __str__(self) -> str:
        weeks = len(self.slots["history"][0])
        labelled = "active" in self.slots.columns
        title = f"last {count(weeks, 'week')}".ljust(weeks)
        last = "chance  active" if labelled else "chance"
        lines = [self.heading, "", f"slot  starts     {title}  {last}"]
        for row in self.slots.iter_rows(named=True):
            outcome = f"  {'yes' if row['active'] else '':6}" if labelled else ""
            bar = "=" * round(row["prediction"] * 25)
            lines.append(
                f"{row['slot']:4}  {row['start']:%a %H:%M}  {row['history']:{len(title)}}  "
                f"{row['prediction']:6.1%}{outcome}  {bar}".rstrip()
            )
        outages = self.slots["history"].str.contains("?", literal=True).any()
        unlogged = ", and ? was not logged" if outages else ""
        key = f"In the history, # is a week with an event{unlogged}."
        return "\n".join([*lines, key, "", *self.reasons])


def explain_user(task: SlotTask, run: Run, user: int) -> Explanation:
    """Explain one user's predictions. A train user gets those of the fold that held them out."""
    users, tested = np.array([user], np.int32), user in task.test.rows
    sample, ids = Sample(0 if tested else task.train.period, users), task.ids(users)
    predicted = run.predictions(TEST if tested else OOF).at(ids)[0]
    data = task.history(sample)
    counts = data.counts[0] * ~data.missing
    marks = np.where(data.missing, "?", np.where(counts > 0, "#", "."))
    starts = [task.calendar.slot_start(slot, sample.period) for slot in range(len(predicted))]
    columns = {
        "slot": range(len(predicted)),
        "start": starts,
        "history": ["".join(weeks) for weeks in marks[-_WEEKS:].T],
        "prediction": predicted,
        **({} if tested else {"active": task.targets(sample)[0] > 0}),
    }
    events, weeks = int(counts.sum()), counts.any(axis=1).sum()
    heading = (
        f"User {ids[0]} has {count(events, 'event')} in {weeks} "
        f"of {count(task.weeks, 'week')}. {run.name} predicts the week from "
        f"{starts[0]:%Y-%m-%d %H:%M} {task.spec.timezone}{'' if tested else ', out of fold'}:"
    )
    fold = None if tested else [task.split_for(OOF, user).name]
    if not (found := attribute(task, run, sample, fold)):
        advice = (
            f"No run has trees to give SHAP values. `primetime oof {task.folder} xgb` makes one."
        )
        return Explanation(heading, pl.DataFrame(columns), pl.DataFrame(), [advice])

    effects, values = found.effects[:, 0], found.values[:, 0]
    reasons = [
        "What moves the whole week, in log odds (+0.7 doubles the odds):",
        *_reason_lines(found, effects.mean(axis=1), _shared(values), _FOR_THE_WEEK),
    ]
    for slot, words in ((predicted.argmax(), "likeliest"), (predicted.argmin(), "least likely")):
        reasons += [
            f"What sets the {words} slot, {starts[slot]:%a %H:%M}, apart from their others:",
            *_reason_lines(
                found, effects[:, slot] - effects.mean(axis=1), values[:, slot], _FOR_A_SLOT
            ),
        ]
    table = {
        "slot": np.tile(np.arange(len(predicted)), len(found.names)),
        "feature": np.repeat(found.names, len(predicted)),
        "meaning": np.repeat(list(map(meaning, found.names)), len(predicted)),
        "value": values.ravel(),
        "effect": effects.ravel(),
    }
    reasons += ["", found.coverage(run)]
    return Explanation(heading, pl.DataFrame(columns), pl.DataFrame(table), reasons)


def _shared(values: Array) -> Array:
    """Return a feature's value if it is the same in every slot."""
    return np.where((values == values[:, :1]).all(axis=1), values[:, 0], np.nan)


def _reason_lines(found: Attribution, effects: Array, values: Array, most: int) -> list[str]:
    """Return a line for each of the `most` largest effects, with the feature's value."""
    by_meaning: dict[str, list[int]] = {}
    for at, name in enumerate(found.names):
        by_meaning.setdefault(family(name), []).append(at)
    lines = []
    for words, places in sorted(by_meaning.items(), key=lambda i: -abs(effects[i[1]].sum()))[:most]:
        largest = places[np.abs(effects[places]).argmax()]
        shown = _shown(values[largest], found.categories.get(found.names[largest]))
        if effects[places].any():
            lines.append(f"  {effects[places].sum():+.2f}  {words}{shown}")
    return lines or ["  nothing"]


def _shown(value: float, categories: list[str] | None) -> str:
    if np.isnan(value):
        return ""
    if categories:
        return f": {categories[int(value)]}"
    return f": {value:,.0f}" if abs(value) >= 100 else f": {value:.3g}"
