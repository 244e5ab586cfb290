"""What a check returns, and the users that it draws."""

from dataclasses import dataclass, field, replace

import numpy as np

from primetime.competition.folds import Sample


@dataclass(frozen=True)
class Finding:
    """A fault that a check found.

    Attributes
    ----------
    what : str
        What is wrong.
    fix : str
        What to do about it.

    Examples
    --------
    >>> Finding("Some rows repeat.", "Remove them.").fix
    'Remove them.'
    """

    what: str
    fix: str


@dataclass(frozen=True)
class Check:
    """The result of one of the checks that `check` makes.

    Attributes
    ----------
    name : str
        What was checked, such as "Files".
    summary : str
        What was measured, or why nothing could be.
    findings : list of Finding
        The faults that were found.
    ran : bool
        Whether the check could be made.

    Examples
    --------
    >>> Check("Files", "all rows can be read.").findings
    []
    """

    name: str
    summary: str
    findings: list[Finding] = field(default_factory=list)
    ran: bool = True

    def lines(self) -> list[str]:
        mark = "FOUND" if self.findings else "ok" if self.ran else "skipped"
        found = (line for f in self.findings for line in (f"- {f.what}", f"  To do: {f.fix}"))
        return [f"{mark:8}{self.name}: {self.summary}", *(" " * 8 + line for line in found)]


def some(sample: Sample, most: int) -> Sample:
    """Return at most `most` rows of the sample, the same ones every time."""
    return replace(sample, rows=np.sort(np.random.default_rng(0).permutation(sample.rows)[:most]))
