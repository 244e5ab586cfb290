"""Write the history as blocks of users, in an order that the input's order cannot change."""

import shutil
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from primetime.competition import limits
from primetime.competition.calendar import slot_of
from primetime.competition.reading import cells
from primetime.competition.reading.logs import Log
from primetime.competition.sources import Sources
from primetime.competition.spec import Columns
from primetime.runtime import progress
from primetime.runtime.progress import count

BLOCK_EVENTS = 2_000_000
BLOCK_CELLS = 12_000_000
OPTIONAL = tuple(role for role in Columns.model_fields if role not in ("user", "time"))


@dataclass(frozen=True)
class Stored:
    """Block `n` holds the users from `bounds[n]` up to `bounds[n + 1]`.

    `first_slot` is (users,): where in the history each one's first event lies, or -1. `listed`
    marks those who occur before the cutoff at all, if only before the history or as a row of zeros.
    """

    bounds: list[int]
    columns: list[str]
    first_slot: NDArray[np.int32]
    listed: NDArray[np.bool_]
    notes: list[str]
    events: int


def block_file(folder: Path, block: int) -> Path:
    return folder / f"events-{block:04}.parquet"


def write_store(sources: Sources, edges: NDArray[np.int64], out: Path) -> Stored:
    """Keep the events from `edges[0]` up to `edges[-1]`, and count what is dropped or clipped."""
    columns = [role for role in OPTIONAL if any(role in log.columns for log in sources.logs)]
    tally: Counter[str] = Counter(bad=sum(log.bad_rows for log in sources.logs))
    sizes = _events_per_user(sources)
    bounds = _bounds(sizes, len(edges) - 1)
    listed = np.zeros(len(sizes), bool)
    for grid in sources.light:
        listed[sources.numbering(grid)["user"].to_numpy()] = True
    pieces = (
        _cleaned(sources, edges, columns, tally, listed) if sources.logs else _light(sources, edges)
    )
    first_slot = np.full(len(sizes), -1, np.int32)
    filled: set[str] = set()
    with progress.step("Sorting the events by user", 2 * int(sizes.sum())):
        _spread(pieces, bounds, out / "pieces")
        for block in range(len(bounds) - 1):
            events = pl.read_parquet(sorted(out.glob(f"pieces/{block}-*")), glob=False)
            events = events.sort("user", "time", *columns)
            slots = slot_of(events["time"].to_numpy(), edges).astype(np.int32)
            events.with_columns(slot=slots).write_parquet(block_file(out, block), compression="lz4")
            firsts = events["user"].is_first_distinct().to_numpy()
            first_slot[events["user"].to_numpy()[firsts]] = slots[firsts]
            filled |= {role for role in columns if events[role].null_count() < len(events)}
            tally["kept"] += len(events)
            progress.advance(len(events))
    shutil.rmtree(out / "pieces")
    usable = [role for role in columns if role in filled] + (["clock"] if sources.logs else [])
    return Stored(bounds, usable, first_slot, listed, _notes(tally, sources), tally["kept"])


def _events_per_user(sources: Sources) -> NDArray[np.int64]:
    sizes = np.zeros(len(sources.users), np.int64)
    for log in sources.logs:
        counts = log.scan().group_by(spelled="user").len().collect()
        counts = counts.join(sources.numbering(log), on="spelled")
        sizes[counts["user"].to_numpy()] += counts["len"].to_numpy()
    for grid in sources.light:
        sizes[sources.numbering(grid)["user"].to_numpy()] += grid.values.sum(axis=1, dtype=np.int64)
    return sizes


def _bounds(sizes: NDArray[np.int64], slots: int) -> list[int]:
    """Blocks small enough in events, and in the users x slots arrays that builders make."""
    load = np.maximum(sizes / BLOCK_EVENTS, slots / BLOCK_CELLS).cumsum()
    return [0, *(np.flatnonzero(np.diff(load.astype(np.int64))) + 1).tolist(), len(sizes)]


def _spread(pieces: Iterator[pl.DataFrame], bounds: list[int], folder: Path) -> None:
    folder.mkdir()
    for number, piece in enumerate(pieces):
        block = np.searchsorted(bounds, piece["user"].to_numpy(), side="right") - 1
        # The first piece goes to every block, even with no rows, so that each has the columns.
        for at in np.flatnonzero(np.bincount(block)) if number else range(len(bounds) - 1):
            path = folder / f"{at}-{number}.parquet"
            piece.filter(block == at).write_parquet(path, compression="lz4", statistics=False)
        progress.advance(len(piece))


def _cleaned(
    sources: Sources,
    edges: NDArray[np.int64],
    columns: list[str],
    tally: Counter[str],
    listed: NDArray[np.bool_],
) -> Iterator[pl.DataFrame]:
    time, duration, longest = pl.col("time"), pl.col("duration"), sources.spec.max_duration
    titles = _title_keys(sources.logs)
    for log in sources.logs:
        for part in log.parts:
            events = sources.numbered(log, part).collect()
            listed[events.filter(time < edges[-1])["user"].to_numpy()] = True
            tally["early"] += len(events.filter(time < edges[0]))
            tally["late"] += len(events.filter(time >= edges[-1]))
            events = events.filter(time >= edges[0], time < edges[-1]).with_columns(
                pl.lit(None, pl.Float64 if role == "duration" else pl.String).alias(role)
                for role in columns
                if role not in log.columns
            )
            if "duration" in columns:
                tally["negative"] += int((events["duration"] < 0).sum())
                tally["long"] += int((events["duration"] > longest).sum())
                tally["unknown"] += events["duration"].null_count()
                events = events.with_columns(duration.clip(0, longest))
            if titles:
                events = events.with_columns(pl.col("item").replace(*titles))
            yield events.select("user", "time", *columns)


def _title_keys(logs: list[Log]) -> tuple[pl.Series, pl.Series] | None:
    """The title ids whose spelling differs from what they are matched by, and that."""
    spelled = [log.distinct("item") for log in logs if "item" in log.columns]
    if not spelled:
        return None
    pairs = pl.DataFrame({"old": pl.concat(spelled), "new": pl.concat(cells.id_keys(spelled))})
    fix = "Check that item under [columns] names the titles."
    limits.check(pairs["new"].n_unique(), limits.TITLES, "titles", fix)
    pairs = pairs.filter(pl.col("old") != pl.col("new")).unique()
    return (pairs["old"], pairs["new"]) if len(pairs) else None


def _light(sources: Sources, edges: NDArray[np.int64]) -> Iterator[pl.DataFrame]:
    """Light data, as one event at the start of each active slot."""
    users, active = sources.stacked(sources.light)
    for at in range(0, len(users), 10_000):
        row, slot = np.nonzero(active[at : at + 10_000, 1 - len(edges) :])
        yield pl.DataFrame({"user": users[at + row], "time": edges[slot]})


def _notes(tally: Counter[str], sources: Sources) -> list[str]:
    hours = sources.spec.max_duration / 3600
    notes = {
        "bad": f"Dropped {count(tally['bad'], 'row')} that could not be read.",
        "early": f"Dropped {count(tally['early'], 'event')} from before the history.",
        "late": f"Set aside {count(tally['late'], 'event')} from the cutoff on.",
        "negative": f"Clipped {count(tally['negative'], 'negative duration')} to 0.",
        "long": f"Clipped {count(tally['long'], 'duration')} to {hours:g} hours.",
        "unknown": f"Took {count(tally['unknown'], 'missing duration')} as 0.",
    }
    return [note for kind, note in notes.items() if tally[kind]]
