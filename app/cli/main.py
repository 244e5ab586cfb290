"""The `primetime` program: choose a display, run a command, and turn errors into messages."""

import ctypes
import gc
import io
import platform
import signal
import sys

from primetime.cli import inspecting, predicting, runs, snapshots
from primetime.cli.commands import app
from primetime.runtime import progress
from primetime.runtime.encodings import NEAREST
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.interrupts import interrupt, outside_polars
from primetime.runtime.jobs import pool

app.add_typer(runs.app)
app.add_typer(inspecting.app)
app.add_typer(predicting.app)
app.add_typer(snapshots.app)


def _keep_freed_memory() -> None:
    """Have the allocator reuse freed memory, as workers do, since fresh pages are slow to get."""
    if platform.libc_ver()[0] == "glibc":
        mmap_threshold, trim_threshold = -3, -1
        ctypes.CDLL(None).mallopt(mmap_threshold, 32 << 20)
        ctypes.CDLL(None).mallopt(trim_threshold, 128 << 20)


def main() -> None:
    """Run the command line, and turn errors into messages and an exit status."""
    _keep_freed_memory()
    pool.keep_at_most(0.3e9)
    # Imports create many objects and no garbage, so collecting during them wastes time.
    gc.set_threshold(50_000)
    signal.signal(signal.SIGTERM, interrupt)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=NEAREST)
    display = progress.Lines()
    # Moving bars would draw over a debugger's prompt.
    if sys.stderr.isatty() and "--debug" not in sys.argv:
        from primetime.cli.bars import Bars

        display = Bars()
    try:
        with progress.shown_on(display), outside_polars():
            app()
    except PrimetimeError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        sys.exit(f"Error: {place}{error.strerror or error}. Earlier results are untouched.")
