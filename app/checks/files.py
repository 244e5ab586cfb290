"""Whether the files fit together. What cannot be read at all is refused before this."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from primetime.checks.base import Check, Finding, some
from primetime.competition.folds import Sample
from primetime.competition.log.outages import IF_REAL
from primetime.competition.log.sources import input_files
from primetime.competition.reading.finding import find_files
from primetime.competition.reading.grids import positions, read_grid
from primetime.competition.spec import SPEC_FILE
from primetime.competition.tasks.log_task import LogTask
from primetime.runtime.progress import count

_USERS = 5000
# Real logs repeat a few rows, and lack a few users' events.
_REPEATED, _WITHOUT_HISTORY, _UNREAD = 0.2, 0.05, 0.01


def check_files(task: LogTask) -> Check:
    tests = (_copies, _overlap, _without_history, _unread, _repeated_rows, _silences, _light)
    files = sum(map(len, input_files(task.folder, task.spec).values()))
    summary = f"{count(files, 'file')}; looked for copies, gaps, and users that do not match."
    return Check("Files", summary, [finding for test in tests for finding in test(task)])


def _copies(task: LogTask) -> Iterator[Finding]:
    files = input_files(task.folder, task.spec)["events"]
    contents = [task.cache.digest_file(file) for file in files]
    for content, times in Counter(contents).items():
        if times > 1:
            same = (f.name for f, own in zip(files, contents, strict=True) if own == content)
            yield Finding(
                f"{' and '.join(same)} are the same file. Its events count once.",
                f"Delete the copy, or leave it out of events in {SPEC_FILE}.",
            )


def _overlap(task: LogTask) -> Iterator[Finding]:
    if task.spec.labels and len(both := np.intersect1d(task.train.rows, task.test.rows)):
        yield Finding(
            f'{count(len(both), "test user")}, such as "{task.ids(both[:1])[0]}", also have '
            "labels, so the models are trained on their answers.",
            "Check that sample and labels name the right files, or remove those users from one.",
        )


def _without_history(task: LogTask) -> Iterator[Finding]:
    for role, sample in (("train", task.train), ("test", task.test)):
        unseen = sample.rows[~task.listed[sample.rows]]
        if len(unseen) > max(_WITHOUT_HISTORY * len(sample.rows), 2):
            yield Finding(
                f"{len(unseen):,} of {len(sample.rows):,} {role} {task.unit}s, such as "
                f'"{task.ids(unseen[:1])[0]}", have no event before the cutoff.',
                f"Check that events in {SPEC_FILE} names every file, and that none is cut short.",
            )


def _unread(task: LogTask) -> Iterator[Finding]:
    for log in task.sources().logs:
        rows = log.bad_rows + int(log.codes("user")["rows"].sum())
        if log.bad_rows > _UNREAD * rows:
            yield Finding(
                f"{log.bad_rows / rows:.0%} of the rows of {log.name} were dropped as unreadable.",
                f'Remove bad_rows = "drop" from {SPEC_FILE} to see the first of them, and mend it.',
            )


def _repeated_rows(task: LogTask) -> Iterator[Finding]:
    """Find exports that overlap but whose rows are not quite equal, so that both are kept."""
    logs, sources = task.sources().logs, task.sources()
    if len(logs) < 2 or len(_distinct_files(task)) < len(logs):
        return
    drawn, seen = np.zeros(len(sources.users), bool), np.zeros(0, np.int64)
    drawn[some(Sample(0, np.arange(len(drawn), dtype=np.int32)), _USERS // 10).rows] = True
    for log in logs:
        keys = [
            (p["time"] * 1_000_003 + p["user"])[drawn[p["user"]]] for p in sources.numbered(log)
        ]
        own = np.unique(np.concatenate([seen[:0], *keys]))
        if (again := int(np.isin(own, seen).sum())) > max(_REPEATED * len(own), 10):
            yield Finding(
                f"{again / len(own):.0%} of the events of {log.name} are also in an earlier file, "
                "with the same user and time. They differ in another column, so they count twice.",
                "Export the files so that they do not overlap, or remove the repeated rows.",
            )
        seen = np.union1d(seen, own)


def _distinct_files(task: LogTask) -> set[str]:
    return set(map(task.cache.digest_file, input_files(task.folder, task.spec)["events"]))


def _silences(task: LogTask) -> Iterator[Finding]:
    for outage in task.outages:
        yield Finding(
            f"The log is silent {outage.span(task.calendar, -task.weeks)}, which is taken as "
            "missing data.",
            f"Add the missing export, if there is one. {IF_REAL}",
        )


def _light(task: LogTask) -> Iterator[Finding]:
    """Yield a finding if light data, which is not read beside events, disagrees with them."""
    if not (task.spec.events and task.spec.history):
        return
    known = task.everyone(0)
    for file in find_files(task.folder, task.spec.history, "history"):
        if file.suffix.lower() == ".npz":
            continue
        grid = read_grid(file, "counts", task.spec.columns.user, task.spec)
        listed = task.ids(known.rows).is_in(grid.ids.implode()).to_numpy()
        sample = some(Sample(0, known.rows[listed]), _USERS)
        width = min(grid.values.shape[1], task.weeks * task.calendar.slots)
        given = grid.values[positions(task.ids(sample.rows), grid, "the log"), -width:] > 0
        seen = task.history(sample).counts.reshape(len(given), -1)[:, -width:] > 0
        if (agreement := (given & seen).sum() / max((given | seen).sum(), 1)) < 0.95:
            yield Finding(
                f"{file.name} agrees only {agreement:.0%} with the events.",
                f"Check cutoff and timezone in {SPEC_FILE}, and that both are of one edition.",
            )
