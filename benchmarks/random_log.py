"""NTU's files filled with independent random events: no order, no runs, nothing to exploit."""

from pathlib import Path

import numpy as np
import polars as pl

from primetime.competition.calendar import slot_names

CUTOFF, WEEKS = 1_663_376_400, 37
FIRST = CUTOFF - WEEKS * 604_800
_FILES = {"train": (0, 30_460, 9_700_000), "test": (30_460, 38_076, 2_400_000)}
_KINDS = {
    "action_trigger": 14,
    "platform": 4,
    "title_in_simulcast": 3,
    "internet_connection_type": 12,
}


def random_events(
    low: int, high: int, rows: int, random: np.random.Generator | None = None
) -> pl.DataFrame:
    """Return so many events of the users from `low` up to `high`."""
    random = random or np.random.default_rng(0)
    columns = {
        "user_id": random.integers(low, high, rows),
        "device_id": random.integers(5, size=rows),
        "session_id": random.integers(500, size=rows),
        "title_id": random.integers(1215, size=rows),
        "event_time": random.integers(FIRST * 1000, CUTOFF * 1000, rows) / 1000,
        "played_duration": random.integers(1, 4000, rows),
        **{column: random.integers(kinds, size=rows) for column, kinds in _KINDS.items()},
    }
    return pl.DataFrame(columns)


def write_random_log(folder: Path) -> Path:
    if (folder / "sample.csv").exists():
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(0)
    for name, (low, high, rows) in _FILES.items():
        random_events(low, high, rows, random).write_csv(folder / f"{name}_source_events.csv")
    for name, file in (("train", "light_train_target_labels.csv"), ("test", "sample.csv")):
        low, high, _ = _FILES[name]
        cells = pl.from_numpy((random.random((high - low, 28)) < 0.13) * 1.0, slot_names(28))
        cells.insert_column(0, pl.Series("user_id", range(low, high))).write_csv(folder / file)
    return folder
