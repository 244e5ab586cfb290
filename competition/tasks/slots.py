"""The slots task: in which of next week's slots will each user watch?"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from primetime.competition.calendar import Calendar
from primetime.competition.folds import Sample
from primetime.competition.log.agreement import check_labels
from primetime.competition.log.event_counts import EventCounts
from primetime.competition.log.history import History
from primetime.competition.log.outages import find_outages
from primetime.competition.log.sources import Sources
from primetime.competition.spec import SPEC_FILE
from primetime.competition.tasks.log_task import LogTask
from primetime.runtime.errors import PrimetimeError


class SlotTask(LogTask):
    """The task of predicting in which of next week's slots each user will watch."""

    @staticmethod
    def check_labels(sources: Sources, calendar: Calendar, counted: EventCounts) -> str | None:
        note = check_labels(sources, calendar)
        if sources.spec.silent_days == "missing":
            _refuse_silent_labels(sources, calendar, counted)
        return note

    def values(self, sample: Sample) -> NDArray[np.uint8]:
        """Return (users, slots) labels: 1 where a user has an event in that slot of the week."""
        if sample.period == 0:
            rows = np.searchsorted(self._arrays["labelled"], sample.rows)
            labels: NDArray[np.uint8] = self._arrays["labels"][rows]
            return labels
        blocks = self.history(replace(sample, period=sample.period + 1)).blocks()
        nobody = np.zeros((0, self.calendar.slots), np.uint8)
        return np.concatenate([nobody, *map(self.outcome, blocks)])

    def outcome(self, after: History) -> NDArray[np.uint8]:
        week, active = after.latest(1), np.zeros((len(after.users), after.slots), np.uint8)
        active[week.column("row"), week.column("slot") % after.slots] = 1
        return active


def _refuse_silent_labels(sources: Sources, calendar: Calendar, counted: EventCounts) -> None:
    """Stop if the label week has an outage, since only the user knows if the answers share it."""
    weeks = counted.slot_viewers.shape[1] // calendar.slots
    viewers = np.r_[counted.slot_viewers[1], sources.stacked(sources.labels)[1].sum(axis=0)]
    for outage in find_outages(viewers, viewers, calendar.edges(-weeks, 1), calendar.slots):
        if outage.end - weeks * calendar.slots >= calendar.slots_a_day / 2:
            raise PrimetimeError(
                f"{sources.labels[0].name}: next to nobody is active "
                f"{outage.span(calendar, -weeks)}, so logging seems to have been down, and a model "
                "would learn that nobody watches then. If the test answers lack those days too, "
                f'set silent_days = "real" in {SPEC_FILE}. Otherwise remove labels there, to learn '
                "from whole weeks of the log."
            )
