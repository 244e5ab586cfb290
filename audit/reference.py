"""What videos are judged against: curves and rates of bursts, fitted to other videos.

A video's id puts it in one of five folds, and each fold's reference is fitted to the other four.
So a video has no say in its own, even when that was saved earlier from a set that held it.
Only the shifts, which all videos share, are found from all folds together.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import polars as pl
import xxhash

from primetime.audit.bursts import learn_rates
from primetime.audit.curves import Curve, Residuals, Steps, amounts, both_kinds, with_opening
from primetime.audit.departures import Departures
from primetime.audit.shift_search import FEWEST_ACROSS, contradicts, find_shifts, videos_across
from primetime.audit.shifts import Shift, without_shifts
from primetime.audit.snapshots import FEWEST_SPANS, Snapshots, judged, spans
from primetime.audit.windows import SHAPES, Windows, chunks
from primetime.competition.scoring.metrics import Array
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.files import read_record, write_record

FEWEST_VIDEOS, FOLDS = 40, 5
_MOST_STEPS = 30_000
# A small file may hold only suspects, so more of its videos must agree before they show a shift.
_FEWEST_CHOSEN = 10


@dataclass(frozen=True)
class Reference:
    """The fitted model of organic views: `curves` by fold and kind of burst, and `rates` by fold.

    `counted` is the number of videos with a step on each UTC day since 1970. It tells the days
    that had no shift from those about which the reference knows nothing.
    """

    curves: Sequence[Sequence[Curve]]
    rates: Array
    videos: int
    shifts: Sequence[Shift]
    counted: Mapping[int, int]

    @classmethod
    def fit(cls, snapshots: Snapshots) -> "Reference":
        usable = judged(with_opening(spans(snapshots)))
        if (videos := usable["video"].n_unique()) < FEWEST_VIDEOS:
            raise PrimetimeError(
                f"Curves need {FEWEST_VIDEOS} videos with {FEWEST_SPANS + 1} daily counts each, "
                f"and there are {videos}. Add similar videos, or name some with --reference."
            )
        departures = Departures.of(usable)
        shifts = find_shifts(departures)
        usable = without_shifts(usable, shifts)
        days, counts = np.unique(departures.days, return_counts=True)
        counted = dict(zip(days.tolist(), counts.tolist(), strict=True))
        # Of a large file, whole videos are taken at even distances.
        taken = usable["video"].rle_id() % min(
            len(usable) // _MOST_STEPS + 1, videos // FEWEST_VIDEOS
        )
        usable = usable.filter(taken == 0)
        kinds, after = both_kinds(usable), amounts(usable)
        video = kinds[0].video
        folds, curves, rates = folds_of(snapshots.videos["video_id"])[video], [], []
        for fold in range(FOLDS):
            others = np.flatnonzero(folds != fold)
            curves.append([Curve.fit(steps, others) for steps in kinds])
            parts = (Residuals.of(curves[fold], kinds, after, own) for own in chunks(video, others))
            rates.append(learn_rates(map(Windows.of, parts)))
        return cls(curves, np.array(rates), videos, shifts, counted)

    def shifts_in(self, departures: Departures) -> list[Shift]:
        """Return the shifts that touch these videos: the reference's, and any more they show."""
        crowd = len(np.unique(departures.video)) >= FEWEST_VIDEOS

        def applies(shift: Shift) -> bool:
            # Shorts and other videos, for one, were not counted anew on the same date.
            many = videos_across(departures, shift) >= _FEWEST_CHOSEN
            touched = np.not_equal(*departures.shares(shift)).any()
            return bool(touched) and not (many and contradicts(departures, shift))

        def fewest(day: int) -> float:
            counted = self.counted.get(day, 0)
            if crowd:
                return max(FEWEST_ACROSS, counted / 2)
            return _FEWEST_CHOSEN if counted < _FEWEST_CHOSEN else np.inf

        known = [shift for shift in self.shifts if applies(shift)]
        more = find_shifts(departures.without(known), fewest)
        return sorted([*known, *more], key=lambda shift: shift.start)

    def blind_residuals(self, steps: Steps, folds: Array) -> Array:
        """Return (2, steps): departures from the curves that ignore likes, and their usual size."""
        found = np.zeros((2, len(folds)))
        for fold, (_, blind) in enumerate(self.curves):
            found[:, folds == fold] = blind.residuals(steps, folds == fold)
        return found

    def save(self, path: Path) -> None:
        curves = [[[c.terms.tolist(), c.spreads.tolist()] for c in fold] for fold in self.curves]
        by_shape = self.rates.sum(axis=(1, 3, 4))
        record = {
            "videos": self.videos,
            "curves": curves,
            "momentum": [[curve.momentum for curve in fold] for fold in self.curves],
            "rates": self.rates.sum(axis=2).tolist(),
            "shapes": (by_shape / by_shape.sum(axis=1, keepdims=True)).tolist(),
            "shifts": [asdict(shift) for shift in self.shifts],
            "counted": sorted(self.counted.items()),
        }
        write_record(path, record, durable=True)

    @classmethod
    def load(cls, path: Path) -> "Reference":
        advice = "Name a file that --save-reference wrote."
        if not path.is_file():
            raise PrimetimeError(f"{path} does not exist. {advice}")
        record = read_record(path, advice)
        try:
            # A reference that was saved without these two knows only the first shape of burst.
            momentum = record.get("momentum", np.zeros((FOLDS, 2)))
            shapes = record.get("shapes", np.eye(len(SHAPES))[[0] * FOLDS])
            curves = [
                [
                    Curve(np.array(terms), np.array(spreads), own)
                    for (terms, spreads), own in zip(*fold, strict=True)
                ]
                for fold in zip(record["curves"], momentum, strict=True)
            ]
            rates = np.einsum("fkls,fh->fkhls", record["rates"], shapes)
            # A reference that was saved without these two knows nothing of any date.
            shifts = [Shift(**shift) for shift in record.get("shifts", [])]
            counted = dict(record.get("counted", []))
            return cls(curves, rates, record["videos"], shifts, counted)
        except (KeyError, TypeError, ValueError):
            raise PrimetimeError(f"{path} holds no curves. {advice}") from None


def folds_of(ids: pl.Series) -> Array:
    """Return each video's fold, which depends only on its id."""
    return np.array([xxhash.xxh32_intdigest(name.encode()) % FOLDS for name in ids])
