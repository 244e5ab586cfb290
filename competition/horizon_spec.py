"""The keys of the kinds that ask about the days after the cutoff: binary, regression and titles."""

import re
from datetime import time
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, model_validator

from primetime.competition.candidate_settings import CandidateSettings, default_settings
from primetime.competition.spec import Spec, cutoff_is_a_date, parse_duration

# The targets that have a name in place of an SQL aggregate.
NAMED_TARGETS = ("churn", "active_days", "titles")
MOST_LISTED = 500


def _days(value: Any) -> int:
    try:
        days = parse_duration(value) / 86400 if isinstance(value, str) else 0
    except ValueError:
        days = 0
    if days < 1 or days % 1:
        raise ValueError('Expected whole days or weeks with their unit, such as "10d" or "4w"')
    return int(days)


Days = Annotated[int, BeforeValidator(_days)]


class HorizonSpec(Spec):
    """The keys for one answer a user. `horizon` is in days. docs/targets.md explains each."""

    shown_defaults = {"timezone": "UTC"}

    target: str | None = None
    horizon: Days = 28
    positive: Annotated[str, BeforeValidator(str)] | None = None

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


class TitlesSpec(HorizonSpec):
    """The keys for a ranked list of titles."""

    horizon: Days = 7
    _candidates: CandidateSettings | None = None

    @model_validator(mode="after")
    def _has_no_other_target(self) -> Self:
        if self.target not in (None, "titles"):
            raise ValueError("The target of titles is the horizon's titles. Remove target")
        vars(self)["target"] = "titles"
        return self

    @property
    def listed(self) -> int:
        """Return how many titles each user's list has: the K of the metric."""
        found = re.search(r"@\s*(\d+)\s*$", self.metric or "")
        return min(int(found[1]), MOST_LISTED) if found else 12

    @property
    def outputs(self) -> int:
        return self.candidates.count

    @property
    def candidates(self) -> CandidateSettings:
        """Return how candidates are chosen: by default, or as a stored run chose them."""
        return self._candidates or default_settings(self.listed)

    def with_candidates(self, settings: CandidateSettings) -> Self:
        """Return the same keys, with candidates that are chosen by these settings."""
        spec = self.model_copy()
        spec._candidates = settings
        return spec
