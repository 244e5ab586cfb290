"""What is known of a video when it is posted: its time, its length, and how much it says."""

from datetime import datetime

import polars as pl

from primetime.competition.calendar import DAY
from primetime.competition.videos.headers import FLAGS
from primetime.features.videos.base import Features, State, VideoBuilder, Videos, numbers


class Posting(VideoBuilder):
    """A builder of a video's posting time, its length and the lengths of its texts."""

    seeded = False
    always_drifts = ("date", "month")

    def transform(self, state: State, data: Videos, cutoff: datetime) -> Features:
        clock, title = pl.col("clock").dt, pl.col("title").fill_null("")
        letters = title.str.len_chars()
        columns = {
            "date": pl.col("published") / DAY,
            "month": clock.month(),
            "hour": clock.hour() + clock.minute() / 60,
            "on_the_hour": clock.minute() == 0,
            "daytime": clock.hour().is_between(6, 17),
            "weekend": clock.weekday() >= 6,
            "weekday": clock.weekday(),
        }
        optional = {
            "length": {"minutes": pl.col("length") / 60},
            "title": {
                "title_length": letters,
                "title_capitals": title.str.count_matches(r"\p{Lu}") / letters.clip(1),
                "title_marks": title.str.count_matches("[!?\uff01\uff1f]"),
                "title_latin": title.str.count_matches("[A-Za-z]") / letters.clip(1),
            },
            "description": {
                "description_length": pl.col("description").str.len_chars().fill_null(0)
            },
            "tags": {"tag_count": pl.col("tags").list.len()},
            **{flag: {flag: pl.col(flag)} for flag in FLAGS},
        }
        for need, more in optional.items():
            columns |= more if need in data.has else {}
        return numbers(data, data.rows.select(**columns))
