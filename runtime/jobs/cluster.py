"""Jobs on Dask distributed. The workers share the competition's folder, so only names travel."""

import logging
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from primetime.runtime import progress
from primetime.runtime.errors import FatalError, PrimetimeError
from primetime.runtime.jobs import cluster_worker
from primetime.runtime.jobs.choice import using
from primetime.runtime.jobs.executor import Ending, Executor, Job
from primetime.runtime.jobs.process import thread_settings
from primetime.runtime.presence import present

_CONNECT_SECONDS = 4
_FIRST_WORKER_SECONDS = 10
_NEW_WORKER_SECONDS = 60
_TRIES = 3
# These log a traceback for each broken connection. Dask gives the dotted ones their own levels.
_DASK_LOGGERS = (
    "distributed",
    "distributed.client",
    "distributed.gc",
    "tornado.application",
    "asyncio",
)
_GO_ON = "The same command goes on from here, with or without --scheduler."


@contextmanager
def connected(address: str, lifelines: Path) -> Iterator[None]:
    """Send this block's jobs to the scheduler at `address`. Workers must see `lifelines`."""
    try:
        from distributed import Client
    except ImportError:
        raise PrimetimeError(
            '--scheduler needs Dask. Run `pip install ".[cluster]"` in Primetime\'s folder.'
        ) from None
    with ExitStack() as held:
        for logger in map(logging.getLogger, _DASK_LOGGERS):
            held.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        try:
            client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise PrimetimeError(
                f"No Dask scheduler answers at {address}. Check the address, as in "
                "tcp://host:8786, and that `dask scheduler` runs there; or leave out --scheduler."
            ) from error
        held.enter_context(client)
        _wait_for_workers(client, _FIRST_WORKER_SECONDS)
        with present(lifelines.resolve()) as lifeline:
            _check_workers(client, lifeline)
        with using(partial(Cluster, client, lifelines.resolve())):
            yield


class Cluster(Executor):
    """An executor on Dask. Its jobs end when it releases its lifeline lock, or is killed."""

    def __init__(self, client: Any, lifelines: Path, log: Path, deadline: float | None) -> None:
        super().__init__(log, deadline)
        self._client, self._held = client, ExitStack()
        self._lifeline = str(self._held.enter_context(present(lifelines)))

    @property
    def fits_at_once(self) -> int:
        return _wait_for_workers(self._client, _NEW_WORKER_SECONDS)

    def endings(
        self, function: str, jobs: Sequence[Job], light: bool
    ) -> Generator[Ending, None, None]:
        def submit(at: int) -> Any:
            arguments = (self._lifeline, thread_settings(1 if light else None), function, jobs[at])
            return self._client.submit(cluster_worker.work, *arguments, pure=False)

        running, tries = {at: submit(at) for at in range(len(jobs))}, [1] * len(jobs)
        looked = time.monotonic()
        while running:
            self.check_time()
            time.sleep(0.05)
            if time.monotonic() - looked > 2:
                _wait_for_workers(self._client, _NEW_WORKER_SECONDS)
                looked = time.monotonic()
            for at in [at for at, future in running.items() if future.done()]:
                kind, value, notes = self._ending(running.pop(at))
                if kind == "died" and tries[at] < _TRIES:
                    running[at], tries[at] = submit(at), tries[at] + 1
                    continue
                for note in notes:
                    progress.say(note)
                progress.advance(1)
                yield at, kind, value

    def close(self) -> None:
        self._held.close()

    def _ending(self, future: Any) -> tuple[str, Any, list[str]]:
        try:
            kind, value, notes = future.result(timeout=_CONNECT_SECONDS)
        except Exception as error:  # Dask has a type for each way of losing a worker.
            _wait_for_workers(self._client, _NEW_WORKER_SECONDS)
            return "died", ("Its worker was lost.", repr(error)), []
        return kind, value, notes


def _wait_for_workers(client: Any, seconds: float) -> int:
    """Wait until there are workers, and return how many jobs they can take at once."""
    end = time.monotonic() + seconds
    while True:
        try:
            threads = client.sync(client.scheduler.ncores, callback_timeout=5 * _CONNECT_SECONDS)
        except Exception:
            raise FatalError(f"The Dask scheduler no longer answers. {_GO_ON}") from None
        if threads:
            return int(sum(threads.values()))
        if time.monotonic() > end:
            address = client.scheduler.address
            raise FatalError(
                f"The scheduler at {address} has no workers. Start one with "
                f"`dask worker {address} --nthreads 1`. {_GO_ON}"
            )
        time.sleep(0.2)


def _check_workers(client: Any, lifeline: Path) -> None:
    own = cluster_worker.describe(str(lifeline))
    needs = {
        "lock": f"does not share {lifeline.parents[2]}, with its file locks, at that path",
        "code": "has another version of Primetime",
        "libraries": "has other versions of the libraries; install them from requirements.lock",
    }
    try:
        answers = client.run(cluster_worker.describe, str(lifeline))
    except Exception as error:
        raise PrimetimeError(
            f"The workers cannot run Primetime ({error}). Install it where they run."
        ) from None
    for worker, theirs in answers.items():
        for part, fault in needs.items():
            if theirs[part] != own[part]:
                raise PrimetimeError(f"The worker at {worker} {fault}.")
