"""Jobs in the command's own process, where a debugger can reach the user's code."""

import importlib
import json
from collections.abc import Generator, Sequence

from primetime.runtime import progress
from primetime.runtime.errors import OwnCodeError
from primetime.runtime.jobs.executor import AFTER_A_COMMAND, Ending, Executor, Job


class Debugging(Executor):
    """The executor of `--debug`. It runs one job after another, and lets errors pass unchanged."""

    def endings(
        self, function: str, jobs: Sequence[Job], light: bool
    ) -> Generator[Ending, None, None]:
        module, name = function.split(":")
        for at, job in enumerate(jobs):
            self.check_time()
            try:
                with progress.unit():
                    arguments = json.loads(json.dumps(job))
                    result = getattr(importlib.import_module(module), name)(*arguments)
            except OwnCodeError as error:
                # A post-mortem debugger should open in the user's own line.
                raise error.__cause__ or error from None
            yield at, "result", result

    def close(self) -> None:
        for forget in AFTER_A_COMMAND:
            forget()
