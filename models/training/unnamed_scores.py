"""Adopt the `titles` runs of Primetime 0.2, which hold scores by position and name no title.

Their fingerprint covers their candidates, so it shows whether those were made again exactly. The
titles are then stored once for the whole folder. The runs' own files stay as they are, since blends
and submissions know them by their digests.
"""

from pathlib import Path

import numpy as np

from primetime.competition.folds import BACKTEST, OOF, TEST
from primetime.competition.predictions import Predictions, TitleScores
from primetime.competition.tasks.titles import TitlesTask
from primetime.models.training.runs import ADOPTED, RECORD
from primetime.runtime.digests import digest, digest_bytes
from primetime.runtime.files import atomic_folder, read_record, write_record
from primetime.runtime.presence import locked

_FEWEST = 100
_QUOTAS = {"own": 80, "popular": 30, "coviewed": 20, "near": 5, "rising": 5}


def adopt_unnamed_scores(task: TitlesTask, home: Path) -> bool:
    """Return whether `home` holds such runs of this task, and if so store their titles."""
    if (record := home / ADOPTED / RECORD).exists():
        return bool(read_record(record)["fingerprint"] == task.fingerprint)
    if not (count := _outputs(task, home)):
        return False
    settings = {"candidates": {"count": count, "quotas": _QUOTAS}}
    if _fingerprint(then := task.with_settings(settings)) != home.name:
        return False
    samples = {**dict.fromkeys(then.validations, then.train), TEST: then.test}
    with locked(home / ADOPTED):
        if not record.exists():
            with atomic_folder(home / ADOPTED) as draft:
                for output, sample in samples.items():
                    blank = np.zeros((len(sample.rows), count), np.float32)
                    then.predictions(sample, blank).save(draft / f"{output}.parquet")
                adopted = {"fingerprint": task.fingerprint, "task_settings": settings}
                write_record(draft / RECORD, adopted, durable=True)
    return True


def _outputs(task: TitlesTask, home: Path) -> int:
    """Return how many unnamed scores each user has, or 0 if they cannot be this task's.

    That spares making candidates for a folder of other rows, or of another kind.
    """
    file = next(home.glob(f"[!.]*/{BACKTEST if task.label_week else OOF}.parquet"), None)
    if not file or isinstance(stored := Predictions.load(file), TitleScores):
        return 0
    count = stored.values.shape[1]
    return count if count >= _FEWEST and stored.ids.equals(task.ids(task.train.rows)) else 0


def _fingerprint(task: TitlesTask) -> str:
    """Return the fingerprint that Primetime 0.2 gave this task."""
    arrays = (task.train.rows, task.labels, task.folds, task.test.rows)
    contents = [digest_bytes(array.tobytes()) for array in arrays]
    ids = task.submission_ids.sort().to_list()
    parts = [task.kind.name, task.spec.target, task.spec.horizon, task.metric_key]
    lists = [digest_bytes(task.candidates(s).tobytes()) for s in (task.train, task.test)]
    return digest([task.events_key, task.train.period, contents, ids, *parts, *lists])
