"""Time whole processes."""

import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from primetime.competition.task import HOME
from primetime.runtime.disk import size_of

PRIMETIME = Path(sys.executable).with_name("primetime")


def timed(*command: object, may_fail: bool = False) -> dict[str, Any]:
    """Return the wall seconds, and the peak resident memory of the process and its children.

    "disk_gigabytes" is what Primetime then keeps in the folders that the command names.
    """
    began, peak = time.monotonic(), 0
    with subprocess.Popen(list(map(str, command))) as process:
        watched = psutil.Process(process.pid)
        family, looked = [watched], began
        while process.poll() is None:
            with suppress(psutil.Error):
                # Finding children reads the whole process table, which would slow what is timed.
                if time.monotonic() - looked > 0.5 or not all(p.is_running() for p in family):
                    family, looked = [watched, *watched.children(recursive=True)], time.monotonic()
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.03)
    if process.returncode and not may_fail:
        sys.exit(f"{command} failed.")
    seconds = time.monotonic() - began
    kept = sum(size_of(part / HOME) for part in command if isinstance(part, Path))
    return {"seconds": seconds, "gigabytes": peak / 1e9, "disk_gigabytes": kept / 1e9}
