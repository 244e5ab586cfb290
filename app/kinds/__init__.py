"""The kinds of competition. A new one is its own files, and one line in `KINDS`."""

from pathlib import Path

from primetime.competition.kind import kind_at
from primetime.competition.spec import SPEC_FILE, read_keys
from primetime.competition.task import Task
from primetime.kinds.base import Kind
from primetime.runtime.errors import PrimetimeError, unknown

# The first is the default. Each is imported when it is used.
KINDS = {
    "slots": "primetime.kinds.slots:Slots",
    "titles": "primetime.kinds.titles:Titles",
    "regression": "primetime.kinds.one_answer:Regression",
    "binary": "primetime.kinds.one_answer:Binary",
    "classes": "primetime.kinds.classes:Classes",
    "views": "primetime.kinds.views:Views",
    "velocity": "primetime.kinds.velocity:Velocity",
    "dislikes": "primetime.kinds.dislikes:Dislikes",
}


def kind_named(name: str = "") -> Kind:
    """Return the kind of this name, or without a name the default kind."""
    name = name.strip().lower() or next(iter(KINDS))
    if name not in KINDS:
        raise unknown("kind", name, KINDS)
    kind: Kind = kind_at(KINDS[name])
    return kind


def kind_of(folder: Path) -> Kind:
    """Return the kind that the folder's competition.toml names."""
    name = read_keys(folder)["kind"]
    try:
        return kind_named(name)
    except PrimetimeError as error:
        raise PrimetimeError(f"{SPEC_FILE}: {error}") from None


def load_task(folder: Path) -> Task:
    """Return the folder's competition, read and checked, whatever its kind."""
    task = kind_of(folder).load(folder)
    task.check()
    return task
