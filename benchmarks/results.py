"""Measured figures on disk, so that an interrupted benchmark goes on where it stopped."""

import json
from collections.abc import Callable
from typing import Any

from benchmarks.cuts import WORK

RESULTS = WORK / "results"


def measured(part: str, case: str, measure: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """The stored figures of one case, measured now if there are none."""
    path = RESULTS / part / f"{case}.json"
    if not path.exists():
        print(f"measuring {part}: {case}", flush=True)
        figures = measure()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(figures, indent=1), "utf-8")
    stored: dict[str, Any] = json.loads(path.read_text("utf-8"))
    return stored
