"""Tables with a row a user and a column a slot: labels, samples, light data and predictions."""

import re
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from primetime.competition.column_names import column_key
from primetime.competition.reading import cells
from primetime.competition.reading.frames import checked_ids
from primetime.competition.reading.opening import open_table
from primetime.competition.reading.tables import ROW, EmptyError, Table
from primetime.competition.spec import Common
from primetime.runtime.errors import PrimetimeError

Content = Literal["labels", "counts", "predictions", "ignored"]

_EXPECTED = {
    "labels": "Expected 0 or 1.",
    "counts": "Expected 0, 1 or a count.",
    "predictions": "Expected a finite number.",
}
_WORDS = {"true": "1", "false": "0", "yes": "1", "no": "0"}


@dataclass(frozen=True)
class Grid:
    """`values` is (users, slots), in the order of the slots' numbers.

    `header` is the file's own, with the slot that each column holds: -1 for the id. In a column
    of answers, `names` are its different cells as they are spelled, if they are few.
    """

    name: str
    ids: pl.Series
    values: NDArray[Any]
    header: tuple[tuple[str, int], ...] = ()
    names: tuple[str, ...] = ()


def read_grid(
    path: Path, content: Content, id_column: str = "user_id", spec: Common | None = None
) -> Grid:
    with open_table(path, [id_column, "user_id", "time_slot_0", "time_slot_1"], spec=spec) as table:
        slots = _slot_columns(table)
        id_at = _id_column(table, id_column, slots)
        table.check_ending()
        wanted = {} if content == "ignored" else {str(slot): at for slot, at in enumerate(slots)}
        rows, values = [], []
        for batch in table.batches({"id": id_at, **wanted}):
            rows.append(batch.select(ROW, id=cells.as_text(batch["id"])))
            values.append(_values(table, batch, slots, content))
        if not sum(map(len, rows)):
            raise EmptyError(f"{table.name} has a header but no rows. Download or save it again.")
        ids = checked_ids(table, pl.concat(rows), id_at, "user")
    held = sorted([(id_at, -1), *((at, slot) for slot, at in enumerate(slots))])
    header = tuple((table.header[at].strip(), slot) for at, slot in held)
    return Grid(table.name, ids, np.concatenate(values), header)


def read_eigens(path: Path, slots: int) -> tuple[Grid, Grid]:
    """Read the light data and labels in 17.11's .npz file, whose users are numbered in order."""
    try:
        with np.load(path, allow_pickle=False) as arrays:
            train, test = (
                (arrays[n] > 0).astype(np.uint8) for n in ("train_eigens", "issue_eigens")
            )
        history = np.concatenate([train, test])[:, :-slots]
    except (KeyError, ValueError, IndexError, EOFError, zipfile.BadZipFile):
        raise PrimetimeError(
            f"{path.name} lacks the tables train_eigens and issue_eigens. Download it again."
        ) from None
    ids = pl.int_range(len(history), eager=True).cast(pl.String)
    return Grid(path.name, ids, history), Grid(path.name, ids[: len(train)], train[:, -slots:])


def positions(wanted: pl.Series, grid: Grid, whose: str) -> NDArray[np.int64]:
    """Return each wanted id's row in `grid`, which must have them all."""
    want, have = cells.id_keys([wanted, grid.ids])
    rows = want.replace_strict(have, pl.int_range(len(have), eager=True), default=None)
    if rows.has_nulls():
        raise PrimetimeError(
            f"{grid.name} lacks {rows.null_count():,} of the ids of {whose}, such as "
            f'"{wanted.filter(rows.is_null())[0]}". It needs a row for each.'
        )
    return rows.to_numpy()


def check_slots(grid: Grid, slots: int, source: str) -> None:
    if (found := grid.values.shape[1]) != slots:
        raise PrimetimeError(
            f"{grid.name} has {found} slot columns, but {source} {slots}. "
            f"Expected time_slot_0 to time_slot_{slots - 1}."
        )


def _slot_columns(table: Table) -> list[int]:
    """Return where slot 0, slot 1 and so on stand, going by the number in their name."""
    families: dict[str, dict[int, int]] = {}
    for at, name in enumerate(table.header):
        if found := re.fullmatch(r"(\D*)(\d+)", column_key(name)):
            family = families.setdefault(found[1], {})
            if family.setdefault(int(found[2]), at) != at:
                raise PrimetimeError(f'{table.name}: two columns are named "{name}". Remove one.')
    stem = (
        "timeslot"
        if "timeslot" in families
        else max(families, key=lambda f: len(families[f]), default="")
    )
    slots = families.get(stem, {})
    first = 1 if 0 not in slots and slots and len(slots) % 7 == 0 else 0
    for number in range(first, first + max(len(slots), 1)):
        if number not in slots:
            table.require(f"time_slot_{number}", "Expected a column for each slot.")
    return [slots[number] for number in sorted(slots)]


def _id_column(table: Table, name: str, slots: list[int]) -> int:
    for candidate in (name, "user_id"):
        if (at := table.find(candidate)) is not None:
            return at
    keys = {
        at: column_key(column) for at, column in enumerate(table.header) if at not in set(slots)
    }
    others = [at for at, key in keys.items() if key not in ("", "unnamed0", "index")]
    return others[0] if len(others) == 1 else table.require(name, "Expected a column of user ids.")


def _values(table: Table, batch: pl.DataFrame, slots: list[int], content: Content) -> NDArray[Any]:
    if content == "ignored":
        return np.zeros((len(batch), len(slots)), np.uint8)
    columns = batch.drop(ROW, "id")
    values = columns.cast(pl.Float64, strict=False).to_numpy(writable=True)
    for slot in np.flatnonzero(np.isnan(values).any(axis=0)).tolist():
        text = columns[:, slot].cast(pl.String).str.to_lowercase().replace(_WORDS)
        values[:, slot] = cells.numbers(text, None).to_numpy()
    good = np.isfinite(values)
    if content != "predictions":
        good &= np.isin(values, (0, 1)) if content == "labels" else values >= 0
    if not good.all():
        row, slot = map(int, np.argwhere(~good)[0])
        raise table.bad_cell(batch[ROW][row], slots[slot], columns[row, slot], _EXPECTED[content])
    return values if content == "predictions" else (values > 0).astype(np.uint8)
