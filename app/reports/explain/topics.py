"""What each feature is about, so that many features make one reason that a person can read."""

import re
from functools import cache
from typing import NamedTuple

from primetime.features.base import CATEGORY, History

# The name of a row's events with its own title, beside those of the further logs.
THIS_TITLE = "this title"


class Topic(NamedTuple):
    """One thing that can be said of a row. Two of a row's reasons never share a `subject`.

    Its value is either the `fact` of that name in `Facts`, of a `column` and one `value` of it in
    a `log`, or else the `feature` itself. For that, `words` has <> where the value goes.
    """

    subject: str
    fact: str = ""
    log: str = ""
    column: str = ""
    value: str = ""
    feature: str = ""
    words: str = ""


# A log's features, by the fact that stands for them. The first match counts.
_FACTS = {
    "silence": r"days_since_([12]|last|2nd_last)|silence_over_\w+|(hours|slots)_since_event"
    r"|visits_since_last",
    "tenure": r"tenure|days_since_first",
    "days": r"days|active_(days|slots)|rate|(days|rate)_(80|120|200)d|days_since_\w+|days_56_to_84"
    r"|week_rate_16w|weekly_spread|\w+_gap|gap_spread|days_before_last_\d+d|views|events"
    r"|share(_\d+d)?",
    "busy": r"events_a_day|events_last_time|log_events|latest_events",
    "lately": r"(days|events)_\d+d",
}
# A further column's features, by the fact that stands for them. <> is a column's name.
_OF_COLUMNS = {
    "recent_sum": r"(<>)_(?:sum_[14]w|sum_30d|mean_[14]w)",
    "sum": r"(<>)_sum(?:_\d+d)?",
    "mean": r"(<>)_mean(?:_\d+d)?",
    "span": r"(<>)_less_(<>)_(?:last|highest|mean_\d+d)",
    "share": r"(<>)_share_(.+)_\d+d",
}
# Features that a person can read as they are: the one to show, if another, and its words.
_SHOWN = {
    r"columns\.(.+?)_share_(.+)_[14]w": (
        "columns.{0}_share_{1}_4w",
        "{0} is {1} in <>% of their events of the last 4 weeks",
    ),
    r"columns\.(.+)_different": ("", "their {0} has had <> different values"),
    r"(?:columns|memories)\.(.+?)(?:_last)?_days_ago": ("", "their latest {0} was <> days ago"),
    r"(?:columns|memories)\.(.+)_last(?::category)?": ("", "their latest {0} is <>"),
    r"memories\.(.+)_highest": ("", "their highest {0} is <>"),
    r"memories\.(.+)_missing": ("", "{0} is still empty for <> of their events"),
    r"(platform|connection)\.share_(.*)": ("", "{0} is {1} in <>% of their events"),
    r"(platform|connection)\.kinds": ("", "their {0} has had <> different values"),
    r"(?:totals|title_table)\.(titles)": ("", "the number of their different titles is <>"),
    r"totals\.(seconds)": ("", "they have played <> seconds in all"),
    r"title_table\.(.+?)_share_(.+)": ("", "{0} is {1} for <>% of their titles"),
    r"title_table\.(.+?)(?:_recent)?_mean": (
        "title_table.{0}_mean",
        "their titles' average {0} is <>",
    ),
    r"title_table\.last_(.+?)(?::category)?": ("", "their latest title's {0} is <>"),
    r"pairs\.same_(.+?)(?:_\d+d)?": (
        "pairs.same_{0}",
        "they take a title of this {0} on <>% of their active days",
    ),
    r"pairs\.user_(repeats)(?:_\d+d)?": (
        "pairs.user_repeats",
        "<>% of what they take is a title that they had before",
    ),
    r"item_history\.(repeat|comeback)_rate": (
        "item_history.repeat_rate",
        "about <>% of this title's users come back to it",
    ),
    r"item_history\.(?!nearness)(\w+)": (
        "item_history.viewers",
        "about <> users have had this title",
    ),
    r"item_table\.(.+?)(?::category)?": ("", "this title's {0} is <>"),
}
_TASTES = ("tastes", "deepwalk", "node2vec", "titles", "item_history")
_RHYTHMS = (
    *("activity", "habits", "hours", "sessions", "totals", "simulcast", "slot_counts", "light"),
    *("duration_split", "duration_start", "memories", "pairs", "slot", "past_target"),
)


@cache
def topic_of(feature: str, columns: frozenset[str]) -> Topic:
    """Return the topic of the feature "set.name". A user's own is a topic by itself.

    `columns` are those of `column_names`, which tell where a column's name ends in a feature's.
    """
    feature = re.sub(rf"(?<={CATEGORY})=\d+$", "", feature)
    source, _, name = feature.partition(".")
    log = THIS_TITLE if source == "pairs" else ""
    if source == "logs":
        log, _, name = name.partition(".")
    is_log = source in ("memories", "logs", "pairs")
    if is_log or source in _RHYTHMS:
        for fact, pattern in _FACTS.items():
            if re.fullmatch(pattern, name):
                return Topic(f"{log}:{fact}", fact, log)
    if is_log or source == "columns":
        names = "|".join(map(re.escape, sorted(columns, reverse=True)))
        for fact, pattern in _OF_COLUMNS.items():
            if found := re.fullmatch(pattern.replace("<>", names), name, re.DOTALL):
                # The spans between an event's dates mostly tell one story.
                subject = f"{log}:{fact}" if fact == "span" else f"{log}.{found[1]}"
                return Topic(subject, fact, log, *found.groups())
    for pattern, (shown, words) in _SHOWN.items():
        named = (feature, f"memories.{name}") if is_log else (feature,)
        if found := next(filter(None, (re.fullmatch(pattern, n, re.DOTALL) for n in named)), None):
            shown = shown.format(*found.groups()) or feature
            words = words.format(*map(plain, found.groups()))
            subject = shown if source == "item_history" else f"{log}.{found[1]}"
            return Topic(
                subject, log=log if found.string != feature else "", feature=shown, words=words
            )
    if source == "past_target":
        return Topic(":lately", "past_target")
    if source in _TASTES:
        return Topic(".titles", "favourite")
    if is_log or source in _RHYTHMS:
        return Topic(f"{log}:lately", "lately", log)
    name = name.removesuffix(CATEGORY)
    words = "{} was <> days ago" if name.endswith("_days_ago") else "{} is <>"
    return Topic(
        feature, feature=feature, words=words.format(plain(name.removesuffix("_days_ago")))
    )


def column_names(data: History) -> frozenset[str]:
    """Return the names that the features of the logs' columns begin with."""
    names = {name for log in (data, *data.logs.values()) for name in log.further_columns}
    titles = data.title_table().columns if "title_table" in data.has else []
    return frozenset({*names, *titles, "time", "duration", "item", "platform"})


def plain(name: str) -> str:
    """Return the name of a user's column as words."""
    return name.replace("_", " ")
