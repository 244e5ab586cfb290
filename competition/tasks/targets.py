"""A target's value for each user, from the events of a horizon."""

import re
from datetime import datetime, time

import numpy as np
import polars as pl

from primetime.competition.calendar import Calendar, slot_of
from primetime.competition.column_names import column_key
from primetime.competition.horizon_spec import HorizonSpec
from primetime.competition.log.history import History, changes
from primetime.competition.reading import cells
from primetime.competition.scoring.metrics import Array
from primetime.competition.spec import SPEC_FILE
from primetime.runtime.errors import PrimetimeError, unknown

_ROW = "primetime row"
# A piece of SQL, as the spaces and comments before it and its own text.
_TOKEN = re.compile(
    r"""((?:\s|/\*.*?\*/|--.*)*)('[^']*'|"[^"]*"|`[^`]*`|::|//|[\d.]+[eE][-+]\d+|[\w.]+|\S|$)"""
)
_CAN_BE_NAN = ("corr", "sqrt", "ln", "log", "log2", "log10", "log1p", "pow", "power", "mod")
_EXAMPLES = '"churn", "active_days", "count(*) >= 3" or "sum(played_duration)"'


def last_horizon(data: History, spec: HorizonSpec) -> tuple[History, Array]:
    """Return the weeks of the latest horizon that this history covers, and a mask of its events."""
    data, start = data.latest(spec.span), data.calendar.week_start(data.week - spec.span)
    days = (spec.horizon_end(start) - start).days
    end = (data.weeks - spec.span) * data.slots + days * data.calendar.slots_a_day
    return data, data.column("slot") < end


def target_values(data: History, spec: HorizonSpec) -> Array:
    """Return the (users,) values of the target in the latest horizon that this history covers."""
    data, inside = last_horizon(data, spec)
    row, users = data.column("row")[inside], len(data.users)
    if spec.target == "churn":
        return np.asarray(np.bincount(row, minlength=users) == 0, float)
    if spec.target == "active_days":
        dates = Calendar(datetime.combine(data.cutoff, time(0)), spec.timezone, (time(0),))
        day = slot_of(data.column("time")[inside], dates.edges(-spec.span, 1))
        return np.bincount(row[changes(row) | changes(day)], minlength=users).astype(float)
    try:
        return _aggregated(data, inside, spec.target or "")
    except pl.exceptions.PolarsError as error:
        cause = str(error).splitlines()[0].rstrip(".")
        raise _refusal(spec.target, f"That cannot be computed: {cause}.") from None


def _aggregated(data: History, inside: Array, target: str) -> Array:
    aggregate = pl.sql_expr(_guarded(_TOKEN.findall(target))).alias("value")
    columns, texts = [pl.Series(_ROW, data.column("row"))], []
    for name in dict.fromkeys(aggregate.meta.root_names()):
        same = (own for own in (name, *data.log_columns) if own in data.log_columns)
        if not (own := next((n for n in same if column_key(n) == column_key(name)), None)):
            raise _refusal(target, str(unknown("column", name, data.log_columns[:-1])))
        columns.append((column := data.log(own).to_series()).alias(name))
        if column.dtype == pl.String and own in data.further_columns:
            texts.append(column)
    events = pl.DataFrame(columns).filter(inside)
    try:
        found = events.group_by(_ROW).agg(aggregate)
    except pl.exceptions.PolarsError:
        _check_numbers(data, texts, target)
        raise
    if not (found["value"].dtype.is_numeric() or found["value"].dtype == pl.Boolean):
        _check_numbers(data, texts, target)
        raise _refusal(target, "That is not one number for each user.")
    # What has no value, such as the mean of no events, counts as 0.
    without_events = events.clear().select(aggregate).cast(pl.Float64).to_series().sum()
    values = np.full(len(data.users), float(without_events))
    values[found[_ROW].to_numpy()] = found["value"].cast(pl.Float64).to_numpy()
    return np.asarray(np.nan_to_num(values, posinf=0, neginf=0))


def _check_numbers(data: History, texts: list[pl.Series], target: str) -> None:
    """Stop if one of these columns is mostly numbers, and name the cell that makes it text."""

    def is_number(values: pl.Series) -> pl.Series:
        bare = values.str.replace(r"^(-?)[A-Z]*\p{Sc} ?|() ?[\p{Sc}%]$", "$1")
        return cells.numbers(bare, ",").is_not_null() & ~bare.str.contains(r"^0\d+$")

    for column in texts:
        if is_number(column).sum() > (~cells.is_missing(column)).sum() / 2:
            # The labels are the whole log's, so they have the cell even if these users do not.
            labels = data.labels(f"+{column.name}")
            for cell in labels.filter(~is_number(labels) & ~cells.is_missing(labels)):
                raise PrimetimeError(
                    f'{", ".join(data.spec.events)}: a cell of {column.name} is "{cell[:60]}". '
                    f'Expected a number, since target is "{target}". Correct or empty that cell.'
                )


def _guarded(tokens: list[tuple[str, str]]) -> str:
    """Return SQL in which a sum of no events is 0, and what has no value is null.

    In SQL that sum is null, so `sum(x) < 10` would be false. A sum of conditions is unsigned in
    Polars, so the difference of two would wrap around. And Polars ranks the NaN of 0 / 0 above
    all numbers, so `sum(x) / count(*) > 25` would be true of a user without events.
    """
    words, sql, at = [word.lower() for _, word in tokens], "", 0
    while at < len(tokens):
        own, word = "".join(tokens[at]), words[at]
        is_call = word in ("sum", *_CAN_BE_NAN) and words[at + 1 : at + 2] == ["("]
        end = _end_of_operand(words, at + 1) if is_call or word in ("/", "//", "%") else at + 1
        operand = _guarded(tokens[at + 1 : end])
        if not operand:
            sql += own
        elif not is_call:
            sql += f"{own} nullif({operand}, 0)"
        elif word == "sum":
            sql += f" coalesce(cast({own}{operand} as double), 0)"
        else:
            sql += f" nullif({own}{operand}, cast('NaN' as double))"
        at = end
    return sql


def _end_of_operand(words: list[str], start: int) -> int:
    """Return the place after the number, column, call or CASE at `start`. If cut off, `start`."""
    closers: list[str] = []
    for at, word in enumerate(words[start:], start):
        if word in ("(", "case"):
            closers.append(")" if word == "(" else "end")
        elif closers[-1:] == [word]:
            closers.pop()
        goes_on = words[at + 1 : at + 2] in (["("], ["filter"], ["::"])
        if not closers and not goes_on and word not in ("-", "+", "::"):
            return at + 1
    return start


def _refusal(target: str | None, cause: str) -> PrimetimeError:
    return PrimetimeError(
        f'{SPEC_FILE}: target is "{target}". {cause} A target looks like {_EXAMPLES}.'
    )
