"""Make rows from the files that list them: the labels, and the test file or the sample."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from primetime.competition.answers.one_value import OneValue
from primetime.competition.calendar import DAY, Calendar, day_start
from primetime.competition.column_names import column_key
from primetime.competition.horizon_spec import HorizonSpec
from primetime.competition.log import timeline
from primetime.competition.log.event_counts import count_events
from primetime.competition.log.prepare import saved_labels, submission_form, write_prepared
from primetime.competition.log.sources import AT_THE_END, Sources, input_files
from primetime.competition.log.store import Store
from primetime.competition.reading import cells
from primetime.competition.reading.grids import Grid, positions
from primetime.competition.reading.row_files import RowFile, header_of, read_rows
from primetime.competition.rows import Rows
from primetime.competition.scoring.metrics import Array
from primetime.competition.spec import SPEC_FILE, Columns
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.progress import count

# A block's rows have at most about this many events between them, and this many slots of history.
_BLOCK_EVENTS, _BLOCK_CELLS = 4_000_000, 50_000_000
# What looks across users reads the whole log at each checkpoint, so a large log gets fewer.
_CHECKPOINT_EVENTS, _CHECKPOINTS = 50_000_000, (8, 1000)


def prepare_rows(folder: Path, logs: Sources, spec: HorizonSpec, out: Path) -> None:
    """Fill `out` as `prepare` does, and with the rows' keys and columns."""
    train, test, sample = _read(folder, spec, logs.answer)
    assert train.labels
    sources = with_users_of(logs, [train, test])
    if spec.rows.cutoff:
        last = max(int(file.keys["cutoff"].to_numpy().max()) for file in (train, test))
        end = day_start(last - 1, spec.timezone, spec.slot_starts[0]) + timedelta(1)
        calendar = Calendar(end, spec.timezone, spec.slot_starts)
    else:
        calendar = logs.calendar(AT_THE_END)
    weeks = timeline.history_weeks(sources.timeline, calendar, spec, not spec.rows.cutoff)
    edges = calendar.edges(-weeks, 0)
    counted = count_events(sources, edges)
    order = write_rows(sources, [train, test], out)
    users = pl.read_parquet(out / "rows.parquet", columns=["user"], glob=False)["user"].to_numpy()
    if not (seen := counted.events[users] > 0).any():
        raise PrimetimeError(
            f'{train.name}: none of its users, such as "{train.keys[0, "user"]}", has an event '
            f"before the cutoff. Check that {SPEC_FILE} names all the files, and their ids."
        )
    labelled, tested = np.split(order.argsort().astype(np.int32), [len(train.keys)])
    if sample:
        tested = tested[
            positions(sample.ids, Grid(test.name, test.keys["id"], tested), sample.name)
        ]
    outages = []
    if spec.silent_days == "missing" and not spec.rows.cutoff:
        outages = counted.outages(edges, calendar.slots)
    arrays = saved_labels(train.labels.values[labelled.argsort()], out)
    arrays |= {"labelled": np.sort(labelled), "test": tested, "listed": seen}
    header, names = submission_form(
        replace(sources, sample=[sample] if sample else []), train.id_column, [train.labels]
    )
    unseen = f"Found no event for the users of {count(int((~seen).sum()), 'row')}."
    record = {
        "cutoff": calendar.cutoff.isoformat(),
        "weeks": weeks,
        "outages": outages,
        "header": header,
        "names": names,
        "columns": header_of(input_files(folder, spec)["labels"], spec),
        "notes": counted.notes if seen.all() else [*counted.notes, unseen],
    }
    write_prepared(sources, counted, arrays, record, out)


def with_users_of(sources: Sources, files: Sequence[RowFile]) -> Sources:
    """Return the sources with these rows' users among those that they number."""
    users = (file.keys["user"].unique(maintain_order=True) for file in files)
    return replace(sources, labels=[Grid("", ids, np.zeros((len(ids), 0))) for ids in users])


def write_rows(sources: Sources, files: Sequence[RowFile], out: Path) -> Array:
    """Store the files' rows in the order of `Rows`. Return the place that each had in the files.

    `sources` come from `with_users_of` these files.
    """
    parts = []
    for number, (file, users) in enumerate(zip(files, sources.labels, strict=True)):
        numbering = sources.numbering(users)
        user = pl.col("user").replace_strict(numbering["spelled"], numbering["user"])
        parts.append(file.keys.with_columns(user, file=number))
    keys = pl.concat(parts).with_row_index("place")
    keys = keys.sort(
        name for name in ("user", "cutoff", "item", "id", "file") if name in keys.columns
    )
    keys.drop("place", "file").write_parquet(out / "rows.parquet")
    if files[0].columns.width:
        columns = pl.concat([file.columns for file in files], how="vertical_relaxed")
        columns[keys["place"]].write_parquet(out / "columns.parquet")
    return keys["place"].to_numpy()


def stored_rows(
    folder: Path, store: Store, edges: Array, checkpoint_days: int | None = None
) -> Rows:
    """Return the rows that `write_rows` stored, for a history with these `edges`."""
    keys, own = pl.read_parquet(folder / "rows.parquet", glob=False), folder / "columns.parquet"
    users = keys["user"].to_numpy()
    sizes = np.concatenate(
        [np.diff(store.block(n)["starts"]) for n in range(len(store.bounds) - 1)]
    )
    load = np.maximum(sizes[users] / _BLOCK_EVENTS, len(edges) / _BLOCK_CELLS).cumsum()
    bounds = [0, *(np.flatnonzero(np.diff(load.astype(np.int64))) + 1).tolist(), len(users)]
    lead = edges[-1] - keys["cutoff"].to_numpy() if "cutoff" in keys.columns else None
    if checkpoint_days is None and lead is not None:
        most = np.clip(_CHECKPOINT_EVENTS // max(sizes.sum(), 1), *_CHECKPOINTS)
        is_exact = len(np.unique(lead)) <= most
        checkpoint_days = 0 if is_exact else ceil(np.ptp(lead) / most / DAY)
    return Rows(
        cells.plain_ids(keys["id"]),
        users,
        bounds,
        lead,
        keys["item"] if "item" in keys.columns else None,
        pl.read_parquet(own, glob=False) if own.exists() else None,
        checkpoint_days or 0,
    )


def _read(folder: Path, spec: HorizonSpec, answer: Any) -> tuple[RowFile, RowFile, Grid | None]:
    """Return the labelled rows, the rows to predict with the same columns, and the sample."""
    assert isinstance(answer, OneValue)
    files = input_files(folder, spec)
    ids = spec.model_copy(update={"columns": Columns(user=spec.rows.id or spec.columns.user)})
    sample = next((answer.read(path, "ignored", ids) for path in files["sample"]), None)
    name = spec.rows.answer or _answer_column(files, spec)
    train = read_rows(files["labels"], spec, (name, answer.parse))
    if files["test"]:
        test = read_rows(files["test"], spec)
    elif sample and not (spec.rows.id or spec.rows.cutoff or spec.rows.item):
        keys = pl.DataFrame({"user": sample.ids, "id": sample.ids})
        test = RowFile(sample.name, train.id_column, keys, pl.DataFrame(), pl.DataFrame())
    else:
        raise PrimetimeError(
            f"{SPEC_FILE}: name the rows to predict, which have the labels' columns without the "
            'answer, as in test = "test.csv".'
        )
    own = {column_key(column.name): column for column in test.columns}
    known = {column_key(name), *map(column_key, train.columns.columns)}
    if unknown := [column.name for key, column in own.items() if key not in known]:
        raise PrimetimeError(
            f"{test.name} has {', '.join(unknown)}, which {train.name} lacks. Expected the same "
            f"columns, apart from the answer. Remove it, or name it in ignore in {SPEC_FILE}."
        )

    def shared_type(column: pl.Series) -> pl.DataType:
        other = own.get(column_key(column.name), column)
        kinds = {each.dtype for each in (column, other) if each.count()} or {column.dtype}
        if len(kinds) == 1:
            return kinds.pop()
        return pl.Datetime("us", "UTC") if all(k.is_temporal() for k in kinds) else pl.String()

    schema = pl.Schema({column.name: shared_type(column) for column in train.columns})
    train, test = (f.with_columns_of(schema, train.name, spec.timezone) for f in (train, test))
    return train, test, sample


def _answer_column(files: dict[str, list[Path]], spec: HorizonSpec) -> str:
    """Return the one column that only the labels have."""
    labels = header_of(files["labels"], spec)
    keys = [spec.columns.user, *filter(None, spec.rows.model_dump().values()), *spec.ignore]
    shared = [*keys, *(header_of(files["test"], spec) if files["test"] else [])]
    only = [name for name in labels if column_key(name) not in map(column_key, shared)]
    if len(only) == 1:
        return only[0]
    found = f"several columns ({', '.join(only)})" if only else "no column"
    raise PrimetimeError(
        f"{files['labels'][0].name} has {found} "
        f"that the rows to predict lack. Expected only the answer. Name it in {SPEC_FILE}, under "
        '[rows]: answer = "...".'
    )
