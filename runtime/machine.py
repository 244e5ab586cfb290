"""The cores and the memory that there are, and the refusal of a step that needs more."""

import os
import re
import sys
from pathlib import Path

import psutil

from primetime.runtime.errors import PrimetimeError

GB = 1e9
MEMORY_VARIABLE = "PRIMETIME_MEMORY"
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_MOST_LANES = 8


def size_from(variable: str) -> float | None:
    """Return the bytes that an environment variable gives, or None if it is not set."""
    if not (given := os.environ.get(variable, "").strip()):
        return None
    if not (found := re.fullmatch(r"(\d+(?:\.\d+)?) *(?:([mgt])i?b?)?", given.lower())):
        raise PrimetimeError(f'{variable} is "{given}". Expected a size such as 8GB.')
    return float(found[1]) * {"m": 1e6, "t": 1e12}.get(found[2], GB)


def memory() -> float:
    """Return the bytes that a command may use: the machine's memory, or a lower limit."""
    limits = [float(psutil.virtual_memory().total)]
    if (given := size_from(MEMORY_VARIABLE)) is not None:
        return given
    texts = (
        path.read_text("utf-8").strip() for path in map(Path, _CONTAINER_LIMITS) if path.exists()
    )
    limits += [int(text) for text in texts if text.isdigit()]
    if sys.platform != "win32":
        import resource

        ulimits = (
            resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)
        )
        limits += [limit for limit in ulimits if limit != resource.RLIM_INFINITY]
    return min(limits)


def cores() -> int:
    """Return the number of cores that this process may use."""
    found = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return found or 1


def lanes() -> int:
    """Return how many blocks of users to process at once.

    Each takes a core and well under 1.5 GB.
    """
    return max(min(cores(), _MOST_LANES, int(memory() / (1.5 * GB))), 1)


def require(what: str, fixed: float, each: float, number: int, fix: str) -> None:
    """Refuse a step that takes `fixed` bytes, and `each` more for each of `number` things.

    `fix` names the setting for that number, with {} where the largest that fits goes.
    """
    needed, limit = fixed + each * number, memory()
    if needed <= limit:
        return
    fitting = int((limit - fixed) / each)
    # Two leading digits are as exact as the estimate is.
    fitting -= fitting % 10 ** max(len(str(fitting)) - 2, 0)
    advice = (
        fix.format(fitting) if fitting > 0 else "No setting makes it fit: use a larger machine."
    )
    raise PrimetimeError(
        f"{what} needs about {needed / GB:.1f} GB of memory, and there are {limit / GB:.1f} GB. "
        f"{advice}"
    )
