"""Guess what the columns of an unknown table hold, from their names and their first values."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from primetime.competition.calendar import DAY, SECOND
from primetime.competition.column_names import column_key
from primetime.competition.reading import cells, durations
from primetime.competition.reading.columns import further_columns
from primetime.competition.reading.tables import ROW, Table
from primetime.competition.reading.times import TimeReader
from primetime.competition.spec import Columns, Common, VideoColumns
from primetime.competition.videos import headers

_ROWS, _MOST_COLUMNS = 3000, 200
_FIRST, _LAST = 631_152_000 * SECOND, 4_102_444_800 * SECOND  # 1990 and 2100
# For each role, the words of its usual names, the surest first.
_WORDS = {
    "user": (
        "user|userid|username|uid|msno|用[户戶]|使用者|[会會][员員]|ユーザー|사용자|benutzer|nutzer|usuario",
        "account|member|customer|cust|viewer|listener|subscriber|household|profile|visitor|kunde",
        "client|person|login|email|player|cookie|anonymous|device id",
    ),
    "time": (
        "end|ended|endtime|stop|stopped|finish|finished|[结結]束",
        "ts|uts|timestamp|event|watched|played|viewed|start|started|starttime",
        "time|date|datetime|day|when|at|[时時][间間]|日期|datum|zeit|fecha",
    ),
    "item": (
        "(title|item|video|track|song|movie|film|content|show|program|product|asset) ?(id|uri)",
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
    "user": "agent|ip|country|city|type|age|gender|count|rating|score|plan|segment|zone|since",
    "time": r"offline|birth\w*|sign\w*|regist\w*|join\w*|publish\w*|releas\w*|export\w*|expir\w*",
    "item": "type|genre|category|length|duration|count|year|rating|simulcast",
    "duration": "track|song|title|video length|video duration|content|percent|pct|ratio|count",
}


class Guess(NamedTuple):
    value: Any
    why: str


@dataclass(frozen=True)
class Proposal:
    """Guessed keys of competition.toml, and guessed names for its [columns]."""

    keys: dict[str, Guess] = field(default_factory=dict)
    columns: dict[str, Guess] = field(default_factory=dict)


@dataclass(frozen=True)
class _Column:
    """A column's first cells, without the empty ones. `moments` are there if it holds times."""

    name: str
    cells: pl.Series
    moments: pl.Series | None

    def rank(self, role: str) -> int | None:
        """Return how surely the name says this role, 0 being the surest, or None if it does not."""
        words = " ".join(
            re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\x00-\x7f]+", self.name)
        ).lower()

        def has(pattern: str) -> bool:
            return bool(re.search(f"(?<![a-z])({pattern})(?![a-z])", words))

        if role in _UNLESS and has(_UNLESS[role]):
            return None
        return next((rank for rank, pattern in enumerate(_WORDS[role]) if has(pattern)), None)

    @property
    def repeats(self) -> bool:
        return self.cells.n_unique() < 0.95 * len(self.cells)

    @property
    def seconds(self) -> pl.Series | None:
        found = durations.seconds(self.cells)
        return found if found.count() >= 0.9 * len(found) else None

    def guess(self, why: str) -> Guess:
        example = " ".join(str(self.cells[0]).split())[:40]
        return Guess(self.name, f'{why}, such as "{example}"')


class Sample:
    """The first rows of a table, column by column."""

    def __init__(self, table: Table, spec: Common) -> None:
        self.table = table
        self.keys: dict[str, Guess] = {}
        names = dict(list(further_columns(table, ()).items())[:_MOST_COLUMNS])
        if table.separator and any(_is_a_time(name, spec) for name in names):
            names = {f"column_{at + 1}": at for at in range(len(table.header))}
            self.keys["header"] = Guess(list(names), "the first line is a row, and has no names")
        places = {str(at): at for at in names.values()}
        rows = (
            next(table.batches(places, dropped=lambda rows: None), pl.DataFrame())
            if places
            else pl.DataFrame()
        )
        self.rows = min(len(rows), _ROWS)
        given = zip(names, rows.drop(ROW, strict=False).head(_ROWS), strict=False)
        self.columns = [
            _Column(name, values, _moments(name, values, spec))
            for name, column in given
            if len(values := column.filter(~cells.is_missing(column)))
        ]

    def as_log(self) -> Proposal | None:
        """Propose the keys for a log of events, or None if it lacks a user or a time."""
        usual = {
            role: c
            for role, name in Columns()
            for c in self.columns
            if column_key(c.name) == column_key(name)
        }
        found, why = dict(usual), {}

        def choose(role: str, among: Iterable[_Column], reason: str, named: bool = True) -> None:
            free = [c for c in among if all(c is not taken for taken in found.values())]
            best = _best(free, role) if named else next(iter(free), None)
            if best and role not in found:
                found[role], why[role] = best, best.guess(reason)

        full = [c for c in self.columns if len(c.cells) >= 0.9 * self.rows]
        dated = sorted(
            (c for c in full if c.moments is not None), key=lambda c: -c.cells.n_unique()
        )
        others = [c for c in self.columns if c.moments is None]
        choose("time", dated, "by its name, and it holds times")
        choose("time", dated, "it holds times", named=False)
        choose(
            "time",
            (c for c in others if c.rank("time") == 2 and c.seconds is None),
            "by its name alone; it may need time_format",
        )
        choose(
            "duration",
            (c for c in others if c.seconds is not None),
            "by its name, and it holds durations",
        )
        choose("user", (c for c in full if c.moments is None), "by its name, and it holds ids")
        for role in ("session", "item", "platform"):
            choose(role, others, "by its name, and it holds values")
        ids = [c for c in others if c.repeats and c.cells.n_unique() > 1 and not _is_named(c)]
        choose("user", ids, "the first column whose values repeat", named=False)
        if "header" in self.keys:
            choose("item", ids, "the next column whose values repeat", named=False)
        if not {"user", "time"} <= found.keys():
            return None
        return Proposal(self.keys | self._meanings(found["time"], found.get("duration")), why)

    def as_videos(self) -> tuple[set[str], Proposal] | None:
        """Return the roles of a table of videos and the guessed ones, or None for other tables."""
        known = headers.positions(self.table, VideoColumns(), ())
        named = {column.name: column for column in self.columns}
        found = {
            r: named[name]
            for r, at in known.items()
            if (name := self.table.header[at].strip()) in named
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
                found[role], why[role] = best, best.guess("by its name and its values")
        if not {"id", "published", "views"} <= found.keys():
            return None
        # A log may carry its videos' columns, but it has users, and each video many times.
        user = _best([c for c in self.columns if c is not found.get("channel")], "user")
        if user and found["id"].repeats and ("observed" not in found or "observed" in why):
            return None
        return {*known, *found}, Proposal({}, why)

    def _meanings(self, time: _Column, duration: _Column | None) -> dict[str, Guess]:
        keys = {}
        if time.moments is not None and (time.moments % DAY == 0).all():
            keys["slot_starts"] = Guess(["00:00"], f"{time.name} has no time of day")
        if duration is None or (seconds := duration.seconds) is None:
            return keys
        if re.search("(?i)start|beg[aiu]n|[开開]始", time.name):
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


def _best(columns: Iterable[_Column], role: str) -> _Column | None:
    """Return the column whose name is surest for a role, and of equals the fullest."""
    named = [
        (rank, -len(c.cells), at, c)
        for at, c in enumerate(columns)
        if (rank := c.rank(role)) is not None
    ]
    return min(named)[-1] if named else None


def _is_named(column: _Column) -> bool:
    """Tell whether a column is named for something that is no user."""
    others = any(column.rank(role) is not None for role in ("item", "duration", "views", "title"))
    return others or bool(
        re.search(f"(?i){_UNLESS['user'].replace('|ip|', '|')}|album|genre", column.name)
    )


def _is_a_time(name: str, spec: Common) -> bool:
    return _moments("", pl.Series([name]), spec) is not None


def _moments(name: str, values: pl.Series, spec: Common) -> pl.Series | None:
    """Return the times in a column, or None unless nearly all its cells are recent times."""
    numbers = cells.numbers(cells.as_text(values), None)
    if numbers.count() == len(values) and _Column(name, values, None).rank("time") is None:
        # Ids and counts pass for a spreadsheet's days, or for epochs that are decades apart.
        if not ((numbers > 1e9) | numbers.is_between(1.99e7, 2.1e7)).all() or re.search(
            "(?i)id$|count|view", name
        ):
            return None
    elif (
        numbers.count() == len(values)
        and _Column(name, values, None).rank("duration") is not None
        and (numbers < 1e9).any()
    ):
        return None
    for day_first, pattern in ((True, spec.time_format), (True, None), (False, None)):
        moments = TimeReader("UTC", None, partial(bool, day_first), pattern)(values)
        if moments.is_between(_FIRST, _LAST).sum() >= 0.9 * len(values):
            return moments.drop_nulls()
    return None
