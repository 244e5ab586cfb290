"""Group events by block of users, using the disk when they do not fit in memory."""

import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from primetime.competition.reading.logs import Part
from primetime.runtime.arrays import load_arrays, save_arrays

HELD_EVENTS = 3_000_000


def by_block(
    parts: Iterable[Part], bounds: list[int], sizes: NDArray[np.int64], scratch: Path
) -> Iterator[tuple[int, Part]]:
    """Yield each block's number and events, as soon as all `sizes[number]` of them are read.

    A log that is in order of users therefore never touches the disk.
    """
    scratch.mkdir()
    block_of = np.repeat(np.arange(len(sizes), dtype=np.uint16), np.diff(bounds))
    pieces: dict[int, list[Part | tuple[Path, slice]]] = {n: [] for n in range(len(sizes))}
    missing, held = sizes.copy(), np.zeros(len(sizes), np.int64)
    for at, part in enumerate(parts):
        block = block_of.take(part["user"])
        if (block[1:] < block[:-1]).any():
            order = block.argsort(kind="stable")
            block, part = block[order], {role: values.take(order) for role, values in part.items()}
        ends = np.searchsorted(block, np.arange(len(sizes) + 1, dtype=np.uint16))
        if spills := held.sum() > HELD_EVENTS:
            save_arrays(scratch / str(at), part)
        else:
            held += np.diff(ends)
        missing -= np.diff(ends)
        # The first part goes to every block, even with no rows, so that each has the columns.
        for number in np.flatnonzero(np.diff(ends)).tolist() if at else range(len(sizes)):
            rows = slice(*ends[number : number + 2])
            pieces[number].append((scratch / str(at), rows) if spills else _copy(part, rows))
            if not missing[number]:
                held[number] = 0
                yield number, _joined(pieces.pop(number))
    shutil.rmtree(scratch)


def _copy(part: Part, rows: slice) -> Part:
    return {role: values[rows].copy() for role, values in part.items()}


def _joined(pieces: list[Part | tuple[Path, slice]]) -> Part:
    parts = [p if isinstance(p, dict) else _copy(load_arrays(p[0]), p[1]) for p in pieces]
    return {role: np.concatenate([part.pop(role) for part in parts]) for role in list(parts[0])}
