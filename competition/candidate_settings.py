"""How the candidates of a `titles` competition are chosen. Each run records its own settings."""

from dataclasses import dataclass

_FEWEST = 100
_QUOTAS = {"own": 80, "popular": 30, "coviewed": 20, "near": 5, "rising": 5}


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
    """

    count: int
    quotas: dict[str, int]
    skips_outages: bool = False


def default_settings(listed: int) -> CandidateSettings:
    """Return the settings of a new run whose lists have this many titles."""
    return CandidateSettings(max(_FEWEST, 2 * listed), _QUOTAS, skips_outages=True)
