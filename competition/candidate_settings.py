"""How the candidates of a `titles` competition are chosen. Each run records its own settings."""

from dataclasses import dataclass

_FEWEST = 100
_QUOTAS = {"own": 80, "popular": 30, "coviewed": 20, "near": 5, "rising": 5, "new": 10}


@dataclass(frozen=True)
class CandidateSettings:
    """The settings that decide each user's candidates.

    Stored runs make their candidates again from these. So a change in how candidates are chosen
    gets a field here, whose default is the way things were.

    Attributes
    ----------
    count : int
        The number of candidates for each user.
    quotas : dict of str to int
        The sources to use, each with how many titles it gives in a round of the merge.
    skips_outages : bool
        Whether the days of an outage are left out when counting how long ago something was.
    exclude_seen : bool
        Whether a title that the user has watched is no candidate.
    more_features : bool
        Whether candidates also have the features that came after version 0.2.
    first : int or None
        How many places at the front of each list are kept, if not all.
    """

    count: int
    quotas: dict[str, int]
    skips_outages: bool = False
    exclude_seen: bool = False
    more_features: bool = False
    first: int | None = None


def default_settings(listed: int, exclude_seen: bool = False) -> CandidateSettings:
    """Return the settings of a new run whose lists have this many titles."""
    count = max(_FEWEST, 2 * listed)
    return CandidateSettings(
        count, _QUOTAS, skips_outages=True, exclude_seen=exclude_seen, more_features=True
    )
