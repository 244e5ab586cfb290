"""Prepare the next item on another core while the caller uses the current one."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

T = TypeVar("T")
U = TypeVar("U")


def prefetched(things: Iterable[T]) -> Iterator[T]:
    """Yield the items, preparing each next one in a thread.

    This helps where both sides spend their time in NumPy or Polars, which release the GIL.
    """
    source = iter(things)
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(lambda: list(islice(source, 1)))
        while made := coming.result():
            coming = thread.submit(lambda: list(islice(source, 1)))
            yield made[0]


def map_in_threads(function: Callable[[T], U], things: Iterable[T]) -> Iterator[U]:
    """Yield `function` of each item in order, using two threads and holding only a few items."""
    with ThreadPoolExecutor(2) as threads:
        coming: deque[Future[U]] = deque()
        for thing in things:
            coming.append(threads.submit(function, thing))
            if len(coming) > 2:
                yield coming.popleft().result()
        yield from (future.result() for future in coming)
