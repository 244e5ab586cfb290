"""Stop with a message, instead of hanging, in a process that was forked after Polars had run."""

import multiprocessing
import os
import threading
from functools import cache

from primetime.runtime.errors import PrimetimeError

_IMPORTED_BY = os.getpid()
_PATIENCE_SECONDS = 5


def refuse_if_stuck() -> None:
    """Raise an error if this is a child process in which Polars would wait for ever."""
    is_child = os.getpid() != _IMPORTED_BY or multiprocessing.parent_process()
    if is_child and not _polars_answers(os.getpid()):
        raise PrimetimeError(
            "Polars does not answer in this process, as happens after a fork from one that has "
            'used it. Make the pool with multiprocessing.get_context("spawn").Pool(), or call '
            "Primetime from the main process."
        )


@cache
def _polars_answers(process: int) -> bool:
    """Return whether Polars answers a tiny query, which is tried once per process.

    A fork copies Polars' thread pools but not their threads.

    Polars cannot be asked whether it has started them, and a fork before that is harmless.
    """
    import polars as pl

    def query() -> None:
        pl.scan_csv(b"a\n2\n1\n").collect().sort("a")

    attempt = threading.Thread(target=query, daemon=True)
    attempt.start()
    attempt.join(_PATIENCE_SECONDS)
    return not attempt.is_alive()
