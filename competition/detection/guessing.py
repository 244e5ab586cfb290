"""Guess what the columns of an unknown table hold, from their names and their values."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

import polars as pl

from primetime.competition.calendar import DAY, SECOND
from primetime.competition.column_names import column_key
from primetime.competition.detection.profiles import Profile
from primetime.competition.reading import cells
from primetime.competition.reading.tables import Table
from primetime.competition.reading.values import durations
from primetime.competition.reading.values.columns import further_columns
from primetime.competition.reading.values.times import TimeReader
from primetime.competition.spec import Columns, Common, Spec, VideoColumns
from primetime.competition.videos import headers

# The value of a key that the user has yet to choose. No command runs while a key has it.
PICK_ONE = "PICK ONE"
_MOST_COLUMNS, _MOST_CANDIDATES = 200, 12
_FIRST, _LAST = 631_152_000 * SECOND, 4_102_444_800 * SECOND  # 1990 and 2100
# For each role, the words of its usual names, the surest first.
_WORDS = {
    "user": (
        "user|userid|username|uid|msno|用[户戶]|使用者|[会會][员員]|ユーザー|사용자|benutzer|nutzer|usuario",
        "account|member|customer|cust|viewer|listener|subscriber|household|profile|visitor|kunde|"
        "client|person|login|e ?mail|player|buyer|shopper|student|patient|reviewer|distinct id",
        "cookie|anonymous|anon|(device|pseudo|browser|install|amplitude) ?id",
    ),
    "time": (
        "end|ended|endtime|stop|stopped|finish|finished|[结結]束",
        "ts|uts|timestamp|event|watched|played|viewed|start|started|starttime",
        "time|date|datetime|day|when|at|[时時][间間]|日期|datum|zeit|fecha",
    ),
    "item": (
        "(title|item|video|track|song|movie|film|content|show|program|product|asset) ?(id|uri)|"
        "stock ?code",
        "title|item|video|track|song|movie|film|content|titel|[标標][题題]|片名|[节節]目|影片",
        "show|series|drama|program|programme|episode|product|asset|media|artist|sku",
    ),
    "duration": (
        "(watch|watched|play|played|view|viewed|viewing|listen) ?(time|duration|ms|seconds|secs)",
        "ms played|duration|dur|[时時][长長]|dauer",
        "seconds|secs?|ms|millis|milliseconds|minutes|mins|hours|played|watched|playtime|秒[数數]",
    ),
    "session": ("session|sessionid",),
    "platform": ("platform", "device type|os|device"),
    "id": ("(video|clip|bv|av) ?(id|号)|vid|id", "url|link|video|clip"),
    "published": (r"publish\w*|upload\w*|post\w*|creat\w*|releas\w*|pubdate|[发發][布佈]|投稿",),
    "observed": (r"observ\w*|fetch\w*|crawl\w*|scrap\w*|snapshot|collect\w*|count\w*|trending",),
    "views": (
        "views|plays|hits|(view|play) ?count|播放|[观觀]看次[数數]|조회수|再生|aufrufe|vues",
    ),
    "likes": ("likes?|[点按][赞讚]|좋아요",),
    "dislikes": ("dislikes?",),
    "comments": ("comments?|repl(y|ies)|[评評][论論]|留言",),
    "channel": (r"channel|uploader|author|creator|owner|up主|[频頻]道|kanal",),
    "title": ("title|name|titel|[标標][题題]",),
    "length": ("length|duration|[时時][长長]|dauer",),
}
# Words that make a column something else than its other words suggest.
_UNLESS = {
    "user": "is|has|new|session|type|country|city|zip|postal|plan|segment|group|status",
    "time": r"offline|birth\w*|sign\w*|regist\w*|join\w*|publish\w*|releas\w*|export\w*|expir\w*",
    "platform": "id",
    "item": "type|genre|category|length|duration|count|year|rating|simulcast",
    "duration": "track|song|title|video length|video duration|content|percent|pct|ratio|count",
}
# A column of users is named for them alone, or ends in one of these: user_agent is none.
_IDS = r"id|uuid|guid|no|nr|num|number|name|key|code|hash|token|ref|address|[^\x00-\x7f]+"
_NO_USER = (
    "invoice|order|transaction|receipt|basket|insert|message|event|action|type|status|category|"
    "genre|album|tag|description|country|city|currency|plan|agent|age|gender|rating|score|"
    "quantity|units|amount|price|count|version|language"
)
_START = r"(?i)start|beg[aiu]n|[开開]始"
_END = 0  # The rank of a time that is named for an end.
_USUAL = {**Spec.shown_defaults, "time_is": "end", "duration_unit": "s"}
T = TypeVar("T")


class Guess(NamedTuple):
    """A key's value and the reason for it, or `PICK_ONE` and each candidate with its evidence."""

    value: Any
    why: str
    candidates: tuple[tuple[Any, str], ...] = ()


@dataclass(frozen=True)
class Proposal:
    """Guessed keys of competition.toml, and guessed names for its [columns]."""

    keys: dict[str, Guess] = field(default_factory=dict)
    columns: dict[str, Guess] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Column(Profile):
    """A column of an unknown table. `moments` are its sample's times, if it holds times."""

    moments: pl.Series | None

    @cached_property
    def cells(self) -> pl.Series:
        return self.sample.drop_nulls()

    @property
    def repeats(self) -> bool:
        return self.distinct < 0.95 * self.filled

    @property
    def is_full(self) -> bool:
        return self.filled >= 0.99 * self.rows

    @property
    def is_daily(self) -> bool:
        return self.moments is not None and (self.moments % DAY == 0).all()

    @property
    def dates_something_else(self) -> bool:
        """Return whether a time is the export's, a user's or a title's, and no event's own."""
        is_named = _has(self.name, _UNLESS["time"] if self.repeats else "offline")
        return is_named or self.distinct == 1

    @property
    def could_be_a_date(self) -> bool:
        """Return whether its name or its cells hint at a time, even one that cannot be read."""
        is_named = _has(self.name, f"ts|timestamp|week|month|year|period|{_WORDS['time'][-1]}")
        spelled = cells.as_text(self.cells).str.contains(r"^\d{4}[-/]\d|\d[-/.]\w+[-/.]\d\d")
        return self.moments is not None or is_named or spelled.all()

    @property
    def could_be_people(self) -> bool:
        # With a handful of values, "client" may be the app, and "member" a yes or a no.
        return self.distinct > 10 or _has(self.name, "id|name")

    @property
    def could_be_an_item(self) -> bool:
        return self.moments is None and (self.rank("item") is not None or _has(self.name, "id$"))

    @cached_property
    def seconds(self) -> pl.Series | None:
        found = durations.seconds(self.cells)
        return found if found.count() >= 0.9 * len(found) else None

    @property
    def evidence(self) -> str:
        share = 100 * self.filled // self.rows
        example = " ".join(str(self.cells[0]).split())[:40]
        return f'{share}% filled, {self.distinct:,} distinct, such as "{example}"'

    def rank(self, role: str) -> int | None:
        return _rank(self.name, role)

    def is_default(self, role: str) -> bool:
        """Return whether it has the name that competition.toml assumes for this role."""
        return column_key(self.name) == column_key(getattr(Columns(), role))


def column_places(table: Table, spec: Common) -> tuple[dict[str, int], list[str]]:
    """Return the columns to look at, and names for all of them if the table has no header."""
    places, header = further_columns(table, ()), []
    dated = [name for name in places if re.search(r"\d\D+\d|\d{8}", name)][:_MOST_CANDIDATES]
    if table.separator and any(_moments("", pl.Series([n]), spec) is not None for n in dated):
        header = [f"column_{at + 1}" for at in range(len(table.header))]
        places = {name: at for at, name in enumerate(header)}
    likeliest = sorted(places, key=lambda n: _rank(n, "user") is None and _rank(n, "time") is None)
    kept = set(likeliest[:_MOST_COLUMNS])
    return {name: at for name, at in places.items() if name in kept}, header


class Survey:
    """A table's columns, and what they could be. `header` is given if the table has none.

    With `any_year`, dates from before 1990 count as times too, where they are spelled out.
    """

    def __init__(
        self, profiles: list[Profile], header: list[str], spec: Common, any_year: bool = False
    ) -> None:
        self.header, self.rows = header, profiles[0].rows if profiles else 0
        self.columns = [
            Column(**vars(profile), moments=_moments(profile.name, profile.sample, spec, any_year))
            for profile in profiles
            if profile.sample.count()
        ]

    def column(self, name: str) -> Column | None:
        """Return the column of this name, in any case and spacing, unless it is empty."""
        return next((c for c in self.columns if column_key(c.name) == column_key(name)), None)

    def repeats(self, name: str) -> bool:
        """Return whether there is such a column, and its values repeat."""
        return (column := self.column(name)) is not None and column.repeats

    @cached_property
    def times(self) -> list[Column]:
        """Return the columns that could be when an event happened."""
        found = [c for c in self.columns if c.moments is not None or _may_need_a_format(c)]
        found = preferring(found, lambda c: c.filled > c.rows / 2)
        found = preferring(found, lambda c: c.is_default("time") and c.is_full)
        found = preferring(found, lambda c: not c.dates_something_else)
        found.sort(key=lambda c: (-c.filled, c.is_daily, c.rank("time") != _END, len(c.name)))
        return _without_repeats(found, _tell_the_same_time)

    @cached_property
    def users(self) -> list[Column]:
        """Return the columns that could be whose event it was."""
        ids = [c for c in self.columns if c.moments is None]
        named = preferring([c for c in ids if c.rank("user") is not None], lambda c: c.distinct > 1)
        named.sort(
            key=lambda c: (
                not c.is_default("user"),
                c.rank("user"),
                -c.filled,
                not _has(c.name, "id"),
            )
        )
        people = [c for c in named if c.rank("user") != 2 and c.is_full and c.repeats]
        people = [c for c in people if c.could_be_people]
        if people and people[0].is_default("user"):
            return people[:1]
        if people:
            # A person has one or more devices, so a device's id is no rival if it has more values.
            found = [c for c in named if c.rank("user") != 2 or c.distinct < people[0].distinct]
        else:
            # Long ids pass for epochs, so beside another time such a column could be either.
            epochs = [c for c in self.times if self.times[1:] and _is_an_unnamed_number(c)]
            free = [c for c in ids if c not in self.times] + epochs
            unnamed = [c for c in free if _could_be_anyone(c)]
            unnamed.sort(key=lambda c: -c.distinct)
            found = named + [c for c in unnamed if c not in named][:_MOST_CANDIDATES]
        return _without_repeats(found, _name_the_same_things)

    def as_log(self) -> Proposal | None:
        """Propose the keys for a log of events, or None if it lacks a user or a time."""
        if not self.users or not self.times:
            return None
        found = {"user": self.users, "time": self.times}
        for role in ("duration", "session", "item", "platform"):
            taken = [c for candidates in found.values() for c in candidates]
            free = [c for c in self.columns if c.moments is None and c not in taken]
            found[role] = [c for c in free if c.is_default(role)] or _surest(free, role)
        columns = {
            role: _guess(candidates, role)
            for role, candidates in found.items()
            if candidates[1:] or (candidates and not candidates[0].is_default(role))
        }
        # Another reading of the time or the duration would need other keys.
        lengths: list[Column | None] = [*found["duration"]] or [None]
        keys = _shared([_meanings(time, length) for time in self.times for length in lengths])
        if self.header:
            keys["header"] = Guess(self.header, "the first line is a row, and has no names")
        return Proposal(keys, columns)

    def as_videos(self, table: Table) -> tuple[set[str], Proposal] | None:
        """Return the roles of a table of videos and the guessed ones, or None for other tables."""
        known = headers.positions(table, VideoColumns(), ())
        named = {column.name: column for column in self.columns}
        found = {
            r: named[name] for r, at in known.items() if (name := table.header[at].strip()) in named
        }
        why: dict[str, Guess] = {}
        for role in (
            "published",
            "observed",
            "views",
            "likes",
            "dislikes",
            "comments",
            "length",
            "channel",
            "id",
            "title",
        ):
            free = [c for c in self.columns if all(c is not taken for taken in found.values())]
            free = [
                c for c in free if (c.moments is not None) == (role in ("published", "observed"))
            ]
            if role in (*headers.COUNTS, "length"):
                free = [c for c in free if c.seconds is not None]
            best = _best(free, role) or (next(iter(free), None) if role == "published" else None)
            if best and role not in known:
                found[role], why[role] = best, _guess([best], role)
        if not {"id", "published", "views"} <= found.keys():
            return None
        # A log may carry its videos' columns, but it has users, and each video many times.
        user = _best([c for c in self.columns if c is not found.get("channel")], "user")
        if user and found["id"].repeats and ("observed" not in found or "observed" in why):
            return None
        return {*known, *found}, Proposal({}, why)


def _words(name: str) -> str:
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\x00-\x7f]+", name)).lower()


def _has(name: str, pattern: str) -> bool:
    """Return whether a column's name has one of these words."""
    return bool(re.search(f"(?<![a-z])({pattern})(id)?(?![a-z])", _words(name)))


def _rank(name: str, role: str) -> int | None:
    """Return how surely a name says this role, 0 being the surest, or None if it does not."""
    if role in _UNLESS and _has(name, _UNLESS[role]):
        return None
    ranks = [rank for rank, pattern in enumerate(_WORDS[role]) if _has(name, pattern)]
    if role != "user":
        return min(ranks, default=None)
    # The less sure word narrows the surer one, as in user_pseudo_id.
    return (
        max(ranks, default=None)
        if _has(name, f"({'|'.join((*_WORDS[role], _IDS))})(id)?$")
        else None
    )


def _best(columns: Iterable[Column], role: str) -> Column | None:
    """Return the column whose name is surest for a role, and of equals the fullest."""
    named = (c for c in columns if c.rank(role) is not None)
    return min(named, key=lambda c: (c.rank(role), -c.filled), default=None)


def _surest(columns: list[Column], role: str) -> list[Column]:
    """Return the best column for an optional role, and for an item or a duration its equals."""
    columns = [c for c in columns if role != "duration" or c.seconds is not None]
    if not (best := _best(columns, role)):
        return []
    equals = [c for c in columns if c.rank(role) == best.rank(role) and c.filled > best.filled / 2]
    rivals = equals if role in ("item", "duration") else []
    return _without_repeats([best, *rivals], _name_the_same_things)


def preferring(things: list[T], test: Callable[[T], bool]) -> list[T]:
    """Return those that pass a test, or all of them if none does."""
    return list(filter(test, things)) or things


def _without_repeats(columns: list[Column], same: Callable[[Column, Column], bool]) -> list[Column]:
    """Leave out each column that would give the same result as an earlier one."""
    return [c for at, c in enumerate(columns) if not any(same(e, c) for e in columns[:at])]


def _name_the_same_things(first: Column, second: Column) -> bool:
    """Return whether each value of one goes with one value of the other, as an id and its name."""
    pairs = pl.DataFrame({"first": first.sample, "second": second.sample}).drop_nulls()
    return (
        abs(first.distinct - second.distinct) <= first.distinct / 50
        and second.filled <= first.filled
        and len(pairs) == len(second.cells)
        and pairs.n_unique() == pairs["first"].n_unique() == pairs["second"].n_unique()
    )


def _tell_the_same_time(first: Column, second: Column) -> bool:
    """Return whether the second is the first again, its date, or the start of what it ends."""
    if first.moments is None or second.moments is None:
        return False
    lead = first.moments - second.moments
    is_span = first.rank("time") == _END and re.search(_START, second.name)
    return (
        lead.is_between(0, DAY, "left") if is_span or second.is_daily else lead.abs() < SECOND
    ).all()


def _could_be_anyone(column: Column) -> bool:
    """Return whether a column's values could be users, and its name does not say otherwise."""
    roles = ("item", "duration", "session", "platform", "views")
    if _has(column.name, _NO_USER) or any(column.rank(role) is not None for role in roles):
        return False
    amounts = cells.as_text(column.cells).str.contains(r"^-?\d+[.,]\d?[1-9]$|^\d+:\d\d")
    return column.repeats and column.distinct > 1 and not amounts.any()


def _is_an_unnamed_number(column: Column) -> bool:
    return column.rank("time") is None and cells.as_text(column.cells).str.contains(r"^\d+$").all()


def _may_need_a_format(column: Column) -> bool:
    """Return whether a column is named for a time, and has its digits in an unknown spelling."""
    if column.rank("time") is None or _has(column.name, "id"):
        return False
    has_digits = cells.as_text(column.cells).str.count_matches(r"\d").ge(6).all()
    is_named = _has(column.name, f"timestamp|{_WORDS['time'][-1]}")
    return column.is_default("time") or (is_named and has_digits and column.seconds is None)


def _guess(candidates: list[Column], role: str) -> Guess:
    """Return the one candidate for a role, or else a choice among them."""

    def evidence(column: Column) -> str:
        is_unread = role == "time" and column.moments is None
        return column.evidence + ("; it needs time_format" if is_unread else "")

    if len(candidates) > 1:
        return Guess(PICK_ONE, "", tuple((c.name, evidence(c)) for c in candidates))
    return Guess(candidates[0].name, evidence(candidates[0]))


def _shared(readings: list[dict[str, Guess]]) -> dict[str, Guess]:
    """Return the keys that these readings agree on, and a choice for each of the others."""
    keys = {}
    for key, guess in {key: guess for keys in readings for key, guess in keys.items()}.items():
        usual = Guess(_USUAL[key], "otherwise")
        options = {str(own.value): own[:2] for own in (r.get(key, usual) for r in readings)}
        keys[key] = guess if len(options) == 1 else Guess(PICK_ONE, "", tuple(options.values()))
    return keys


def _meanings(time: Column, duration: Column | None) -> dict[str, Guess]:
    """Return the keys that say what these two columns' values mean."""
    keys = {}
    if time.is_daily:
        keys["slot_starts"] = Guess(["00:00"], f"{time.name} has no time of day")
    if duration is None or (seconds := duration.seconds) is None:
        return keys
    if re.search(_START, time.name):
        keys["time_is"] = Guess("start", f"{time.name} is named for the start of playback")
    if duration.cells.dtype.is_temporal():
        return keys
    if unit := durations.unit_in_name(duration.name):
        keys["duration_unit"] = Guess(unit, f"by the name {duration.name}")
    elif cells.as_text(duration.cells).str.contains(durations.TWO_PARTS).any():
        keys["duration_unit"] = Guess("s", '12:30 is taken for minutes and seconds; else "min"')
    elif (seconds > DAY / SECOND).sum() > len(seconds) / 5:
        keys["duration_unit"] = Guess("ms", "in seconds, many plays would last over a day")
    elif (seconds < 1).all():
        keys["duration_unit"] = Guess("d", "all are under 1, as a spreadsheet's days are")
    return keys


def _moments(
    name: str, values: pl.Series, spec: Common, any_year: bool = False
) -> pl.Series | None:
    """Return the times in a column, or None unless nearly all its cells are recent times."""
    text = cells.as_text(values)
    if (text.str.count_matches(r"\d") >= 4).sum() < 0.9 * values.count():
        return None
    numbers = cells.numbers(text, None)
    if numbers.count() == values.count() and _rank(name, "time") is None:
        # Ids and counts pass for a spreadsheet's days, or for epochs that are decades apart.
        is_id = re.search("(?i)id$|count|view", name) or _rank(name, "user") is not None
        if is_id or not ((numbers > _FIRST / SECOND) | numbers.is_between(1.99e7, 2.1e7)).all():
            return None
    elif numbers.count() == values.count():
        is_duration = _rank(name, "duration") is not None and (numbers < 1e9).any()
        if is_duration or _has(name, "id$"):
            return None
    first = -_LAST if any_year and not numbers.count() else _FIRST
    for day_first, pattern in ((True, spec.time_format), (True, None), (False, None)):
        moments = TimeReader("UTC", None, partial(bool, day_first), pattern)(values)
        if moments.is_between(first, _LAST).sum() >= 0.9 * values.count():
            return moments
    return None
