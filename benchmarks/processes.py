"""Time whole processes."""

import subprocess
import sys
import time
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import psutil

PRIMETIME = Path(sys.executable).with_name("primetime")


def timed(*command: object, log: Path | None = None) -> dict[str, Any]:
    """Return the wall seconds, and the peak resident memory of the process and its children.

    What it prints goes to `log`, if there is one.
    """
    began, peak = time.monotonic(), 0
    with (
        log.open("wb") if log else nullcontext() as out,
        subprocess.Popen(list(map(str, command)), stdout=out, stderr=out) as process,
    ):
        watched = psutil.Process(process.pid)
        family, looked = [watched], began
        while process.poll() is None:
            with suppress(psutil.Error):
                # Finding children reads the whole process table, which would slow what is timed.
                if time.monotonic() - looked > 0.5 or not all(p.is_running() for p in family):
                    family, looked = [watched, *watched.children(recursive=True)], time.monotonic()
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.03)
    if process.returncode:
        sys.exit(f"{command} failed." + (f" See {log}." if log else ""))
    return {"seconds": time.monotonic() - began, "gigabytes": peak / 1e9}
