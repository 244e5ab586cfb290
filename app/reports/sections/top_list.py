"""The report's opening where each row has one answer: the top of the list, and why."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from primetime.competition.folds import TEST
from primetime.competition.log.side_tables import title_names
from primetime.competition.scoring.tallies import top_weights
from primetime.competition.tasks.one_answer import OneAnswerTask
from primetime.features.base import Array
from primetime.models.training.effects import Asked
from primetime.models.training.finding import held_out, named_run
from primetime.models.training.runs import Run
from primetime.models.training.saved import library_of
from primetime.models.training.shap import has_trees, member_weights
from primetime.reports.explain.details import answer_details, class_details, decided
from primetime.reports.html.numbers import number
from primetime.reports.html.parts import Details, Lookup, Section
from primetime.reports.naive import naive_run
from primetime.reports.opening import VALIDATIONS, whole_list
from primetime.reports.sections.absent import absent, no_match
from primetime.runtime.errors import PrimetimeError

# So many rows are judged in validation, have reasons, and are on the page.
_JUDGED, _EXPLAINED, _LISTED = 100, 300, 40_000


def outcomes(task: Any) -> tuple[str, str, str]:
    """Return what those with the answer yes will do, what they did, and what the others did."""
    if (target := task.spec.target) == "churn":
        return "leave", "left", "stayed"
    if target:
        return f"meet {target}", f"met {target}", "did not"
    no, yes = (f'{task.answer_column} "{word}"' for word in task.answer.words)
    return f"have {yes}", f"had {yes}", f"had {no}"


def likeliest(task: OneAnswerTask, run: Run) -> Section:
    """Return the list of those who are likeliest to have the answer yes."""
    truth, (will, yes, _) = task.labels[:, 0], outcomes(task)
    size, own, naive = _at_the_top(task, run, lambda held: (held[:, 0], truth))
    headline = (
        f"Of the top {size} in {VALIDATIONS[task.validations[0]]}, {size * own:.0f} {yes}, against "
        f"{size * truth.mean():.0f} of any {size} {task.unit}s"
        + ("." if naive is None else f" and {size * naive:.0f} of the naive rule's top {size}.")
    )
    title = f"The {task.unit}s likeliest to {will}"
    return _section(task, run, answer_details, title, ("Chance", "{prediction:.1%}"), headline)


def highest(task: OneAnswerTask, run: Run) -> Section:
    """Return the list of those with the highest forecasts."""
    truth, name = task.values(task.train)[:, 0], task.answer_column
    size, own, naive = _at_the_top(task, run, lambda held: (held[:, 0], truth))
    # Three digits of a typical answer, whatever its unit.
    form = f",.{int(np.clip(2 - np.floor(np.log10(np.abs(truth).mean() or 1)), 0, 8))}f"
    headline = (
        f"The top {size} in {VALIDATIONS[task.validations[0]]} had an average {name} of "
        f"{number(own, form)}, against {number(truth.mean(), form)} for all {task.unit}s"
        + ("." if naive is None else f" and {number(naive, form)} for the naive rule's top {size}.")
    )
    title = f"The {task.unit}s with the highest {name}"
    column = "Forecast", f"{{prediction:{form}}}"
    return _section(task, run, answer_details, title, column, headline)


def surest(task: Any, run: Run) -> Section:
    """Return each row's class, the surest first."""
    rows = np.arange(len(task.labels))
    # A sample with a column for each class has no word for them all.
    noun = "class" if task.answer_column in task.answer.names else task.answer_column

    def judged(held: Array) -> tuple[Array, Array]:
        chosen = decided(task, held, held).argmax(axis=1)
        return held[rows, chosen], task.labels[rows, chosen]

    size, own, naive = _at_the_top(task, run, judged)
    headline = (
        f"Of the {size} surest in {VALIDATIONS[task.validations[0]]}, {size * own:.0f} had the "
        f"{noun} that was predicted, as did {judged(held_out(task, run))[1].mean():.0%} "
        f"of all {task.unit}s"
        + ("." if naive is None else f" and {size * naive:.0f} of the naive rule's surest {size}.")
    )
    title = f"Each {task.unit}'s {noun}, the surest first"
    column = "Prediction", "{prediction}\n{chance:.1%} sure"
    return _section(task, run, class_details, title, column, headline)


def _at_the_top(
    task: OneAnswerTask, run: Run, judged: Callable[[Array], tuple[Array, Array]]
) -> tuple[int, float, float | None]:
    """Return how many validation rows are the top, and their mean outcome, also by the naive rule.

    `judged` turns a run's predictions into the figures to rank by, and the outcomes.
    """
    size = min(_JUDGED, max(len(task.labels) // 4, 1))

    def mean(run: Run) -> float:
        figures, outcome = judged(held_out(task, run))
        return float(top_weights(figures, size) @ outcome) / size

    naive = naive_run(task)
    return size, mean(run), mean(naive) if naive and naive.name != run.name else None


def _section(
    task: OneAnswerTask,
    run: Run,
    details: Callable[..., pl.DataFrame],
    title: str,
    column: tuple[str, str],
    headline: str,
) -> Section:
    """Return the look-up of the rows, in the order and with the figures that `details` gives.

    `column` is the heading and the template of the prediction.
    """
    asked, predicted, unit = Asked.test_set(task), run.predictions(TEST), task.unit
    rows, names = _test_rows(task)

    def listed(run: Run, asked: Asked, **most: int) -> pl.DataFrame:
        table = details(task, run, asked, predicted, **most)
        return table.rename({table.columns[0]: "key"}).join(rows, "key", maintain_order="left")

    entries = listed(run, asked, most=0).head(_LISTED // (1 + len(names)))
    top = entries.head(_EXPLAINED)
    reasons = top.select("rank", reason=pl.lit(None, pl.String))
    try:
        quick, whose = _quick_part(task, run)
        found = listed(quick, replace(asked, rows=top["row"].sort().to_list()))
        found = found.select("id", reason=pl.concat_list("^reason_.*$")).explode("reason")
        reasons = top.join(found, "id", maintain_order="left_right").select(reasons.columns)
        note = f"The top {len(top)} have reasons here{whose}."
    except PrimetimeError as error:
        note = f"This page has no reasons. {error}"
    main = reasons.unique("rank", keep="first")
    about = [f"{name} {{{name}}}" for name in names]
    command = f"`primetime explain DIR ID` gives any {unit}'s."
    lookup = Lookup(
        f"Look up a {unit}",
        unit,
        entries.join(main, "rank", "left", maintain_order="left"),
        {
            unit.title(): "\n".join(["{id}", *about, "last seen {last_seen}"]),
            column[0]: column[1] + "\nrank {rank:,.0f}",
            "Main reason": "{reason}",
        },
        ids=["id", *names],
        details=[
            Details(
                f"Why, against other {unit}s",
                reasons.drop_nulls(),
                {"Reason": "{reason}"},
                f"{note} {command}",
            )
        ],
        no_match=no_match(task),
        absent=absent(task, entries["row"].to_numpy(), "at the top"),
        caption=f"{note} {command} Reasons say what a model goes by, not what causes it.",
    )
    text = task.describe_labels() if task.spec.target else []
    return Section(title, text, [lookup], [f"{headline} {whole_list(run)}"])


def _test_rows(task: OneAnswerTask) -> tuple[pl.DataFrame, list[str]]:
    """Return each test row's typed `key`, `id` and number, and the names of its further ids."""
    data, ids = Asked.test_set(task).history(task)
    users = data.user_ids.cast(pl.String)
    further = {} if data.is_of_users or users.equals(ids) else {"user": users}
    if data.is_of_pairs:
        further["title"] = title_names(data.side_tables, data.items)
    own = {"key": task.keys(ids).to_series(), "id": ids, "row": task.test.rows}
    return pl.DataFrame(own | further), list(further)


def _quick_part(task: OneAnswerTask, run: Run) -> tuple[Run, str]:
    """Return the run with only one member to give reasons, and words for that.

    Each member takes a process, and a network's takes seconds to start. Trees come first, since
    the report has started theirs already.
    """
    weights = member_weights(task, run)
    members = [named_run(task, name) for name in sorted(weights)]
    quick = [
        member
        for member in members
        if member.origin.kind == "model" and "tensorflow" not in library_of(task, member)
    ]
    if not quick:
        raise PrimetimeError(f"{run.name} has no saved model that is quick to ask.")
    name = max(quick, key=lambda member: (has_trees(task, member), abs(weights[member.name]))).name
    if name == run.name:
        return run, ""
    origin = replace(run.origin, members=[name], details={"weights": weights})
    share = abs(weights[name]) / sum(map(abs, weights.values()))
    return replace(run, origin=origin), f", from {name}, which is {share:.0%} of {run.name}"
