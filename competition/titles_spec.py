"""The keys of the kind that recommends titles."""

import re
from typing import Self

from pydantic import model_validator

from primetime.competition.candidate_settings import CandidateSettings, default_settings
from primetime.competition.horizon_spec import Days, HorizonSpec
from primetime.competition.spec import Patterns

MOST_LISTED = 500


class TitlesSpec(HorizonSpec):
    """The keys for a ranked list of titles."""

    horizon: Days = 7
    exclude_seen: bool | None = None
    available: Patterns = ()
    _candidates: CandidateSettings | None = None
    _people_repeat: bool = True

    @model_validator(mode="after")
    def _has_no_other_target(self) -> Self:
        if self.lists_rows:
            raise ValueError('test and [rows] are not for titles. For pairs, set kind = "binary"')
        if self.target not in (None, "titles"):
            raise ValueError("The target of titles is the horizon's titles. Remove target")
        vars(self)["target"] = "titles"
        return self

    @property
    def inputs(self) -> list[str]:
        return [*super().inputs, *self.available]

    @property
    def excludes_seen(self) -> bool:
        """Return `exclude_seen`, or without that key whether people hardly ever repeat a title."""
        return not self._people_repeat if self.exclude_seen is None else self.exclude_seen

    def for_log(self, people_repeat: bool) -> Self:
        """Return the same keys, with the default of `exclude_seen` that such a log calls for."""
        spec = self.model_copy()
        spec._people_repeat = people_repeat
        return spec

    @property
    def listed(self) -> int:
        """Return how many titles each user's list has: the K of the metric."""
        found = re.search(r"@\s*(\d+)\s*$", self.metric or "")
        return min(int(found[1]), MOST_LISTED) if found else 12

    @property
    def outputs(self) -> int:
        return self.candidates.first or self.candidates.count

    @property
    def candidates(self) -> CandidateSettings:
        """Return how candidates are chosen: by default, or as a stored run chose them."""
        return self._candidates or default_settings(self.listed, self.excludes_seen)

    def with_candidates(self, settings: CandidateSettings) -> Self:
        """Return the same keys, with candidates that are chosen by these settings."""
        spec = self.model_copy()
        spec._candidates = settings
        return spec
