"""A target's value for each user, from the events of a horizon."""

import re
from datetime import datetime, time
from itertools import accumulate

import numpy as np
import polars as pl

from primetime.competition.calendar import Calendar, slot_of
from primetime.competition.column_names import column_key
from primetime.competition.history import History, changes
from primetime.competition.horizon_spec import HorizonSpec
from primetime.competition.metrics import Array
from primetime.competition.spec import SPEC_FILE
from primetime.runtime.errors import PrimetimeError, unknown

_ROW = "primetime row"
_QUOTED = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`""")
_EXAMPLES = '"churn", "active_days", "count(*) >= 3" or "sum(played_duration)"'


def last_horizon(data: History, spec: HorizonSpec) -> tuple[History, Array]:
    """Return the weeks of the latest horizon that this history covers, and a mask of its events."""
    data = data.latest(spec.span)
    end = (data.weeks - spec.span) * data.slots + spec.horizon * data.calendar.slots_a_day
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
    aggregate = pl.sql_expr(_with_plain_sums(target)).alias("value")
    columns = [pl.Series(_ROW, data.column("row"))]
    for name in dict.fromkeys(aggregate.meta.root_names()):
        same = (own for own in (name, *data.log_columns) if own in data.log_columns)
        if not (own := next((n for n in same if column_key(n) == column_key(name)), None)):
            raise _refusal(target, str(unknown("column", name, data.log_columns[:-1])))
        columns.append(data.log(own).to_series().alias(name))
    events = pl.DataFrame(columns).filter(inside)
    found = events.group_by(_ROW).agg(aggregate)
    if not (found["value"].dtype.is_numeric() or found["value"].dtype == pl.Boolean):
        raise _refusal(target, "That is not one number for each user.")
    # What has no value, such as the mean of no events, counts as 0.
    without_events = events.clear().select(aggregate).cast(pl.Float64).to_series().sum()
    values = np.full(len(data.users), float(without_events))
    values[found[_ROW].to_numpy()] = found["value"].cast(pl.Float64).to_numpy()
    return np.asarray(np.nan_to_num(values, posinf=0, neginf=0))


def _with_plain_sums(sql: str) -> str:
    """Make each sum a float, which is 0 for no events.

    In SQL that sum is null, so `sum(x) < 10` would be false. A sum of conditions is unsigned in
    Polars, so the difference of two would wrap around.
    """
    bare = _QUOTED.sub(lambda quoted: "'" * len(quoted[0]), sql)
    found = re.search(r"(?i)\bsum\s*\(", bare)
    if not found or not (end := _closed(bare, found.end())):
        return sql
    if filtered := re.compile(r"(?i)\s*filter\s*\(").match(bare, end):
        end = _closed(bare, filtered.end()) or end
    before, call, rest = sql[: found.start()], sql[found.start() : end], sql[end:]
    return f"{before}coalesce(cast({call} as double), 0){_with_plain_sums(rest)}"


def _closed(sql: str, start: int) -> int | None:
    """Return the place after the parenthesis that closes the one just before `start`."""
    depths = accumulate((sign == "(") - (sign == ")") for sign in sql[start:])
    return next((end for end, depth in enumerate(depths, start + 1) if depth < 0), None)


def _refusal(target: str | None, cause: str) -> PrimetimeError:
    return PrimetimeError(
        f'{SPEC_FILE}: target is "{target}". {cause} A target looks like {_EXAMPLES}.'
    )
