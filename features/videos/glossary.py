"""What each video feature is about, in words, and whether its creator decides it."""

import re
from typing import Literal, NamedTuple


class Measure(NamedTuple):
    """What a feature's value counts, and how it is stored.

    A "log" is log(1 + count), a "ratio" is a log ratio, and a "date" is days since 1970.
    `form` writes one value, as a count or a ratio, after its topic.
    """

    words: str
    scale: Literal["plain", "log", "ratio", "date"] = "plain"
    form: str = "{:,.6g}"


# The first pattern that fits a column gives its topic.
_CONTROLLED = {
    r"posting\.(hour|on_the_hour|daytime)": "the time of day it is posted",
    r"posting\.week(day|end)": "the day of the week it is posted",
    r"posting\.minutes|channel\.longer_than_usual": "its length",
    r"posting\.title_length": "the length of its title",
    r"posting\.title_.*|text\.title|phrases\..*|keywords\.title_.*": "the wording of its title",
    r"sentences\..*": "the subject of its title",
    r"posting\.description_length|text\.description|keywords\.description_.*": "its description",
    r"posting\.tag_count|tags\..*|text\.tags": "its tags",
    r"category\..*|identity\.category|quarter\.category_share|trend\.category_.*": "its category",
    r"language\..*|trend\.language_.*": "its language",
    r"posting\.live": "whether it is a live stream",
    r"posting\.captions": "whether it has captions",
    r"posting\.for_kids": "whether it is made for children",
    r"channel\.title_likeness": "how like its earlier titles this one is",
}
_GIVEN = {
    r"posting\.(date|month)|trend\..*": "the time of year, and how videos were doing then",
    r"posting\.licensed": "whether it is licensed content",
    r"age\..*": "its age when it is counted",
    r"counts\.views": "its views",
    r"counts\.likes.*": "its likes",
    r"counts\.comments.*": "its comments",
    r"(channel|quarter)\.dislikes.*": "dislikes on the channel's earlier videos",
    r"(channel|quarter)\.(likes|comments|onscreen).*": "reactions to the channel's earlier videos",
    # Videos that were not yet counted are hidden, so this does not tell how often a channel posts.
    r"quarter\.videos|channel\.days_since_last": "how up to date the channel's record is",
    r"channel\.(videos|days_since_first)|quarter\.main_.*": "the channel's size and focus",
    r"channel\.(similar_.*|same_category)": "views of the channel's similar videos",
    r"(channel|quarter)\..*": "views of the channel's earlier videos",
    r"identity\.channel|top_channels\..*": "the channel itself",
}
_BUILT_IN = {*_CONTROLLED.values(), *_GIVEN.values()}
_MEASURES = {
    r"posting\.date": Measure("date of posting", "date"),
    r"posting\.hour": Measure("hour of posting"),
    r"posting\.weekday": Measure("day of the week, from Monday as 1"),
    r"posting\.minutes": Measure("minutes"),
    r"posting\.title_length": Measure("characters in the title"),
    r"posting\.title_capitals": Measure("share of capitals in the title"),
    r"posting\.title_marks": Measure("question and exclamation marks in the title"),
    r"posting\.title_latin": Measure("share of Latin letters in the title"),
    r"posting\.description_length": Measure("characters in the description"),
    r"posting\.tag_count": Measure("number of tags"),
    r"age\.days": Measure("days since posting"),
    r"age\.hours_log": Measure("hours since posting", "log"),
    r"counts\.views": Measure("views", "log"),
    r"counts\.likes_per_view": Measure("likes per view", "ratio"),
    r"counts\.comments_per_view": Measure("comments per view", "ratio"),
    r"channel\.videos": Measure("earlier videos on record"),
    r"channel\.title_likeness": Measure(
        "share of words in common with an earlier title", form="up to {:.0%} of the words"
    ),
    r"channel\.(mean.*|median|last_3)|quarter\.views": Measure("their usual views", "log"),
    r"channel\.(similar_.*|same_category)": Measure("their usual views", "log", "about {:,.0f}"),
    r"(channel|quarter)\.likes": Measure("their usual likes", "log"),
    r"channel\.dislikes_per_view": Measure("their dislikes per view", "ratio"),
}


def topic(column: str) -> str:
    """Return the topic of the feature "set.name".

    A user's own gets its name, without underscores.
    """
    for pattern, words in {**_CONTROLLED, **_GIVEN}.items():
        if re.fullmatch(pattern, column, re.DOTALL):
            return words
    source, _, name = column.partition(".")
    return f"{name} ({source})".replace("_", " ")


def is_history(column: str) -> bool:
    """Return whether this feature comes from the channel's earlier videos."""
    return column.startswith(("channel.", "quarter."))


def is_controlled(column: str) -> bool:
    """Return whether the video's creator decides this feature."""
    return topic(column) in _CONTROLLED.values()


def measure(column: str) -> Measure | None:
    """Return what a feature's value counts, or None if it would mean nothing to a reader.

    A user's own feature is shown as it is, under its topic.
    """
    for pattern, found in _MEASURES.items():
        if re.fullmatch(pattern, column):
            return found
    return None if topic(column) in _BUILT_IN else Measure(topic(column))
