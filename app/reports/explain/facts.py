"""Plain facts about each row, counted in the log itself and put into words."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from primetime.competition.calendar import DAY
from primetime.competition.clocks import to_clocks
from primetime.competition.horizon_spec import NAMED_TARGETS
from primetime.competition.log.history import History, changes
from primetime.competition.log.known_ahead import is_known_ahead
from primetime.competition.log.side_tables import title_names
from primetime.competition.tasks.targets import target_values
from primetime.features.base import CATEGORY, Array
from primetime.features.rates import ratio
from primetime.features.running.stream import Cutoffs, Stream
from primetime.reports.explain.topics import THIS_TITLE, Topic, plain

_LATELY = 28 * DAY


class Fact(NamedTuple):
    """Each row's `words`, null where there is nothing to say, and the `value` to compare by.

    `if_high` has other words for the rows where the model takes the value as a high one.
    """

    words: pl.Series
    value: pl.Series | None = None
    unit: str = ""
    if_high: pl.Series | None = None


def figure(values: Any) -> pl.Expr:
    """Return numbers as a person writes them: 1286, 23.45 or 0.00312. NaN gives null."""
    number = pl.lit(pl.Series(values).cast(pl.Float64)).fill_nan(None)
    rounded = pl.when(number.abs() >= 1000).then(number.round()).when(number.abs() >= 1)
    text = rounded.then(number.round(2)).otherwise(number.round_sig_figs(3)) + 0.0
    return text.cast(pl.String).str.strip_suffix(".0")


def counted(values: Any, noun: str) -> pl.Expr:
    """Return numbers with their noun, in the singular or plural."""
    text = figure(values)
    return text + pl.when(text == "1").then(pl.lit(f" {noun}")).otherwise(pl.lit(f" {noun}s"))


def sentence(*parts: str | pl.Expr, only: Any = None) -> pl.Expr:
    """Join the parts. The result is null where one of them is, or where `only` is false."""
    text = pl.concat_str(pl.lit(part) if isinstance(part, str) else part for part in parts)
    return text if only is None else pl.when(pl.lit(pl.Series(only))).then(text)


def first_of(*sentences: pl.Expr) -> pl.Series:
    """Return each row's first sentence that is not null."""
    return pl.select(pl.coalesce(sentences)).to_series()


def shown(topic: Topic, values: pl.Series, data: History) -> Fact:
    """Return the fact that a feature's own values are."""
    before, _, after = topic.words.rpartition("<>")
    tables = {
        "user_table": data.user_table,
        "row_columns": data.row_table,
        "item_table": data.item_table,
    }
    source, _, name = topic.feature.removesuffix(CATEGORY).partition(".")
    if values.dtype == pl.String:
        # A feature has lost the rare values that its table has.
        if source in tables and name in (table := tables[source]()).columns:
            text = pl.lit(table[name].cast(pl.String)).fill_null("not known")
        else:
            text = pl.lit(values)
        return Fact(first_of(sentence(before, text, after)))
    is_share, is_date = after.startswith("%"), after == " days ago"
    values = _percent(values) if is_share else values.round() if is_date else values
    words = [sentence(before, figure(values), after)]
    if is_date:
        ahead = before.removesuffix("was ") + "is "
        words = [
            sentence(ahead, counted(-values, "day"), " ahead", only=values < 0),
            sentence(before, counted(values, "day"), " ago"),
        ]
    if topic.subject == topic.feature and before.endswith((" is ", " was ")):
        words.append(sentence(before.rsplit(" ", 2)[0], " is not known"))
    return Fact(first_of(*words), None if is_date else values, "%" if is_share else "")


@dataclass(frozen=True)
class Facts:
    """What one log says of a block of rows. Days are dates on the competition's clock.

    With `of_title`, only a row's events with its own title count.
    """

    data: History
    of_title: bool = False

    @classmethod
    def of(cls, data: History, log: str) -> "Facts":
        return cls(data.logs.get(log, data), log == THIS_TITLE)

    @cached_property
    def last_seen(self) -> pl.Series:
        """Return the date of each row's last event, even if that precedes `history_weeks`."""
        day = self._events.last(self._day)
        if not self.of_title:
            slots_ago = self.data.weeks * self.data.slots - self.data.last_slots()
            older = self._today - np.ceil(slots_ago / self.data.calendar.slots_a_day)
            day = np.where(np.isnan(day), older, day)
        return pl.Series("last_seen", day, nan_to_null=True).cast(pl.Int32).cast(pl.Date)

    def silence(self, topic: Topic) -> Fact:
        silent = self._today - self.last_seen.to_physical().to_numpy()
        gap = ratio(self._tenure - silent, self._days.count - 1).round()
        usual = sentence(", where ", figure(gap), " is usual for them").fill_null("")
        words = first_of(
            sentence("last seen on the day itself", only=silent == 0),
            sentence("last seen ", counted(silent, "day"), " ago"),
            sentence("never seen before"),
        )
        long = sentence("silent for ", counted(silent, "day"), usual, only=silent > np.fmax(gap, 1))
        return Fact(words, pl.Series(silent, nan_to_null=True), if_high=first_of(long))

    def lately(self, topic: Topic) -> Fact:
        # A day counts unless even its last event is too old.
        closes = np.roll(self._opens, -1)
        four, eight = (
            self._days.count - self._before(lead).where(closes).count
            for lead in (_LATELY, 2 * _LATELY)
        )
        # Of someone who came only once, their silence says it all.
        eight = np.where(self._days.count > 1, eight, 0)
        start = "active on ", counted(eight, "day"), " in the last "
        return Fact(
            first_of(
                sentence(*start, "4 weeks", only=(four > 0) & (four == eight)),
                sentence(*start, "8 weeks, ", figure(four), " in the last 4", only=eight > 0),
            )
        )

    def days(self, topic: Topic) -> Fact:
        days = self._if_seen(self._days.count)
        return _fact(days, "active on ", counted(days, "day"), self._reach or " in all")

    def tenure(self, topic: Topic) -> Fact:
        days = np.where(self._days.count > 1, self._tenure, np.nan)
        if self.data.spec.history_weeks:
            return Fact(first_of(sentence("known for at least ", counted(days, "day"))))
        return _fact(days, "first seen ", counted(days, "day"), " ago")

    def busy(self, topic: Topic) -> Fact:
        events = ratio(self._events.count, self._days.count).round(1)
        return _fact(events, counted(events, "event"), " on an average active day")

    def past_target(self, topic: Topic) -> Fact:
        spec: Any = self.data.spec
        if spec.target in NAMED_TARGETS:
            return self.lately(topic)
        values = self._if_seen(target_values(self.data, spec))
        # A horizon that is no whole number of weeks ends a little before the cutoff.
        start = f"in the {spec.horizon} days from {spec.span * 7} days ago"
        when = start if spec.horizon % 7 else f"in the last {spec.horizon} days"
        return _fact(values, f"{when}, what is predicted came to ", figure(values))

    def favourite(self, topic: Topic) -> Fact:
        titles = pl.DataFrame({name: self.data.column(name) for name in ("row", "item")})
        counts = titles.filter(pl.col("item") > 0).group_by("row", "item").len()
        top = counts.sort("len", "item").unique("row", keep="last")
        rows = pl.select(row=pl.int_range(len(self.data.users), dtype=pl.Int32))
        top = rows.join(top, "row", "left", maintain_order="left")
        names = title_names(self.data.side_tables, self.data.labels("item")).gather(top["item"])
        start = "their taste in titles, such as ", pl.lit(names)
        return Fact(first_of(sentence(*start, " with ", counted(top["len"], "event"))))

    def sum(self, topic: Topic) -> Fact:
        total = self._if_seen(self._events.sum(self._numbers(topic.column)))
        return _fact(total, f"their total {plain(topic.column)}{self._reach} is ", figure(total))

    def recent_sum(self, topic: Topic) -> Fact:
        values, earlier = self._numbers(topic.column), self._before(_LATELY)
        total = (self._events.sum(values) - earlier.sum(values)).round(6)
        start = f"their total {plain(topic.column)} in the last 4 weeks is ", figure(total)
        return Fact(first_of(sentence(*start, only=self._events.count > earlier.count)))

    def mean(self, topic: Topic) -> Fact:
        mean = self._events.mean(self._numbers(topic.column))
        return _fact(mean, f"their average {plain(topic.column)} is ", figure(mean))

    def share(self, topic: Topic) -> Fact:
        once, name, value = self._once, topic.column, topic.value
        if name in once.further_columns or name in once.has:
            cells = once.events(name).to_series()
            texts = (
                cells.cast(pl.String).str.strip_suffix(".0") if cells.dtype.is_float() else cells
            )
        else:
            texts = once.title_table()[name].gather(once.column("item"))
        if name == "item":
            name, value = "the title", title_names(once.side_tables, pl.Series([value]))[0]
        has_it = texts.eq_missing(topic.value).to_numpy()[self._order]
        share = _percent(pl.Series(self._events.mean(1.0 * has_it))).to_numpy()
        words = f"{plain(name)} is {value} in ", figure(share), "% of their events"
        return _fact(share, *words)._replace(unit="%")

    def span(self, topic: Topic) -> Fact:
        """Return the mean days from one of an event's dates to another, once both were known."""
        known, dates = self._time, []
        for name in (topic.column, topic.value):
            values = self._time if name == "time" else self._numbers(name)
            dates.append(self._clock(values))
            if name != "time" and not is_known_ahead(self.data.spec, name):
                known = np.fmax(known, self._once.known_at(values))
        events = self._rows(self.data.seen_until).stream(self._group, known)
        days = events.mean((dates[0] - dates[1]) / DAY).round(1)
        other = "the event" if topic.value == "time" else plain(topic.value)
        start = f"on average their {plain(topic.column)} is ", counted(np.abs(days), "day")
        before = sentence(*start, f" before {other}", only=days < 0)
        return Fact(first_of(before, sentence(*start, f" after {other}")))

    @property
    def _reach(self) -> str:
        """Return how far back totals go, if `history_weeks` may have cut them short."""
        return f" in the last {self.data.weeks} weeks" if self.data.spec.history_weeks else ""

    def _if_seen(self, values: Array) -> Array:
        return np.where(self._events.count > 0, values, np.nan)

    @cached_property
    def _once(self) -> History:
        return self.data.last_rows()

    def _groups(self, users: Array, titles: Any) -> Array:
        """Return a number for each user, or with `of_title` for each user and title."""
        if not self.of_title:
            return users
        return np.asarray(users.astype(np.int64) * (len(self.data.labels("item")) + 1) + titles)

    @cached_property
    def _unsorted_groups(self) -> Array:
        # Events without a title must not match the rows whose title the log lacks.
        titles = self._once.column("item") if self.of_title else 0
        titles = np.where(titles, titles, len(self.data.labels("item")) if self.of_title else 0)
        return self._groups(self._once.column("user"), titles)

    @cached_property
    def _order(self) -> Array:
        return self._unsorted_groups.argsort(kind="stable")

    @cached_property
    def _group(self) -> Array:
        return self._unsorted_groups[self._order]

    def _numbers(self, name: str) -> Array:
        stored = f"+{name}" if name in self._once.further_columns else name
        return np.asarray(self._once.column(stored)[self._order], float)

    @cached_property
    def _time(self) -> Array:
        return self._once.column("time")[self._order]

    def _clock(self, times: Array) -> Array:
        moments = pl.Series(times, nan_to_null=True).cast(pl.Int64)
        return to_clocks(moments, self.data.calendar.timezone).dt.epoch("us").to_numpy()

    @cached_property
    def _day(self) -> Array:
        return np.asarray(self._clock(self._time) // DAY, float)

    @cached_property
    def _today(self) -> Array:
        return self._clock(self.data.cutoffs) // DAY

    def _rows(self, times: Array) -> Cutoffs:
        titles = self.data.item_codes if self.of_title else 0
        return Cutoffs(self._groups(self.data.owners, titles), times)

    @cached_property
    def _events(self) -> Stream:
        return self._rows(self.data.seen_until).stream(self._group, self._time)

    def _before(self, lead: int) -> Stream:
        """Return the events from more than `lead` before each row's cutoff."""
        rows = self._rows(self._clock(self.data.seen_until) - lead)
        return rows.stream(self._group, self._clock(self._time))

    @cached_property
    def _opens(self) -> Array:
        return np.asarray(changes(self._group) | changes(self._day))

    @cached_property
    def _days(self) -> Stream:
        return self._events.where(self._opens)

    @cached_property
    def _tenure(self) -> Array:
        return np.asarray(self._today - self._days.last(self._day, self._days.count))


def _fact(values: Array, *parts: str | pl.Expr) -> Fact:
    return Fact(first_of(sentence(*parts)), pl.Series(values, nan_to_null=True))


def _percent(shares: pl.Series) -> pl.Series:
    """Return shares in percent, to two digits. Only none is 0, and only all is 100."""
    return (100 * shares.zip_with(shares >= 1, shares.clip(0, 0.99))).round_sig_figs(2)
