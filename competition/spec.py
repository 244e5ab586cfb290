"""competition.toml, read and checked."""

import codecs
import re
import tomllib
from collections.abc import Callable
from datetime import date, datetime, time
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar
from zoneinfo import available_timezones

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from primetime.competition import limits
from primetime.competition.calendar import zone
from primetime.competition.column_names import column_key, names_utc
from primetime.competition.spans import Span, parse_duration
from primetime.runtime.errors import PrimetimeError, unknown

SPEC_FILE = "competition.toml"


def _zone(name: str) -> str:
    if name.upper() == "UTC":
        return "UTC"
    zones = {known.lower(): known for known in available_timezones()}
    if (found := zones.get(name.strip().lower().replace(" ", "_"))) is None:
        raise ValueError('Expected a time zone such as "UTC" or "Asia/Taipei"')
    return found


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, UnicodeError):
        raise ValueError('Expected an encoding such as "utf-8", "big5" or "cp1252"') from None
    return codecs.lookup(name).name.removesuffix("-sig")


def _separator(text: str) -> str:
    if not text or re.search(r'[^\W_]|["\r\n]', text):
        raise ValueError('Expected the marks between two cells, such as "::", or " " for spaces')
    return text.strip(" ") or " "


def _time_format(pattern: str) -> str:
    if not re.search("%[YyGFDxcs+]", pattern):
        raise ValueError('Expected a strftime pattern with a year, such as "%d.%m.%Y %H:%M"')
    return pattern


def _clock(value: Any) -> Any:
    return re.sub(r"^(\d):", r"0\1:", value.strip()) if isinstance(value, str) else value


def _seconds(value: Any) -> Any:
    return parse_duration(value) if isinstance(value, str) else value


Zone = Annotated[str, AfterValidator(_zone)]
Patterns = Annotated[tuple[str, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


class Columns(BaseModel):
    """The log's own name for each column. Only `user` and `time` must exist."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    user: str = "user_id"
    time: str = "event_time"
    item: str = "title_id"
    duration: str = "played_duration"
    session: str = "session_id"
    platform: str = "platform"
    connection: str = "internet_connection_type"
    simulcast: str = "title_in_simulcast"


class FileKeys(BaseModel):
    """The keys that say what a file cannot say itself."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    encoding: Annotated[str, AfterValidator(_encoding)] = "utf-8"
    separator: Annotated[str, AfterValidator(_separator)] | None = None
    header: tuple[str, ...] = ()
    time_format: Annotated[str, AfterValidator(_time_format)] | None = None
    day_first: bool | None = None

    @property
    def own_reading(self) -> dict[str, Any]:
        """Return the reading keys that were given. They replace the competition's."""
        return {key: getattr(self, key) for key in READING_KEYS if key in self.model_fields_set}


class ReadingKeys(FileKeys):
    """All keys on how to read a file, with those that only a log needs."""

    time_is: Literal["end", "start"] = "end"
    # None reads numbers as seconds, as "s" does, but does not settle what is ambiguous.
    duration_unit: Literal["ns", "us", "ms", "s", "min", "h", "d"] | None = None
    bad_rows: Literal["stop", "drop"] = "stop"
    where: Annotated[str, AfterValidator(lambda text: text.strip() or None)] | None = None


READING_KEYS = tuple(ReadingKeys.model_fields)


class TableSpec(FileKeys):
    """A side table's files, and how to read them."""

    files: Patterns = Field(min_length=1)


class TitleTableSpec(TableSpec):
    """The table of titles, with the columns that hold a title's name and its release."""

    name: str | None = None
    released: str | None = None


def _long_form(table: Any) -> Any:
    return table if isinstance(table, dict | TableSpec) else {"files": table} if table else None


class Tables(BaseModel):
    """The side tables: files with one row a user, and one row a title."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    users: Annotated[TableSpec | None, BeforeValidator(_long_form)] = None
    titles: Annotated[TitleTableSpec | None, BeforeValidator(_long_form)] = None


class LogSpec(ReadingKeys):
    """A further log's files, its own names for columns, and how to read it."""

    events: Patterns = Field(min_length=1)
    columns: Columns = Columns()


def _log_name(name: str) -> str:
    if not re.fullmatch(r"\w+", name):
        raise ValueError("Expected a name of letters, digits and _, as in [logs.payments]")
    return name


def _with_events(log: Any) -> Any:
    return log if isinstance(log, dict | LogSpec) else {"events": log}


class Common(ReadingKeys):
    """The keys of competition.toml that every kind has."""

    # Defaults that `init` writes out, because users most often have to change them.
    shown_defaults: ClassVar[dict[str, Any]] = {}

    kind: str = ""
    folds: int = Field(5, ge=2, le=50)
    seed: int = Field(0, ge=0, lt=2**30)
    device: Literal["auto", "cpu", "gpu"] = "auto"

    @property
    def other_reading(self) -> list[dict[str, Any]]:
        """Return the keys that change how files are read, for a fingerprint. Usually none do."""
        usual = {"encoding": "utf-8", "header": (), "time_is": "end", "duration_unit": "s"}
        keys = {key: getattr(self, key) for key in (*usual, "time_format", "separator", "where")}
        changed = {key: value for key, value in keys.items() if value and value != usual.get(key)}
        return [changed] if changed else []

    @property
    def inputs(self) -> list[str]:
        """Return the names and globs of all input files."""
        raise NotImplementedError


def cutoff_is_a_date(keys: Any) -> bool:
    """Return whether the keys, as they were typed, have a cutoff without a time of day."""
    day = keys.get("cutoff") if isinstance(keys, dict) else None
    return isinstance(day, date | str) and len(str(day).strip()) == len("2022-09-17")


class Spec(Common):
    """The keys for slots; docs/data.md explains each."""

    shown_defaults = {"timezone": "UTC", "slot_starts": ["01:00", "09:00", "17:00", "21:00"]}

    events: Patterns = ()
    history: Patterns = ()
    labels: Patterns = ()
    target_events: Patterns = ()
    sample: str | None = None
    cutoff: datetime | None = None
    timezone: Zone = "UTC"
    audience_timezone: Zone | None = None
    slot_starts: tuple[Annotated[time, BeforeValidator(_clock)], ...] = Field(
        (time(1), time(9), time(17), time(21)), min_length=1, max_length=limits.SLOTS_A_DAY
    )
    active_within: Annotated[Span, BeforeValidator(Span.parse)] | None = None
    silent_days: Literal["missing", "real"] = "missing"
    history_weeks: int | None = Field(None, ge=1, le=limits.WEEKS)
    max_duration: Annotated[float, BeforeValidator(_seconds)] = Field(86400, gt=0, le=7 * 86400)
    metric: str | None = None
    higher_is_better: bool | None = None
    # Set by `folds = "folds.csv"`.
    folds_file: str | None = None
    ignore: Patterns = ()
    known_ahead: Patterns = ()
    columns: Columns = Columns()
    tables: Tables = Tables()
    logs: dict[
        Annotated[str, AfterValidator(_log_name)], Annotated[LogSpec, BeforeValidator(_with_events)]
    ] = {}

    @model_validator(mode="before")
    @classmethod
    def _own_folds(cls, keys: Any) -> Any:
        folds = keys.get("folds") if isinstance(keys, dict) else None
        if not isinstance(folds, str) or folds.strip().isdigit():
            return keys
        return {key: value for key, value in keys.items() if key != "folds"} | {"folds_file": folds}

    @field_validator("slot_starts")
    @classmethod
    def _distinct(cls, starts: tuple[time, ...]) -> tuple[time, ...]:
        if len(set(starts)) < len(starts) or any(start.tzinfo for start in starts):
            raise ValueError('Expected different times of day without a zone, such as "09:00"')
        return starts

    @model_validator(mode="wrap")
    @classmethod
    def _date_means_first_slot(cls, keys: Any, validate: Callable[[Any], Self]) -> Self:
        spec = validate(keys)
        if spec.cutoff and cutoff_is_a_date(keys):
            vars(spec)["cutoff"] = datetime.combine(spec.cutoff, spec.slot_starts[0])
        return spec

    @model_validator(mode="after")
    def _has_data(self) -> Self:
        if not self.events and not self.history:
            raise ValueError('Name the log, as in events = ["log.csv"], or light data in history')
        if self.where and not self.events:
            raise ValueError("where is for the rows of a log, and light data has none. Remove it")
        return self

    @property
    def inputs(self) -> list[str]:
        single, tables = [self.sample, self.folds_file], [t.files for _, t in self.tables if t]
        named: tuple[Any, ...] = (
            self.events,
            self.history,
            self.labels,
            self.target_events,
            single,
            *tables,
        )
        named += (*(log.events for log in self.logs.values()), getattr(self, "test", ()))
        return [pattern for patterns in named for pattern in patterns if pattern]

    @property
    def other_reading(self) -> list[dict[str, Any]]:
        has_own_zone = names_utc(self.columns.time) and self.timezone != "UTC"
        return super().other_reading + ([{"time_zone": "UTC"}] if has_own_zone else [])

    @property
    def slots(self) -> int:
        """Return the number of slots in a week."""
        return 7 * len(self.slot_starts)

    @property
    def outputs(self) -> int:
        """Return how many values are predicted for each user."""
        return self.slots

    def is_used(self, column: str) -> bool:
        """Return whether `ignore` leaves a column in. Case and punctuation do not count."""
        return column_key(column) not in map(column_key, self.ignore)

    @property
    def local_cutoff(self) -> datetime | None:
        """Return the cutoff on the clock of `timezone`."""
        if self.cutoff is None or self.cutoff.tzinfo is None:
            return self.cutoff
        return self.cutoff.astimezone(zone(self.timezone)).replace(tzinfo=None)


class VideoColumns(BaseModel):
    """The file's own name for each column, where it is none of the known ones."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    id: str | None = Field(default=None, validation_alias=AliasChoices("id", "video", "video_id"))
    published: str | None = Field(
        default=None, validation_alias=AliasChoices("published", "published_at")
    )
    observed: str | None = Field(
        default=None, validation_alias=AliasChoices("observed", "observed_at")
    )
    views: str | None = Field(default=None, validation_alias=AliasChoices("views", "plays"))
    likes: str | None = None
    dislikes: str | None = None
    comments: str | None = None
    onscreen: str | None = None
    channel: str | None = None
    channel_name: str | None = None
    category: str | None = None
    category_name: str | None = None
    title: str | None = None
    description: str | None = None
    tags: str | None = None
    length: str | None = None
    language: str | None = None
    live: str | None = None
    licensed: str | None = None
    for_kids: str | None = None
    captions: str | None = None
    comments_disabled: str | None = None
    ratings_disabled: str | None = None


class VideoSpec(Common):
    """The keys for videos; docs/videos.md explains each."""

    videos: Patterns = ()
    folds: int = Field(4, ge=2, le=20)
    test_from: datetime | None = None
    observed_at: datetime | None = None
    timezone: Zone | None = None
    settle_days: float = Field(30, ge=0, le=3650)
    population: str | None = None
    columns: VideoColumns = VideoColumns()

    @field_validator("where")
    @classmethod
    def _has_no_log(cls, condition: str | None) -> None:
        if condition:
            raise ValueError("It is for a log of events, and not for videos. Remove it")

    @property
    def inputs(self) -> list[str]:
        return list(self.videos)


S = TypeVar("S", bound=Common)


def read_keys(folder: Path) -> dict[str, Any]:
    """Return the keys of the folder's competition.toml, in lower case and not yet checked."""
    try:
        keys = _lower(tomllib.loads((folder / SPEC_FILE).read_text(encoding="utf-8-sig")))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise PrimetimeError(
            f"{SPEC_FILE}: {error}. Expected TOML in UTF-8, with text in straight quotes."
        ) from None
    return keys | {"kind": str(keys.get("kind", "")).strip().lower()}


def read_spec(folder: Path, model: type[S]) -> S:
    """Return the folder's competition.toml, checked against the keys of its kind."""
    try:
        return model.model_validate(read_keys(folder))
    except ValidationError as error:
        text = (folder / SPEC_FILE).read_text(encoding="utf-8-sig")
        raise PrimetimeError(_explain(error, text, model)) from None


def _lower(table: dict[str, Any]) -> dict[str, Any]:
    return {key.lower(): _lower(v) if isinstance(v, dict) else v for key, v in table.items()}


def _explain(error: ValidationError, text: str, model: type[Common]) -> str:
    problem = error.errors()[0]
    path = [part for part in problem["loc"] if isinstance(part, str)]
    message = problem["msg"].removeprefix("Value error, ").replace("Input should be", "Expected")
    if not path:
        return f"{SPEC_FILE}: {message}."
    key = path[-1]
    section = ".".join(path[:-1])
    if problem["type"] == "missing":
        return f'{SPEC_FILE}: [{section}] lacks {key}. Add {key} = "...".'
    start = max(text.lower().find(f"[{section}]"), 0) if section else 0
    found = re.compile(rf"(?im)^[ \t\[]*{re.escape(key)}\b").search(text, start)
    line = text.count("\n", 0, found.start()) + 1 if found else None
    where = f"{SPEC_FILE}, line {line}" if line else SPEC_FILE
    if problem["type"] != "extra_forbidden":
        return f'{where}: {key} is "{problem["input"]}". {message}.'
    if len(path) > 1 and key in model.model_fields:
        return f"{where}: {key} stands under [{section}]. Move it above that line."
    table: Any = model.model_fields[path[0]].annotation if len(path) > 1 else model
    if len(path) > 2:
        table = {"tables": TableSpec, "logs": Columns if len(path) > 3 else LogSpec}[path[0]]
    other_kind = (
        "" if re.search(r"(?im)^kind", text) else " Or say which kind of competition it is."
    )
    return f"{where}: {unknown('key', key, table.model_fields)}{other_kind}"
