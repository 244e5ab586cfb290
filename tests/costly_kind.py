"""The kind `titles`, for which a few hundred users are already a costly test set."""

from primetime.kinds.titles import RankedCandidates, Titles


class FewScored(RankedCandidates):
    most_scored = 40


class Costly(Titles):
    task_class = FewScored
