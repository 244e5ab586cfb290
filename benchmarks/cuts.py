"""Competitions with known answers, cut from two public logs."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "build" / "bench"
SHARED = Path(os.environ.get("SHARED", ROOT.parent / "shared"))


@dataclass(frozen=True)
class Cut:
    """A log at one cutoff: for slots, or for a `target` of the other kinds."""

    log: str
    day: str
    target: str = ""

    @property
    def heading(self) -> str:
        return f"{'CJ' if self.log == 'completejourney' else 'MT'} {self.day[5:]}"

    @property
    def name(self) -> str:
        return f"{self.log}-{self.day}-{self.target}".rstrip("-")

    @property
    def answers(self) -> Path:
        return WORK / "answers" / f"{self.name}.csv"

    def folder(self, purpose: str) -> Path:
        """Cut the competition if need be. Each purpose has its own folder, so its own cache."""
        folder = WORK / purpose / self.name
        if not (folder / "competition.toml").exists():
            log = SHARED / "data" / "logs" / f"{self.log}.parquet"
            if not log.exists():
                sys.exit(f"{log} is missing. Set SHARED to the folder with the benchmark data.")
            self.answers.parent.mkdir(parents=True, exist_ok=True)
            tool = SHARED / "tools" / ("cut_targets.py" if self.target else "cut_competition.py")
            when = [self.day, self.target] if self.target else [f"{self.day}T01:00"]
            arguments = [tool, log, *when, folder, self.answers]
            subprocess.run([sys.executable, *map(str, arguments)], check=True)
        return folder


def _cuts(**days: tuple[str, ...]) -> tuple[Cut, ...]:
    return tuple(Cut(log, day) for log, chosen in days.items() for day in chosen)


# Defaults are chosen on earlier cuts. FROZEN only confirms them, and UNSEEN checks that.
FROZEN = _cuts(
    completejourney=("2017-09-11", "2017-10-09", "2017-11-06"),
    movietweetings=("2013-09-02", "2013-09-30", "2013-10-28"),
)
TARGET_CUTS = (FROZEN[0], FROZEN[2], FROZEN[3], FROZEN[4])
FIRST_OF_EACH_LOG = FROZEN[::3]
UNSEEN = _cuts(completejourney=("2017-12-04",), movietweetings=("2013-10-14",))
