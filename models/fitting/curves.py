"""Learning curves: a model records its held-out loss, and the runner keeps that with the fit."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from primetime.runtime.files import read_record, write_record

Curve = list[tuple[int, float]]

_FILE = "curves.json"
_recordings: list[Curve] = []


def record(step: int, loss: float) -> None:
    """Add a held-out loss to the learning curve that is being recorded, if there is one."""
    if _recordings:
        _recordings[-1].append((step, float(loss)))


@contextmanager
def recorded(stage: str, folder: Path, pretrained: Path | None = None) -> Iterator[None]:
    """Record a learning curve in this block, and write it to `folder`.

    It follows the curves in the folder `pretrained`. Of several curves, only the first is kept.
    """
    _recordings.append([])
    try:
        yield
    finally:
        points = _recordings.pop()
    restarts = (at for at in range(1, len(points)) if points[at][0] <= points[at - 1][0])
    curves = (stored(pretrained) if pretrained else {}) | {stage: points[: next(restarts, None)]}
    write_record(folder / _FILE, {"curves": {name: c for name, c in curves.items() if c}})


def stored(folder: Path) -> dict[str, Curve]:
    """Return the learning curves that are stored in `folder`, by stage."""
    return dict(read_record(folder / _FILE)["curves"]) if (folder / _FILE).exists() else {}
