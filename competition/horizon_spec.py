"""The keys of the kinds that ask about the days after the cutoff: binary, regression and titles."""

import re
from contextlib import suppress
from datetime import date, time
from typing import Annotated, Any, Self

import polars as pl
from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator

from primetime.competition.spec import Patterns, Spec, cutoff_is_a_date, parse_duration

# The targets that have a name in place of an SQL aggregate.
NAMED_TARGETS = ("churn", "active_days", "titles")


def _days(value: Any) -> int:
    try:
        days = parse_duration(value) / 86400 if isinstance(value, str) else 0
    except ValueError:
        days = 0
    if days < 1 or days % 1:
        raise ValueError('Expected whole days, weeks or months, such as "10d", "4w" or "3mo"')
    return int(days)


Days = Annotated[int, BeforeValidator(_days)]


class RowColumns(BaseModel):
    """The columns of the labels and the test file that say what a row is."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    id: str | None = None
    answer: str | None = None
    cutoff: str | None = None
    item: str | None = None


class HorizonSpec(Spec):
    """The keys for one answer a user. `horizon` is in days. docs/targets.md explains each."""

    shown_defaults = {"timezone": "UTC"}

    target: str | None = None
    horizon: Days = 28
    positive: Annotated[str, BeforeValidator(str)] | None = None
    test: Patterns = ()
    rows: RowColumns = RowColumns()

    @model_validator(mode="before")
    @classmethod
    def _months_in_days(cls, keys: Any) -> Any:
        """Turn calendar months into the days that they have from the cutoff on."""
        horizon = keys.get("horizon") if isinstance(keys, dict) else None
        if not (
            found := re.fullmatch(r"\s*([1-9]\d{0,2})\s*(mo|months?)\s*", str(horizon).lower())
        ):
            return keys
        days = round(30.44 * int(found[1]))
        with suppress(ValueError):
            start = pl.Series([date.fromisoformat(str(keys.get("cutoff")).strip()[:10])])
            days = (start.dt.offset_by(f"{found[1]}mo") - start).item().days
        return keys | {"horizon": f"{days}d"}

    @model_validator(mode="after")
    def _rows_have_labels(self) -> Self:
        if self.lists_rows and not (self.labels and self.events):
            raise ValueError('test and [rows] need a log in events, and labels = "train.csv"')
        if self.lists_rows and self.target:
            raise ValueError(
                "With test or [rows], the answers are the labels file's. Remove target"
            )
        return self

    @property
    def lists_rows(self) -> bool:
        """Return whether the rows are those of the labels and the test file, rather than users."""
        return bool(self.test or self.rows != RowColumns())

    @model_validator(mode="before")
    @classmethod
    def _date_means_midnight(cls, keys: Any) -> Any:
        begins_a_day = cutoff_is_a_date(keys) and "events" in keys
        return {"slot_starts": [time(0)], **keys} if begins_a_day else keys

    @model_validator(mode="after")
    def _days_begin_at_the_cutoff(self) -> Self:
        # Light data keeps KKTV's slots, since its columns are those.
        if self.events and "slot_starts" not in self.model_fields_set:
            vars(self)["slot_starts"] = (
                self.local_cutoff.time() if self.local_cutoff else time(0),
            )
        target = (self.target or "").strip()
        vars(self)["target"] = target.lower() if target.lower() in NAMED_TARGETS else target or None
        return self

    @property
    def outputs(self) -> int:
        return 1

    @property
    def span(self) -> int:
        """Return the horizon in weeks, rounded up."""
        return -(-self.horizon // 7)
