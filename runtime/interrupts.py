"""Let Ctrl-C wait for the Polars call that is under way.

Polars' Rust code calls back into Python, and panics if a KeyboardInterrupt comes out of that.
"""

import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType


def interrupt(number: int, frame: FrameType | None) -> None:
    """Raise KeyboardInterrupt as soon as Polars returns, or at once on a second Ctrl-C."""
    stack = [caller for caller, _ in traceback.walk_stack(frame)] if frame else []
    calls = [call for call in stack if call.f_globals.get("__name__", "").split(".")[0] == "polars"]
    # A profile function is set while an earlier Ctrl-C waits, or by a profiler that we leave alone.
    if not calls or sys.getprofile():
        raise KeyboardInterrupt

    def on_return(current: FrameType, event: str, value: object) -> None:
        if current is calls[-1] and event == "return":
            raise KeyboardInterrupt  # Python takes a profile function away once it raises.

    sys.setprofile(on_return)


@contextmanager
def outside_polars() -> Iterator[None]:
    """Handle Ctrl-C with `interrupt` in this block, unless the caller has set their own handler."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
