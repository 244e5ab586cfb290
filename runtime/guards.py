"""The wrapper that makes each API function safe to call in the user's own process."""

from collections.abc import Callable
from functools import cache, wraps

from primetime.runtime.forks import refuse_if_stuck
from primetime.runtime.interrupts import outside_polars


@cache
def guarded(command: Callable[..., object], module: str) -> Callable[..., object]:
    """Return `command` as a function of `module` that is safe after a fork and under Ctrl-C.

    A pool sends a function by its module and name, so each command is wrapped only once.
    """

    @wraps(command)
    def checked(*arguments: object, **options: object) -> object:
        refuse_if_stuck()
        with outside_polars():
            return command(*arguments, **options)

    checked.__module__ = module
    return checked
