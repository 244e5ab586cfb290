"""How a list did, beside what validation promised and what the naive rule would have done."""

from dataclasses import dataclass
from datetime import datetime

from primetime.runtime.progress import count


@dataclass(frozen=True, repr=False)
class Judgement:
    """How a list did, by the events of its horizon. Print it to read it.

    Attributes
    ----------
    metric : str
        The metric's name.
    score : float
        The list's score.
    promised : float or None
        The validation score of the run that made it, unless that was by another metric.
    naive : float or None
        The score of the naive rule, for the same users at the same cutoff. It is None if events
        from before that cutoff are missing.
    also : dict of str to float
        Further figures, such as the hit rate of the top tenth and the predicted and actual totals.
    run : str
        The name of the run that made the list.
    users : int
        The number of users on the list.
    start, end : datetime
        The horizon, on the competition's clock.

    Examples
    --------
    >>> from primetime import api
    >>> folder = api.simulate("demo", users=60)
    >>> run = api.oof(folder, "decay")
    >>> events = folder / "train_source_events.csv"
    >>> table = api.predict(folder, events, out="old.csv", cutoff="2022-09-03", run=run)
    >>> api.judge("old.csv", events, competition=folder).run
    'decay'
    """

    metric: str
    score: float
    promised: float | None
    naive: float | None
    also: dict[str, float]
    run: str
    users: int
    start: datetime
    end: datetime

    def __repr__(self) -> str:
        figures = {name: _shown(name, value) for name, value in self.also.items()}
        beside = {"that validation promised": self.promised, "of the naive rule": self.naive}
        figures |= {f"{self.metric} {n}": f"{v:.4f}" for n, v in beside.items() if v is not None}
        figures[f"{self.metric} of this list"] = f"{self.score:.6f}"
        width = max(map(len, figures)) + 2
        heading = (
            f"The list that {self.run} made for {count(self.users, 'user')}, judged by the events "
            f"from {self.start:%Y-%m-%d %H:%M} to {self.end:%Y-%m-%d %H:%M}."
        )
        return "\n".join([heading, *(f"{f'{n}:':{width}}{text}" for n, text in figures.items())])


def _shown(name: str, value: float) -> str:
    return f"{value:,.0f}" if name.endswith("total") else f"{value:.1%}"
