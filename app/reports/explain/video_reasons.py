"""What raised or lowered each video's forecast, in words that hold the video's own values."""

import numpy as np
import polars as pl

from primetime.competition.videos.view import LATEST, Videos
from primetime.features.videos.glossary import is_controlled, is_history, measure, topic
from primetime.models.training.shap import Attribution
from primetime.reports.explain.facts import counted

NO_HISTORY = "having no earlier video of the channel on record"
HEADINGS = {
    True: "Under the creator's control, against the usual video",
    False: "Given at the time, against the usual video",
}
_REASONS, _SMALLEST_CHANGE, _TAGS = 6, 0.01, 3
_UNKNOWN = "not known"
# The words for a flag that is set, and for one that is not.
_FLAGS = {
    "live": ("being a live stream", "not being a live stream"),
    "captions": ("having captions", "having no captions"),
    "for_kids": ("being made for children", "not being made for children"),
    "licensed": ("being licensed content", "not being licensed content"),
}


def reasons(found: Attribution, data: Videos) -> pl.DataFrame:
    """Return each `row` and `topic`, whether it is `controlled`, its `effect` and its `words`.

    Where a channel has no earlier videos, all the features that would describe them are one topic.
    """
    facts, features, rows = _facts(data), *found.effects.shape[:2]
    about = pl.DataFrame(
        [(topic(name), is_controlled(name), is_history(name)) for name in found.names],
        ["topic", "controlled", "history"],
        orient="row",
    )
    cells = about[np.repeat(np.arange(features), rows)].with_columns(
        row=np.tile(np.arange(rows), features),
        effect=found.effects[:, :, 0].ravel(),
        new=np.tile(facts["earlier"].is_null().to_numpy(), features),
    )
    lacking = pl.col("history") & pl.col("new")
    sums = cells.group_by(
        "row",
        topic=pl.when(lacking).then(pl.lit(NO_HISTORY)).otherwise("topic"),
        controlled=pl.col("controlled") & ~lacking,
    ).agg(pl.sum("effect"))
    words = _words(found, facts).with_columns(row=np.arange(rows))
    words = words.unpivot(index="row", variable_name="topic", value_name="words")
    return (
        sums.join(words, ["row", "topic"], "left")
        .with_columns(pl.coalesce("words", "topic"))
        .sort("row", -pl.col("effect").abs(), "topic")
    )


def strongest(table: pl.DataFrame, controlled: bool) -> pl.DataFrame:
    """Return each row's first few reasons of one sort, with the `change` that they make."""
    own = table.with_columns(change=pl.col("effect").exp() - 1).filter(
        pl.col("change").abs() >= _SMALLEST_CHANGE, controlled=controlled
    )
    place = pl.int_range(pl.len())
    return own.filter((place.over("row") if "row" in own else place) < _REASONS)


def _facts(data: Videos) -> pl.DataFrame:
    """Return each row's details, and the number and median counts of the `earlier` videos."""
    medians = pl.col("views", "likes", "dislikes").median().name.prefix("usual_")
    earlier = data.earlier.group_by("video").agg(medians, earlier=pl.len(), latest=pl.min("ago"))
    return data.rows.hstack(data.by_row(earlier))


def _words(found: Attribution, facts: pl.DataFrame) -> pl.DataFrame:
    """Return a column for each topic that has a value to show, with each row's words for it."""
    values = {}
    for name, column in sorted(dict(zip(found.names, found.values, strict=True)).items()):
        if unit := measure(name):
            shown = {"log": np.expm1, "ratio": np.exp}.get(unit.scale, np.asarray)(column[:, 0])
            values[topic(name)] = _written(pl.Series(shown, nan_to_null=True), unit.form)
    values |= {topic(name): own for name, own in _own_values(facts).items()}
    words = {name: name + ": " + value.fill_null(_UNKNOWN) for name, value in values.items()}
    for flag, statements in _FLAGS.items():
        name = topic(f"posting.{flag}")
        words[name] = pl.col(flag).replace_strict(
            [True, False], statements, default=f"{name}: {_UNKNOWN}"
        )
    return facts.select(**words)


def _own_values(facts: pl.DataFrame) -> dict[str, pl.Expr]:
    """Return each topic's value as a person would give it, by the name of one of its features."""
    clock, tags = pl.col("clock").dt, pl.col("tags").list
    seconds, title = pl.col("length").round().cast(pl.Int64), pl.col("title").replace("", None)
    shortened = title.str.replace(r"(?s)^(.{40}).+", "${1}\u2026")
    more_tags = pl.when(tags.len() > _TAGS).then(pl.format(" and {} more", tags.len() - _TAGS))
    first_tags = tags.head(_TAGS).list.join(", ").replace("", None).str.head(60)
    own = facts.select(pl.selectors.by_name("views", "likes", "comments", require_all=False))

    def characters(text: str) -> pl.Expr:
        return counted(facts[text].str.len_chars().replace(0, None), "character").fill_null("none")

    return {
        "posting.hour": clock.strftime("%H:%M"),
        "posting.weekday": clock.strftime("%A"),
        "posting.date": clock.strftime("%Y-%m-%d"),
        "posting.minutes": pl.format(
            "{}:{}", seconds // 60, (seconds % 60).cast(pl.String).str.zfill(2)
        ),
        "posting.title_length": characters("title"),
        "text.title": pl.format('"{}"', shortened).fill_null("none"),
        "text.description": characters("description"),
        "text.tags": (first_tags + more_tags.fill_null("")).fill_null("none"),
        "category.": pl.col("category_name"),
        "language.": pl.col("language"),
        "identity.channel": pl.coalesce("channel_name", "channel"),
        **{f"counts.{column.name}": _written(column, "{:,.0f}") for column in own},
        **({"age.days": pl.format("day {}", "days")} if "days" in facts else {}),
        "channel.median": _written(facts["usual_views"], "a median of {:,.0f}"),
        "channel.likes": _written(facts["usual_likes"], "a median of {:,.0f} likes"),
        "channel.dislikes": _written(facts["usual_dislikes"], "a median of {:,.0f}"),
        "channel.videos": counted(facts["earlier"], "earlier video").str.replace(
            f"^{LATEST} ", f"{LATEST} or more "
        )
        + " on record",
        "channel.days_since_last": "its latest is "
        + counted(facts["latest"].round().clip(1), "day")
        + " older",
    }


def _written(values: pl.Series, form: str) -> pl.Expr:
    texts = [None if value is None else form.format(value) for value in values]
    return pl.lit(pl.Series(texts, dtype=pl.String))
