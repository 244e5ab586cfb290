"""Find which of a folder's tables are a log of events, from all of their rows."""

import glob
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from os.path import relpath
from pathlib import Path, PurePosixPath

import polars as pl
import tomli_w

from primetime.competition.column_names import column_key
from primetime.competition.detection.guessing import (
    PICK_ONE,
    Guess,
    Proposal,
    Survey,
    column_places,
)
from primetime.competition.detection.layouts import Files, Layout, named_batches
from primetime.competition.detection.profiles import profiles
from primetime.competition.reading.finding import SUBMISSION_STEM, TABLE, find_files
from primetime.competition.reading.formats.parts import partitions
from primetime.competition.reading.opening import open_table
from primetime.competition.reading.tables import SEPARATOR_HINT
from primetime.competition.spec import SPEC_FILE
from primetime.runtime import progress
from primetime.runtime.errors import PrimetimeError

_WORDS = "a log without labels"


@dataclass(frozen=True)
class Export:
    """The files of one table, with their bytes, and what they hold or why they cannot be read."""

    names: list[str]
    size: int
    survey: Survey
    error: PrimetimeError | None = None

    @property
    def has_named_users(self) -> bool:
        return any(column.rank("user") is not None for column in self.survey.users)

    @property
    def evidence(self) -> str:
        if self.error:
            return f"cannot be read: {self.error}"
        user, columns = self.survey.users[0], ", ".join(c.name for c in self.survey.columns[:8])
        return f"{self.survey.rows:,} rows, {user.distinct:,} distinct {user.name}; has {columns}"


def plain_log(files: Files, events: list[str]) -> tuple[Layout, Proposal, list[str]]:
    """Return the folder's log, what was guessed about it, and the other tables.

    `events` are the log's files, if the user has named them.
    """
    chosen = [
        Path(relpath(file, files.folder)) for file in find_files(files.folder, events, "events")
    ]
    tables = [*files.seen, *files.errors]
    parts = [[file.as_posix() for file in chosen]] if chosen else parts_of(files)
    if not parts:
        raise PrimetimeError(
            f"{files.folder} holds no CSV, JSON, Parquet or Excel file with rows. Unzip the data "
            "into it, or try `primetime simulate` on a new folder."
        )
    with progress.step("Looking through the files", sum(map(len, parts)), quiet=True):
        exports = sorted((surveyed(files, names) for names in parts), key=lambda e: -e.size)
        logs = _logs(exports)
        logs += [rival for log in logs if not events for rival in _rivals_within(log, files)]
    if len(logs) > 1:
        candidates = tuple((patterns_of(log.names, files), log.evidence) for log in logs)
        return (_WORDS, {}), Proposal({"events": Guess(PICK_ONE, "", candidates)}), []
    log = (logs or exports)[0]
    if not (proposal := log.survey.as_log()):
        columns = ", ".join(column.name[:40] for column in log.survey.columns[:12])
        raise log.error or PrimetimeError(
            f"{log.names[0]}: no column of users with a column of times among {columns}. "
            f"Describe the data in {files.folder / SPEC_FILE}, like this:\n\n"
            f'{tomli_w.dumps({"events": log.names[0]})}timezone = "UTC"\n\n[columns]\n'
            'user = "its column of users"\ntime = "its column of times"'
        )
    others = [name for name in tables if name not in log.names]
    return (_WORDS, {"events": patterns_of(log.names, files)}), proposal, others


def _logs(exports: list[Export]) -> list[Export]:
    """Return the exports that could be the log. They are given, and come back, largest first."""
    logs = [export for export in exports if export.survey.users and export.survey.times]
    # A table of users may have a date too, but it has each user once.
    logs = [log for log in logs if any(user.repeats for user in log.survey.users)] or logs
    if not logs:
        return []
    # What cannot be read, or names no users, is a side table if it is smaller than a log that does.
    surest = next((log for log in logs if log.has_named_users), logs[-1])
    return [
        export
        for export in exports
        if (export in logs and export.has_named_users)
        or ((export in logs or export.error) and export.size >= surest.size)
    ]


def _rivals_within(log: Export, files: Files) -> list[Export]:
    """Return a log's differently named files, if they cover the same users at the same time.

    Such files, as plays.csv and likes.csv, may hold different things under the same columns.
    """
    groups: dict[str, list[str]] = {}
    for name in log.names:
        groups.setdefault(_unnumbered(name), []).append(name)
    if len(groups) == 1 or log.error:
        return []
    pieces = [surveyed(files, names) for names in groups.values()]
    pieces = [piece for piece in pieces if piece.survey.users and piece.survey.times]
    times = (piece.survey.times[0].moments for piece in pieces)
    spans = sorted(tuple(own.drop_nulls().sort()[[0, -1]]) for own in times if own is not None)
    if not any(start < end for (_, end), (start, _) in pairwise(spans)):
        return []
    users = sum(piece.survey.users[0].distinct for piece in pieces)
    return pieces if users > 1.02 * log.survey.users[0].distinct else []


def _unnumbered(name: str) -> str:
    """Return what the names of numbered parts share: no ending, partition, number or job's id."""
    return re.sub(rf"(?i){TABLE}$|=[^/]*|(?<![a-z])[a-f]*\d[\da-f]*|[\W\d_]", "", name)


def parts_of(files: Files) -> list[list[str]]:
    """Return the files, grouped into the parts of each export."""
    columns = {name: set(map(column_key, seen.columns)) for name, seen in files.seen.items()}

    def alike(first: str, second: str) -> bool:
        one, other = columns[first], columns[second]
        if one == other and not files.seen[first].survey.header:
            return True
        # Numbered parts may lack a header, gain a column, or in JSON each have their rare fields.
        fit = one <= other or other <= one or not files.seen[first].is_delimited
        return fit and _unnumbered(first) == _unnumbered(second)

    groups: list[list[str]] = []
    for name in files.seen:
        if group := next((group for group in groups if alike(group[0], name)), None):
            group.append(name)
        else:
            groups.append([name])
    return groups + [[name] for name in files.errors]


def surveyed(files: Files, names: list[str], any_year: bool = False) -> Export:
    """Read all the rows of an export's files."""
    size = sum((files.folder / name).stat().st_size for name in names)
    header = files.seen[names[0]].survey.header if names and names[0] in files.seen else []
    spec = files.spec.model_copy(update={"header": tuple(header)}) if header else files.spec
    spellings: dict[str, str] = {}

    def batches() -> Iterator[pl.DataFrame]:
        for name in names:
            with open_table(files.folder / name, [*files.expected, *header], spec=spec) as table:
                places = column_places(table, spec)[0]
                # Parts may spell a name in different ways, and the first one's spelling counts.
                shared = {spellings.get(column_key(n), n): at for n, at in places.items()}
                spellings.update({column_key(n): n for n in shared})
                yield from named_batches(table, shared)
            progress.advance(1)

    try:
        survey = Survey(profiles(batches()), header, spec, any_year)
    except PrimetimeError as error:
        return Export(names, size, Survey([], header, spec), error)
    first = survey.columns[0].name if survey.columns else ""
    if "::" in first or (len(survey.columns) == 1 and re.search(r"\w\W+\w", first)):
        unsplit = PrimetimeError(f'{names[0]}: a column is named "{first[:60]}". {SEPARATOR_HINT}')
        return Export(names, size, Survey([], header, spec), unsplit)
    return Export(names, size, survey)


def patterns_of(names: list[str], files: Files) -> list[str]:
    """Return names for these files that also catch further parts, but no other file."""
    own = set(names)
    others = [SPEC_FILE, *(n.as_posix() for n in files.names if n.as_posix() not in own)]
    others = [name for name in others if not name.startswith(SUBMISSION_STEM)]
    patterns = set()
    for path in map(PurePosixPath, names):
        many = PurePosixPath(glob.escape(str(path.parent))) / f"*{path.suffix}"
        pattern = many if len(names) > 1 else path
        if depth := len(partitions(Path(path))):
            top = path.parents[depth]
            pattern = top if top.name else PurePosixPath(path.parts[0].partition("=")[0] + "=*")
        catches = any(PurePosixPath(other).match(str(pattern)) for other in others)
        patterns.add(str(path if catches else pattern))
    return sorted(patterns)
