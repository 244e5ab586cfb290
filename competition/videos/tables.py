"""Files with a count for each video, or each day of one: submissions, answers and predictions."""

from pathlib import Path

import numpy as np
import polars as pl

from primetime.competition.reading import cells
from primetime.competition.reading.grids import Grid
from primetime.competition.reading.opening import open_table, peek
from primetime.competition.reading.tables import ROW
from primetime.competition.scoring.metrics import Array, squared_error
from primetime.competition.videos.target import Target
from primetime.runtime.errors import PrimetimeError

ID, DAYS, PREDICTION = "video_id", "days", "prediction"
LARGEST_LOG = 30


def holds_answers(path: Path, target: Target) -> bool:
    """Tell whether a file has the columns of this target's answers."""
    table = peek(path, [ID, DAYS, target.counted, "time_slot_0", "time_slot_1"])
    if table.find(ID) is not None and table.find(PREDICTION) is not None:
        raise PrimetimeError(
            f"{path.name} has no column plays, views or dislikes. Name the submission first, and "
            "then the answers, which `primetime export DIR answers` writes."
        )
    return table.find(ID) is not None and table.find(target.counted) is not None


def read_counts(path: Path, column: str, daily: bool) -> Grid:
    """Read a file's keys, and each row's count and days."""
    names = [ID, column, DAYS] if daily else [ID, column]
    with open_table(path, names) as table:
        places = {name: table.require(name, f"Expected {', '.join(names)}.") for name in names}
        table.check_ending()
        if not len(text := pl.concat([*table.batches(places)] or [pl.DataFrame()])):
            raise PrimetimeError(f"{table.name} has a header but no rows.")
        numbers = {name: cells.numbers(text[name], table.separator) for name in names[1:]}
        if column != PREDICTION and text[column].dtype == pl.String:
            numbers[column] = cells.whole_numbers([text[column]], table.separator)[0]
        ids = cells.as_text(text[ID]).str.strip_prefix("'")
        days = numbers.get(DAYS, pl.repeat(1, len(text), eager=True)).cast(pl.Int64)
        keys = ids + " " + days.cast(pl.String) if daily else ids
        faults = [
            (ID, ids.is_null(), "Expected a video's id."),
            (column, ~(numbers[column] >= 0).fill_null(False), "Expected a count of 0 or more."),
            (DAYS, ~(days >= 1).fill_null(False), "Expected 1 or more."),
            (ID, ~keys.is_first_distinct(), "It is in the file twice. Keep one row."),
        ]
        for name, bad, advice in faults:
            if bad.any():
                row, value = text.filter(bad).select(ROW, name).row(0)
                raise table.bad_cell(row, places[name], value, cells.two_meanings(value) or advice)
    return Grid(table.name, keys, np.column_stack([numbers[column], days]))


def side_scores(target: Target, counts: Array, predicted: Array) -> dict[str, float]:
    """Return the figures to show beside each kind's metric, from true and predicted counts."""

    def explained(truth: Array, values: Array) -> float:
        return 1 - squared_error(truth, values) / max(float(np.var(truth)), 1e-12)

    logs = np.log1p(counts), np.log1p(predicted)
    if target.beside_counts:
        return {"MAE": float(np.abs(predicted - counts).mean()), "R²": explained(counts, predicted)}
    return (
        {"R²": explained(*logs)} if target.settled else {"log error": squared_error(*logs) ** 0.5}
    )


def by_age(days: Array, labels: Array, asked: Array) -> Array:
    """Return the age-only baseline: the mean label at each age, or else at the nearest one."""
    ages, place = np.unique(days, return_inverse=True)
    logs = np.bincount(place, labels * days) / np.bincount(place)
    return np.asarray(np.interp(asked, ages, logs) / asked)
