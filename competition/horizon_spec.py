"""The keys of the kinds that ask about the days after the cutoff: binary, regression and titles."""

from collections.abc import Callable
from datetime import datetime, time
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator

from primetime.competition.spans import Span
from primetime.competition.spec import Patterns, Spec, cutoff_is_a_date

# The targets that have a name in place of an SQL aggregate.
NAMED_TARGETS = ("churn", "active_days", "titles")

Days = Annotated[int, BeforeValidator(lambda written: Span.parse(written).most_days)]


class RowColumns(BaseModel):
    """The columns of the labels and the test file that say what a row is."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    id: str | None = None
    answer: str | None = None
    cutoff: str | None = None
    item: str | None = None


class HorizonSpec(Spec):
    """The keys for one answer a user. docs/targets.md explains each.

    `horizon` is in days, and for months the most that they can have. `horizon_end` is exact.
    """

    shown_defaults = {"timezone": "UTC"}

    target: str | None = None
    horizon: Days = 28
    positive: Annotated[str, BeforeValidator(str)] | None = None
    test: Patterns = ()
    rows: RowColumns = RowColumns()
    _written: Span | None = None

    @model_validator(mode="wrap")
    @classmethod
    def _keeps_the_horizons_unit(cls, keys: Any, validate: Callable[[Any], Self]) -> Self:
        spec = validate(keys)
        if isinstance(keys, dict) and "horizon" in keys:
            spec._written = Span.parse(keys["horizon"])
        return spec

    @property
    def ahead(self) -> Span:
        """Return the horizon as it was written, in days, weeks or months."""
        return self._written or Span(self.horizon // 7, "week")

    def horizon_end(self, cutoff: datetime) -> datetime:
        """Return when the horizon from this cutoff ends, on the same clock. The end is excluded."""
        return self.ahead.after(cutoff)

    @model_validator(mode="after")
    def _rows_have_labels(self) -> Self:
        if self.lists_rows and not (self.labels and self.events):
            raise ValueError('test and [rows] need a log in events, and labels = "train.csv"')
        if self.lists_rows and self.active_within:
            raise ValueError(
                "With test or [rows], the rows are those that the files list. Remove active_within"
            )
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
