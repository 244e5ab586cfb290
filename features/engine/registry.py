"""Find builders by name, and tell which of them the data can feed."""

from collections.abc import Iterable
from typing import Any

from primetime.competition.kind import KindParts
from primetime.competition.task import Task
from primetime.features.base import Builder
from primetime.runtime import progress
from primetime.runtime.errors import PrimetimeError, unknown
from primetime.runtime.user_code import plugins

# These sets join every default run on data that has them, and go unmentioned on other data.
OWN_DATA = (
    *("columns", "user_table", "title_table", "logs", "memories"),
    *("row_columns", "pairs", "item_history", "item_table"),
)
_LACKS = {
    "logs": "further logs under [logs]",
    "pair": "item under [rows]",
    "row columns": "further columns in its labels",
    "clock": "times of day",
    "one cutoff": "cutoff that all rows share",
    "item": "title column",
    "columns": "further columns",
    "user_table": "users under [tables]",
    "title_table": "titles under [tables]",
    "target": "target in competition.toml",
}


def builders_in(package: str, **classes: str) -> dict[str, str]:
    """Return a kind's table of builders. A class is given as "Class" or "module:Class"."""
    return {
        name: f"primetime.{package}.{place if ':' in place else f'{name}:{place}'}"
        for name, place in classes.items()
    }


def builder_class(kind: KindParts, reference: str) -> type[Builder[Any]]:
    """Return the kind's builder of this name, or the one in a user's file."""
    found: type[Builder[Any]] = plugins.find(reference, Builder, kind.builders, "feature set")
    return found


def is_article(preset: str | None) -> bool:
    """Return whether the preset is "article", which follows the write-ups."""
    if preset and preset.lower() not in ("default", "article"):
        raise unknown("preset", preset, ("default", "article"))
    return (preset or "").lower() == "article"


def usual(kind: KindParts) -> list[str]:
    """Return the feature sets that `primetime features` builds."""
    return [name for name in kind.builders if name not in kind.built_on_request]


def usual_for(task: Task) -> list[str]:
    """Return those of the kind's usual feature sets that suit this task."""
    return [name for name in usual(task.kind) if name not in task.unusual_sets]


def checked(kind: KindParts, references: Iterable[str], preset: str | None = None) -> list[str]:
    """Return the feature sets, each once, or stop at a wrong name.

    The article preset takes its walks from node2vec.
    """
    swap = {"deepwalk": "node2vec"} if is_article(preset) else {}
    chosen = list(dict.fromkeys(swap.get(n, n) for n in map(plugins.canonical, references)))
    for reference in chosen:
        builder_class(kind, reference)
    if len(set(map(plugins.short_name, chosen))) < len(chosen):
        raise PrimetimeError("Two feature sets have the same name. Rename your builder's file.")
    return chosen


def lacking(task: Task, reference: str) -> str | None:
    """Return what the data lacks for this builder, in words."""
    builder = builder_class(task.kind, reference)
    if builder.reads is not task.data_class:
        raise PrimetimeError(
            f"The feature set {plugins.short_name(reference)} is not for {task.kind.name}. "
            f"These are: {', '.join(usual(task.kind))}."
        )
    missing = [need for need in builder.needs if need not in task.has]
    return _LACKS.get(missing[0], f"{missing[0]} column") if missing else None


def possible(task: Task, references: Iterable[str], tell: bool = True) -> list[str]:
    """Return the builders that can run on the task's data, and tell the user of the others."""
    by_lack: dict[str | None, list[str]] = {}
    for reference in references:
        by_lack.setdefault(lacking(task, reference), []).append(reference)
    usable = by_lack.pop(None, [])
    unmentioned = (*OWN_DATA, "past_target", "tastes") if usable else ()
    for lack, names in by_lack.items() if tell else ():
        if named := [name for name in names if name not in unmentioned]:
            left_out = ", ".join(map(plugins.short_name, named))
            progress.say(f"Left out {left_out}: the data has no {lack}.")
    return usable
