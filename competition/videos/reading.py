"""One file of videos as a typed table, a row for each time that a video was counted."""

import tempfile
from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cache
from pathlib import Path

import polars as pl

from primetime.competition import limits
from primetime.competition.calendar import DAY, SECOND
from primetime.competition.column_names import column_key, names_utc
from primetime.competition.reading import cells
from primetime.competition.reading.finding import given_files
from primetime.competition.reading.opening import each_with_rows, open_table
from primetime.competition.reading.tables import DROP_HINT, ROW, EmptyError, Table
from primetime.competition.reading.values import durations, times
from primetime.competition.spec import VideoColumns, VideoSpec
from primetime.competition.videos import bilibili, headers
from primetime.competition.videos.collected import collected, is_sqlite
from primetime.competition.videos.headers import COUNTS, FLAGS
from primetime.runtime.digests import digest
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.progress import count, counted

TEXTS = ("channel", "channel_name", "category", "category_name", "title", "description", "language")
# 2021-12-13 UTC, when YouTube hid the dislikes and Kaggle's set of them was counted.
DISLIKES_HIDDEN = 1_639_353_600 * SECOND
_MANGLED_ID = r"^#\S+[?!]$|^#N/A$|^\d[.,]\d+E\+\d+$"
_PART_ID = rf"^({bilibili.ID})_(p?\d+)$"
_YEAR_DAY_MONTH = r"^(\d\d)\.(\d\d)\.(\d\d)$"
_LONGEST_TEXT = 1500
_TRUE = ("true", "1", "1.0", "yes", "wahr", "vrai", "verdadero")


@dataclass(frozen=True)
class Listing:
    """`rows` has every role, null where the file lacks it, and `visible`: when a count was known.

    Times are microseconds since 1970. `observed` is null where the file does not date its counts.
    """

    rows: pl.DataFrame
    timezone: str
    on_a_chart: bool
    notes: list[str]


def read_listing(
    path: Path,
    spec: VideoSpec,
    required: tuple[str, ...],
    scratch: Path,
    used: Container[str] = headers.NAMES,
) -> Listing:
    """Read the `used` roles of a file that lists videos."""
    if is_sqlite(path):
        with collected(path) as store:
            return listing_of(store.table(), path.name, spec, scratch, used)
    tally: Counter[str] = Counter()
    with open_table(path, headers.expected(spec.columns), scratch, spec) as table:
        columns = headers.positions(table, spec.columns, required)
        columns = {role: at for role, at in columns.items() if role in used}
        if (epoch := table.find("epoch")) is not None and headers.has_all(table, "extractor"):
            columns["counted"] = epoch
        batches, tally["cut"] = [], bool(table.cut)
        dropped = (lambda rows: tally.update(bad=rows)) if spec.bad_rows == "drop" else None
        for batch in table.batches(columns, dropped):
            batches.append(_as_texts(batch))
            limits.check(sum(map(len, batches)), limits.VIDEO_ROWS, "rows of videos", "Use fewer.")
        if not sum(map(len, batches)):
            error = PrimetimeError if tally["bad"] or table.cut else EmptyError
            raise error(f"{table.name} has a header but no videos. Download it again.")
        absent = (
            pl.lit(None, pl.String).alias(role)
            for role in (*headers.NAMES, "counted")
            if role not in columns
        )
        text = _whole_videos(pl.concat(batches).with_columns(absent))
        bv_ids = text["id"].str.contains(f"^{bilibili.ID}$").sum()
        is_bilibili = headers.is_bilibili(table) or bv_ids > len(text) / 2
        zone = spec.timezone or (bilibili.TIMEZONE if is_bilibili else "UTC")
        rows = _typed(table, columns, text, spec, zone, tally, required)
    kaggles = headers.has_all(table, "published_at", "view_count", "dislikes")
    if kaggles and not spec.observed_at and (rows["published"] < DISLIKES_HIDDEN + DAY).all():
        rows = rows.with_columns(counted=pl.lit(DISLIKES_HIDDEN, pl.Int64))
    notes = {
        "cut": f"{path.name} is cut off inside its last record, which is left out.",
        "bad": f"Dropped {count(tally['bad'], 'row')} of {path.name} that could not be read.",
        "mangled": f"{count(tally['mangled'], 'id')} in {path.name} were lost to a spreadsheet. "
        "Those videos are told apart by title, channel and time, and named lost-....",
    }
    on_a_chart = headers.has_all(table, "trending_date") or headers.has_all(table, "country")
    return Listing(rows, zone, on_a_chart, [note for kind, note in notes.items() if tally[kind]])


def read_listings(
    paths: Sequence[Path],
    spec: VideoSpec,
    required: tuple[str, ...],
    scratch: Path,
    used: Container[str] = headers.NAMES,
) -> list[Listing]:
    """Read files and folders of parts, without the empty ones."""
    files = counted(given_files(paths))
    return each_with_rows(lambda path: read_listing(path, spec, required, scratch, used), files)


def listing_of(
    snapshots: pl.DataFrame,
    name: str,
    spec: VideoSpec,
    scratch: Path,
    used: Container[str] = headers.NAMES,
) -> Listing:
    """Return the listing of snapshots that `collect` stored, whose columns need no names."""
    if snapshots.is_empty():
        raise PrimetimeError(f"{name} has no snapshots yet. `primetime collect` adds them.")
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        snapshots.write_parquet(file := Path(folder) / name)
        own = spec.model_copy(update={"columns": VideoColumns(), "duration_unit": None})
        listing = read_listing(file, own, ("id", "published"), scratch, used)
    # These times are exact, however few there are.
    rows = listing.rows.with_columns(visible="observed")
    return replace(listing, rows=rows, on_a_chart=not snapshots["chart"].has_nulls())


def _as_texts(batch: pl.DataFrame) -> pl.DataFrame:
    """Return all but the typed times as text, in one spelling and of a bounded length."""
    texts = (cells.as_text(c) for c in batch.drop(ROW) if not c.dtype.is_temporal())
    tidy = cells.composed(pl.selectors.string()).str.head(_LONGEST_TEXT)
    return batch.with_columns(texts).with_columns(tidy)


def _whole_videos(text: pl.DataFrame) -> pl.DataFrame:
    """Replace the parts of each Bilibili video with the video, whose length is then unknown.

    yt-dlp prints a row for each part, "BV..._p2", and for each scene of an interactive video,
    "BV..._123". All have the whole video's counts.
    """
    video, part = (pl.col("id").str.extract(_PART_ID, group) for group in (1, 2))
    is_whole, is_scene, title = part.is_null(), ~part.str.starts_with("p"), pl.col("title")
    if text.select(is_whole.all()).item():
        return text
    mark = pl.format(" p{} ", part.str.strip_prefix("p").str.zfill(2))
    # Each row of the first part stays, since a file may hold several days' counts.
    first = part.sort_by(part.str.len_bytes(), part).first().over(video)
    return text.filter(is_whole | (part == first)).with_columns(
        id=pl.coalesce(video, "id"),
        length=pl.when(is_whole).then("length"),
        title=pl.when(is_whole)
        .then(title)
        .when(is_scene)
        .then(title.str.replace("^(.*) - .*", "$1"))
        .otherwise((title + " ").str.split(mark).list.first().str.strip_chars()),
        # A scene's description begins with a line of JSON about its choices.
        description=pl.when(is_scene)
        .then(pl.col("description").str.replace(r"^\{.*\n?", ""))
        .otherwise("description"),
    )


def _typed(
    table: Table,
    columns: dict[str, int],
    text: pl.DataFrame,
    spec: VideoSpec,
    zone: str,
    tally: Counter[str],
    required: tuple[str, ...],
) -> pl.DataFrame:
    typed = {
        role: _moments(table, columns, text, role, spec, zone) for role in ("published", "observed")
    }
    typed |= zip(
        COUNTS, cells.whole_numbers([text[role] for role in COUNTS], table.separator), strict=True
    )
    # Excel takes Bilibili's 66:18 for hours and minutes, and saves it as 66:18:00.
    resaved = r"^(2[4-9]|[3-9]\d|\d{3,}):(\d\d):00$" if headers.is_bilibili(table) else "^()():$"
    lengths = text["length"]
    if lengths.dtype == pl.String:
        lengths = lengths.str.replace(resaved, "${1}:${2}")
        lengths = cells.ungrouped(lengths) if table.may_group_with_points else lengths
    typed["length"] = durations.seconds(lengths, table.separator, spec.duration_unit or "s")
    if "length" in columns:
        _check_unit(table, columns["length"], text, typed["length"], spec)
    faults = {"id": (text["id"].is_null(), "Expected a video's id.")}
    for role, values in typed.items():
        if role in ("published", "observed"):
            given = text[role].is_not_null() | (role in required)
            faults[role] = (values.is_null() & given, times.expected(spec.time_format))
        else:
            bad = values.is_null() & ~cells.is_missing(text[role])
            faults[role] = (bad, "Expected a number.")
            for row, cell in (
                text.filter(bad).select(ROW, role).head(1000).rows() if role in COUNTS else ()
            ):
                if advice := cells.two_meanings(cell):
                    raise table.bad_cell(row, columns[role], cell, advice)
    if (too_early := (typed["observed"] < typed["published"] - 2 * DAY).fill_null(False)).any():
        bad, advice = faults["observed"]
        first_is_early = too_early[(bad | too_early).arg_true()[0]]
        early = "That is before the video was published; a spreadsheet may have changed the date."
        faults["observed"] = (bad | too_early, early if first_is_early else advice)
    for role, (bad, advice) in faults.items():
        if spec.bad_rows == "stop" and bad.any():
            row, value = text.filter(bad).select(ROW, role).row(0)
            raise table.bad_cell(row, columns[role], value, f"{advice} {DROP_HINT}")
    rows = text.with_columns(**typed).filter(~pl.any_horizontal(bad for bad, _ in faults.values()))
    tally["bad"] += len(text) - len(rows)
    # A date without a time may mean any hour of that day.
    dates_only = (
        len(rows)
        and "observed" in columns
        and (rows["observed"].drop_nulls() % DAY).n_unique() <= 2
    )
    # Rounded ids would make one channel of several, so those go by their names.
    rows = rows.with_columns(
        pl.when(~pl.col("channel").str.contains(cells.ROUNDED_ID)).then("channel")
    )
    return rows.select(
        *TEXTS,
        "published",
        "observed",
        *_known_counts(spec),
        *(pl.col(flag).str.to_lowercase().is_in(_TRUE) for flag in FLAGS),
        id=_whole_ids(rows, tally),
        length=pl.when(pl.col("length") > 0).then("length"),
        tags=tag_lists(rows["tags"], columns.get("tags") in table.lists),
        visible=pl.col("observed") + (DAY if dates_only else 0),
        counted=pl.col("counted").cast(pl.Int64, strict=False) * SECOND,
    ).with_columns(cells.plain_integers(rows[role]) for role in ("channel", "category"))


def _moments(
    table: Table, columns: dict[str, int], text: pl.DataFrame, role: str, spec: VideoSpec, zone: str
) -> pl.Series:
    if role not in columns:
        return pl.repeat(None, len(text), dtype=pl.Int64, eager=True)
    given, at = text[role], columns[role]
    zone = "UTC" if names_utc(table.header[at]) else zone
    if given.dtype == pl.String and column_key(table.header[at]) == "trendingdate":
        turned = given.str.replace(_YEAR_DAY_MONTH, "20${1}-${3}-${2}")
        dates = turned.filter(given.str.contains(_YEAR_DAY_MONTH).fill_null(False))
        given = given if dates.str.to_date("%F", strict=False).has_nulls() else turned

    @cache
    def day_first() -> bool:
        if spec.day_first is not None:
            return spec.day_first
        both = [
            name
            for name in ("published", "observed")
            if name != role and text[name].dtype == pl.String
        ]
        others = [text[name].str.replace(_YEAR_DAY_MONTH, "") for name in both]
        return times.settled_order(table, at, [(text[ROW], each) for each in (given, *others)])

    # time_format is for the columns that it fits, since a file's two are often spelled apart.
    fitting = [
        name
        for name in ("published", "observed")
        if spec.time_format
        and not text[name].dtype.is_temporal()
        and times.TimeReader(zone, None, bool, spec.time_format)(
            text[name].drop_nulls().head(100)
        ).count()
    ]
    if spec.time_format and (role in fitting or not fitting):
        return times.TimeReader(zone, table.separator, day_first, spec.time_format)(text[role])
    moments = times.TimeReader(zone, table.separator, day_first)(given)
    if (early := (moments.abs() < times.EARLIEST).fill_null(False)).sum() > len(text) / 2:
        row, cell = text.filter(early).select(ROW, role).row(0)
        raise table.bad_cell(row, at, cell, times.AROUND_1970)
    return moments


def _check_unit(
    table: Table, at: int, text: pl.DataFrame, seconds: pl.Series, spec: VideoSpec
) -> None:
    """Stop if most videos would last over a day, or their lengths are named for another unit."""
    long = (seconds > DAY / SECOND).fill_null(False)
    named = not spec.duration_unit and durations.unit_in_name(table.header[at])
    if long.sum() > max(seconds.count() / 2, 10) or (named and seconds.count()):
        row, cell = (
            text.filter(long if long.any() else seconds.is_not_null()).select(ROW, "length").row(0)
        )
        raise table.bad_cell(row, at, cell, f"These do not look like seconds. {durations.SET_UNIT}")


def _known_counts(spec: VideoSpec) -> list[pl.Expr]:
    """Return the counts, with null for each 0 that means disabled or hidden, as 0 views does."""

    def off(flag: str) -> pl.Expr:
        return pl.col(flag).str.to_lowercase().is_in(_TRUE).fill_null(False)

    late = bool(spec.observed_at and spec.observed_at.date() > date(2021, 12, 13))
    undated = (pl.col("published") >= DISLIKES_HIDDEN + DAY) | late
    hidden = (pl.col("dislikes") == 0) & (pl.col("observed") >= DISLIKES_HIDDEN).fill_null(undated)
    unknown = {
        "views": pl.col("views") == 0,
        "likes": off("ratings_disabled"),
        "dislikes": off("ratings_disabled") | hidden,
        "comments": off("comments_disabled"),
        "onscreen": pl.lit(False),
    }
    return [pl.when((pl.col(role) >= 0) & ~unknown[role]).then(role).alias(role) for role in COUNTS]


def _whole_ids(rows: pl.DataFrame, tally: Counter[str]) -> pl.Series:
    lost = rows["id"].str.contains(_MANGLED_ID)
    tally["mangled"] = int(lost.sum())
    marks = rows.filter(lost).select("title", "channel", "channel_name", "published").rows()
    ids = rows["id"].str.strip_prefix("'")
    return (
        ids.scatter(lost.arg_true(), [f"lost-{digest(mark)[:10]}" for mark in marks])
        if marks
        else ids
    )


def tag_lists(tags: pl.Series, were_lists: bool = False) -> pl.Series:
    """Split tags at |, commas or spaces, whichever is commonest in the file.

    A few rows cannot show that it is spaces.
    """
    tags = tags.str.to_lowercase().str.replace_all('"', "").str.replace(r"^\[none\]$", "")
    marks = [
        mark for mark in "|," if tags.str.contains(mark, literal=True).sum() > tags.count() / 10
    ]
    tag = pl.element().str.strip_chars()
    return (
        tags.fill_null("")
        .str.split("|" if were_lists else [*marks, " " if tags.count() >= 20 else "|"][0])
        .list.eval(tag.filter(tag != ""))
    )
