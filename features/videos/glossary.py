"""What each video feature is about, in words, and whether its creator decides it."""

import re

# The first pattern that fits a column gives its topic.
_CONTROLLED = {
    r"posting\.(hour|on_the_hour|daytime)": "the time of day it is posted",
    r"posting\.week(day|end)": "the day of the week it is posted",
    r"posting\.minutes|channel\.longer_than_usual": "its length",
    r"posting\.title_length": "the length of its title",
    r"posting\.title_.*|text\.title|keywords\.title_.*": "the wording of its title",
    r"sentences\..*": "the subject of its title",
    r"posting\.description_length|text\.description|keywords\.description_.*": "its description",
    r"posting\.tag_count|tags\..*|text\.tags": "its tags",
    r"category\..*|identity\.category|quarter\.category_share|trend\.category_.*": "its category",
    r"language\..*|trend\.language_.*": "its language",
    r"posting\.live": "being a live stream",
    r"posting\.captions": "having captions",
    r"posting\.for_kids": "being made for children",
    r"quarter\.videos|channel\.days_since_last": "how often and how lately the channel was listed",
    r"channel\.title_likeness": "how like its earlier titles this one is",
}
_GIVEN = {
    r"posting\.(date|month)|trend\..*": "the time of year, and how videos were doing then",
    r"posting\.licensed": "being licensed content",
    r"age\..*": "its age when it is counted",
    r"counts\.views": "its views",
    r"counts\.likes.*": "its likes",
    r"counts\.comments.*": "its comments",
    r"(channel|quarter)\.dislikes.*": "dislikes on the channel's earlier videos",
    r"(channel|quarter)\.(likes|comments|onscreen).*": "reactions to the channel's earlier videos",
    r"channel\.(videos|days_since_first)|quarter\.main_.*": "the channel's size and focus",
    r"channel\.(similar_.*|same_category)": "views of the channel's similar videos",
    r"(channel|quarter)\..*": "views of the channel's earlier videos",
    r"identity\.channel|top_channels\..*": "the channel itself",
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


def is_controlled(column: str) -> bool:
    """Return whether the video's creator decides this feature."""
    return topic(column) in _CONTROLLED.values()
