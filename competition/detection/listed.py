"""Recognise the usual Kaggle folder: train, test, a sample, logs and tables."""

import re
from collections.abc import Iterable, Sequence
from copy import deepcopy
from pathlib import PurePosixPath
from typing import Any

from primetime.competition import limits
from primetime.competition.calendar import clock
from primetime.competition.column_names import column_key
from primetime.competition.detection.drafts import Draft, OpenChoiceError
from primetime.competition.detection.guessing import Column, Guess, Survey, preferring
from primetime.competition.detection.layouts import Files
from primetime.competition.detection.plain_log import Export, parts_of, patterns_of, surveyed
from primetime.competition.reading import cells
from primetime.competition.reading.finding import TABLE, find_files
from primetime.competition.spec import SPEC_FILE
from primetime.runtime import progress
from primetime.runtime.errors import PrimetimeError

_SAMPLE = r"^sample\.|sample.?sub|._submission"
_LABELS = "train|label|truth"
_NUMBER = r"(?<![a-z])(v|[a-f]*)\d[\da-f]*"
_CUTOFF = r"(?i)cut.?off|as.?of\b"
# The metrics of each kind that score one answer for a row, and not chances.
_OF_ANSWERS = {"binary": ("accuracy", "f1"), "classes": ("accuracy", "macro_f1")}
_YES_OR_NO = {"0", "1", "0.0", "1.0", "true", "false", "yes", "no", "t", "f", "y", "n"}
# Up to this many whole numbers may be the codes of classes.
_FEW = 20


def listed_rows(files: Files, given: dict[str, Any]) -> Draft | None:
    """Propose competition.toml, or return None unless a labels file has one answer a row.

    `given` are the keys that the user has set or picked. They stay as they are.
    """
    draft = Draft({"timezone": "UTC"} | deepcopy(given))
    if not (_named(files, _SAMPLE) and _named(files, _LABELS)):
        return None
    try:
        with progress.step("Looking through the files", len(files.seen), quiet=True):
            return draft if _propose(files, draft) else None
    except OpenChoiceError:
        return draft


def _propose(files: Files, draft: Draft) -> bool:
    """Fill the draft, and return whether the files are those of such a competition."""
    if not (found := _row_files(files, draft)):
        return False
    sample, labels, test = found
    id_name, *asked = files.seen[sample.names[0]].columns
    others = _exports(files, [*labels.names, *test.names, *_named(files, _SAMPLE)])
    dated = [export for export in others if _event_times(export.survey)]
    if not dated and labels.survey.times:
        return False  # The file named "train" may be a log itself.
    _check_usable(labels, sample.names[0], id_name, has_log=bool(dated))
    own = [c for c in labels.survey.columns if c is not labels.survey.column(id_name)]
    only = [c for c in own if not test.survey.column(c.name)]
    answers = preferring(only or own, lambda c: c is labels.survey.column(asked[0]))
    name = draft.settle("rows.answer", _options(answers) if own[1:] else []) or answers[0].name
    answer = labels.survey.column(name)
    if not answer or not _kind(draft, answer, sample.survey, len(asked)):
        return False
    user = _user(draft, [c for c in labels.survey.columns if c is not answer], id_name, dated)
    own = [c for c in own if c not in (answer, labels.survey.column(user))]
    if rest := [c.name for c in own if c in only]:
        draft.choose("ignore", [(rest, "the rows to predict lack these")])
    if has_own_id := column_key(user) != column_key(id_name):
        draft.choose("rows.id", [(id_name, f"the first column of {sample.names[0]}")])
    logs = preferring([e for e in dated if e.survey.column(user)], lambda e: e.survey.repeats(user))
    main = _logs(files, draft, logs, user)
    # A table with the answers in it would hand them to the models.
    tables = [e for e in others if e not in logs and not e.survey.column(answer.name)]
    item = _log_columns(draft, main.survey, user, [c for c in own if c not in only], tables)
    used = [*found, main, *logs, *_tables(files, draft, tables, user, item)]
    draft.unused = [n for n in (*files.seen, *files.errors) if all(n not in e.names for e in used)]
    # A table that describes the rows may hold their cutoffs, even if it looks like a log.
    beside = [e for e in dated if e not in logs or (has_own_id and e.survey.column(id_name))]
    _cutoff(draft, own, main.survey, beside)
    return True


def _check_usable(labels: Export, sample: str, id_name: str, has_log: bool) -> None:
    if not has_log:
        raise PrimetimeError(
            f"The folder has {labels.names[0]} and {sample}, but no log: no other table has the "
            "times of events. Add one, or give a table a column of dates."
        )
    if not labels.survey.column(id_name) or not labels.survey.columns[1:]:
        raise PrimetimeError(
            f'{labels.names[0]} needs an answer and "{id_name}", the first column of {sample}. Add '
            "what it lacks, and a first line of names to a file without one."
        )


def _named(files: Files, pattern: str) -> list[str]:
    return [name for name in files.seen if re.search(pattern, PurePosixPath(name).name.lower())]


def _options(columns: Iterable[Column]) -> list[tuple[Any, str]]:
    return [(column.name, column.evidence) for column in columns]


def _holds(export: Export) -> str:
    return f"{export.survey.rows:,} rows of {', '.join(c.name for c in export.survey.columns[:8])}"


def _read(files: Files, patterns: str | Sequence[str]) -> Export:
    found = find_files(files.folder, [patterns] if isinstance(patterns, str) else patterns, "a key")
    names = [n for n in files.seen if files.folder / n in found] or list(map(str, found))
    if (export := surveyed(files, names, any_year=True)).error:
        raise export.error
    return export


def _row_files(files: Files, draft: Draft) -> tuple[Export, Export, Export] | None:
    """Settle and read the sample, the labels and the test file, which may have no files."""

    def settle(key: str, names: list[str]) -> Export:
        options = [(name, f"has {', '.join(files.seen[name].columns[:8])}") for name in names]
        return _read(files, draft.settle(key, options) or [])

    def header(name: str) -> set[str]:
        return set(map(column_key, files.seen[name].columns))

    sample = settle("sample", _named(files, _SAMPLE))
    id_name, *asked = map(column_key, files.seen[sample.names[0]].columns)
    names = [n for n in _named(files, _LABELS) if not files.seen[n].survey.repeats(id_name)]
    # Labels with several of the sample's columns, as those of slots, have several answers a row.
    if not asked or not names or any(len(header(name) & {*asked}) > 1 for name in names):
        return None
    labels = settle("labels", preferring(names, lambda n: not header(n).isdisjoint(asked)))
    known = {id_name, *map(column_key, (column.name for column in labels.survey.columns))}
    alike = [name for name in _named(files, "test") if header(name) <= known]
    return sample, labels, settle("test", alike or _named(files, rf"^test{TABLE}$"))


def _stem(name: str) -> str:
    """Return what the names of a table's parts share, as "log" for log_train.csv and log_v2.csv."""
    stem = re.sub(rf"{TABLE}$|train|test|{_NUMBER}", "", PurePosixPath(name).name.lower())
    return "_".join(re.findall("[a-z]+", stem)) or "log"


def _exports(files: Files, taken: list[str]) -> list[Export]:
    """Read the other tables, largest first. Files of like columns and names are one table."""
    groups: dict[tuple[int, str], list[str]] = {}
    for number, parts in enumerate(parts_of(files)):
        for name in (name for name in parts if name not in taken and name in files.seen):
            groups.setdefault((number, _stem(name)), []).append(name)
    return sorted((_read(files, group) for group in groups.values()), key=lambda e: -e.size)


def _event_times(survey: Survey) -> list[Column]:
    return [column for column in survey.times if not column.dates_something_else]


def _kind(draft: Draft, answer: Column, sample: Survey, asked: int) -> bool:
    """Propose the kind, `positive` and the metric. Return False if no kind fits the answer."""
    texts = cells.as_text(answer.cells)
    numbers, why = cells.numbers(texts, None), f"{answer.name} is {answer.evidence}"
    is_text = numbers.count() < 0.9 * len(texts)
    if is_text and (answer.distinct > limits.CLASSES or not answer.repeats):
        return False
    if asked > 1 or (is_text and answer.distinct > 2):
        kinds = ["classes"]
    elif answer.distinct <= 2:
        kinds = ["binary"]
    else:
        are_codes = answer.distinct <= _FEW and (numbers % 1 == 0).all()
        kinds = ["regression", "classes"] if are_codes else ["regression"]
    kind = draft.settle("kind", [(kind, why) for kind in kinds])
    if answer.distinct <= 2 and asked == 1 and not set(texts.str.to_lowercase()) <= _YES_OR_NO:
        words = sorted(texts.unique())
        draft.offer("positive", [(w, f"{(texts == w).mean():.0%} of the labels") for w in words])
    shown = {text for column in sample.columns[1:] for text in cells.as_text(column.cells)}
    has_answers = answer.distinct > 2 or (is_text and shown <= set(texts))
    if asked == 1 and has_answers and kind in _OF_ANSWERS:
        draft.offer(
            "metric", [(m, "the sample has answers, and no chances") for m in _OF_ANSWERS[kind]]
        )
    return True


def _user(draft: Draft, columns: list[Column], id_name: str, logs: list[Export]) -> str:
    """Settle the column that ties the rows to the logs."""
    shared = [
        c for c in columns if c.moments is None and any(e.survey.column(c.name) for e in logs)
    ]
    if people := [c for c in shared if c.rank("user") is not None and c.could_be_people]:
        shared = [c for c in shared if c in people or column_key(c.name) == column_key(id_name)]
    if not (user := draft.settle("columns.user", _options(shared))):
        raise PrimetimeError(
            f"The labels share no column with {', '.join(e.names[0] for e in logs)}. Give the "
            "column of users the same name in all files."
        )
    return str(user)


def _logs(files: Files, draft: Draft, logs: list[Export], user: str) -> Export:
    """Settle the main log and return it. Propose the others as further logs."""
    options = [(patterns_of(log.names, files), _holds(log)) for log in logs]
    for parts in parts_of(files):
        if sum(log.names[0] in parts for log in logs) > 1:
            options.append((patterns_of(parts, files), "as one log, since their columns are alike"))
    picked = draft.settle("events", options)
    main = next((e for e, (own, _) in zip(logs, options, strict=False) if own == picked), None)
    main = main or _read(files, picked or [])
    further = [log for log in logs if set(log.names).isdisjoint(main.names)]
    stems = [_stem(log.names[0]) for log in further]
    for at, (log, stem) in enumerate(zip(further, stems, strict=True), 1):
        name = stem if stems.count(stem) == 1 else f"{stem}_{at}"
        draft.choose(f"logs.{name}.events", [(patterns_of(log.names, files), _holds(log))])
        draft.choose(f"logs.{name}.columns.time", _options(log.survey.times))
    if not main.survey.column(user):
        raise PrimetimeError(f'{SPEC_FILE}: no log has the users "{user}". Correct user or events.')
    return main


def _log_columns(
    draft: Draft, log: Survey, user: str, shared: list[Column], tables: list[Export]
) -> str:
    """Propose the main log's columns and the rows' item, and return the name of the titles."""
    log.users = [column for column in log.columns if column is log.column(user)]
    ids = [c for c in log.columns if c not in log.users and c.could_be_an_item]
    pairs = [c for c in shared if log.column(c.name) in ids]
    options = _options(pairs)
    if pairs and (pairs[1:] or pairs[0].rank("item") is None):
        options.append(("", "a row is no pair of a user and an item"))
    if item := draft.settle("rows.item", options):
        draft.choose("columns.item", [(item, "the rows' item")])
    if proposal := log.as_log():
        for key, guess in proposal.columns.items():
            draft.put(f"columns.{key}", guess)
        for key in sorted(proposal.keys.keys() - {"slot_starts"}):
            draft.put(key, proposal.keys[key])
    described = [c for c in ids if any(log.column(e.survey.columns[0].name) is c for e in tables)]
    usual = [c for c in ids if c.is_default("item")]
    return str(draft.settle("columns.item", _options(usual or described)) or "")


def _tables(files: Files, draft: Draft, tables: list[Export], user: str, item: str) -> list[Export]:
    """Propose the tables that have each user or each title once, and return them."""
    found = []
    for key, name in (("users", user), ("titles", item)):
        keyed = [e for e in tables if e.survey.column(name) and not e.survey.repeats(name)]
        keyed = [e for e in keyed if key == "users" or not e.survey.column(user)]
        draft.choose(f"tables.{key}", [(patterns_of(e.names, files), _holds(e)) for e in keyed])
        found += keyed
    return found


def _cutoff(draft: Draft, columns: list[Column], log: Survey, tables: list[Export]) -> None:
    """Propose the rows' own cutoff. Only the user may pass over a date that could be one."""
    dates = [c for c in columns if c.could_be_a_date or re.search(_CUTOFF, c.name)]
    options = [(c.name, _span(c)) for c in dates]
    elsewhere = [f"{c.name} in {e.names[0]}" for e in tables for c in _event_times(e.survey)]
    is_sure = dates and (
        re.search(_CUTOFF, dates[0].name) or log.column(dates[0].name) in log.times
    )
    if is_sure and not dates[1:]:
        draft.choose("rows.cutoff", options)
    elif dates or elsewhere:
        whole = f"none, so that every row sees the whole log, {_span(log.times[0])}"
        if elsewhere:
            whole += f". If the cutoff is {' or '.join(elsewhere)}, first join it to the rows"
        draft.offer("rows.cutoff", [*options, ("", whole)])
    if dates:
        draft.put("horizon", Guess("4w", "how long after its cutoff a row's answer is known"))


def _span(column: Column) -> str:
    if column.moments is None:
        return f"{column.evidence}; as a time it needs time_format"
    first, last = (clock(t, "UTC") for t in column.moments.drop_nulls().sort()[[0, -1]])
    return f"from about {first:%Y-%m-%d} to {last:%Y-%m-%d}"
