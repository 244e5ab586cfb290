"""Notes and progress. The code that works says what it does; a display decides how that looks."""

import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Protocol, TypeVar

from primetime.runtime.encodings import printable

T = TypeVar("T")


class Display(Protocol):
    """The interface of anything that shows notes and progress."""

    def say(self, text: str) -> None: ...

    def begin(self, label: str, total: float | None) -> None: ...

    def advance(self, label: str, amount: float) -> None: ...

    def end(self, label: str, report: bool) -> None: ...


class Lines:
    """A display of plain lines on standard error, for pipes and notebooks."""

    QUIET_SECONDS = 30

    def __init__(self) -> None:
        self._steps: dict[str, tuple[float, float | None]] = {}
        self._done: dict[str, float] = {}
        self._spoke = time.monotonic()

    def say(self, text: str) -> None:
        self._spoke = time.monotonic()
        print(printable(text, sys.stderr), file=sys.stderr, flush=True)

    def begin(self, label: str, total: float | None) -> None:
        self._steps[label], self._done[label] = (time.monotonic(), total), 0

    def advance(self, label: str, amount: float) -> None:
        self._done[label] += amount
        total = self._steps[label][1]
        if total and time.monotonic() - self._spoke > self.QUIET_SECONDS:
            self.say(f"{label}: {min(self._done[label] / total, 1):.0%}")

    def end(self, label: str, report: bool) -> None:
        began, _ = self._steps.pop(label)
        if report:
            self.say(f"{label}: done in {duration(time.monotonic() - began)}")


class Silence:
    """A display that shows nothing."""

    def say(self, text: str) -> None: ...

    def begin(self, label: str, total: float | None) -> None: ...

    def advance(self, label: str, amount: float) -> None: ...

    def end(self, label: str, report: bool) -> None: ...


_displays: list[Display] = [Lines()]


def display() -> Display:
    """Return the display in use."""
    return _displays[-1]


@contextmanager
def shown_on(chosen: Display) -> Iterator[None]:
    """Show notes and progress on this display within the block."""
    _displays.append(chosen)
    try:
        yield
    finally:
        _displays.pop()


def muted() -> AbstractContextManager[None]:
    """Hide all notes and progress within the block."""
    return shown_on(Silence())


@contextmanager
def without_repeats() -> Iterator[None]:
    """Hold back the notes of this block, and then show each distinct line once."""
    said: list[str] = []

    class Held(Silence):
        def say(self, text: str) -> None:
            said.append(text)

    with shown_on(Held()):
        yield
    for text in dict.fromkeys(said):
        say(text)


def say(text: str) -> None:
    """Show a note to the user."""
    display().say(text)


@dataclass
class _Step:
    """A step that is shown, or with `share` a part of the step before it."""

    label: str
    done: float = 0
    share: float | None = None


class _Open(threading.local):
    """The steps that are under way in this thread, outermost first."""

    def __init__(self) -> None:
        self.steps: list[_Step] = []


_open = _Open()


@contextmanager
def step(label: str, total: float | None = None, quiet: bool = False) -> Iterator[None]:
    """Show a step of work, which `advance` moves forward. A quiet step leaves no line behind."""
    shown, finished = display(), False
    shown.begin(label, total)
    _open.steps.append(_Step(label))
    try:
        yield
        finished = True
    finally:
        _open.steps.pop()
        shown.end(label, finished and not quiet)


def advance(amount: float) -> None:
    """Advance the innermost step, if there is one. Models report shares of their fit this way."""
    for current in reversed(_open.steps):
        if current.share is None:
            current.done += amount
            display().advance(current.label, amount)
            return
        amount = min(amount, 1 - current.done)
        current.done += amount
        amount *= current.share


@contextmanager
def part(share: float) -> Iterator[None]:
    """Count this block as `share` of the innermost step. Inside it, `advance` goes from 0 to 1."""
    _open.steps.append(_Step("", share=share))
    try:
        yield
        advance(1)
    finally:
        _open.steps.pop()


@contextmanager
def unit() -> Iterator[None]:
    """Count this block as one unit of the innermost step, whatever it reports on the way."""
    current = _open.steps[-1] if _open.steps else _Step("")
    began = current.done
    yield
    advance(began + 1 - current.done)


def counted(things: Iterable[T]) -> Iterator[T]:
    """Yield the items, advancing the innermost step by one after each."""
    for thing in things:
        with unit():
            yield thing


def duration(seconds: float) -> str:
    """Format a number of seconds for people to read."""
    if seconds < 100:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def count(number: int, noun: str) -> str:
    """Format a number with its noun, in the singular or plural."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
