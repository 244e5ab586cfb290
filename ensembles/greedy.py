"""Greedy selection with replacement: add whichever run helps most, again and again."""

import numpy as np

from primetime.ensembles.base import Ensembler, Members
from primetime.features.base import Array

PICKS = 12


class Greedy(Ensembler):
    """An ensembler that keeps adding whichever run improves the average most."""

    def fit(self, members: Members, truth: Array) -> None:
        runs, loss = members.predictions, self.setting.metric.loss
        picked: list[int] = []
        total, losses = np.zeros_like(runs[0]), []
        for size in range(1, PICKS + 1):
            tried = [round(loss(truth, (total + run) / size), 8) for run in runs]
            # In a tie, prefer a run that is already chosen, which keeps the blend small.
            best = min(range(len(runs)), key=lambda run: (tried[run], run not in picked))
            picked.append(best)
            losses.append(tried[best])
            total += runs[best]
        size = int(np.argmin(losses)) + 1
        self.weights = np.bincount(picked[:size], minlength=len(runs)) / size
