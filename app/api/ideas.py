"""Turn an idea from a notebook into a file of the kind that users write themselves.

The files lie in .primetime/ideas/, named by their content. From there on, workers, the cache and
`predict` treat an expression, a function or an estimator as any other builder or model.
"""

import inspect
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from typing import Any

import polars as pl

from primetime.competition.task import Task
from primetime.features.base import Builder
from primetime.features.ideas import Aggregate, Function
from primetime.kinds.base import kind_of_task
from primetime.models.base import Model
from primetime.models.training.config import model_class
from primetime.runtime import progress
from primetime.runtime.code import digest_source
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.files import atomic_file
from primetime.runtime.freezing import Frozen

Idea = str | PathLike[str] | pl.Expr | Callable[..., Any]
Ideas = Idea | Sequence[Idea] | Mapping[str, Idea] | None

_LONGEST_NAME = 40


def is_name(given: object) -> bool:
    """Return whether this is the name or the path of a builder or a model, and no live object."""
    return isinstance(given, str | PathLike)


def names_among(given: Ideas) -> list[str]:
    """Return those of the feature sets that are given by their name or path."""
    return [str(idea) for _, idea in _listed(given) if is_name(idea)]


def feature_sets(task: Task, given: Ideas) -> list[str]:
    """Return each feature set's name or file, and write the files of those that are ideas."""
    return [
        str(idea) if is_name(idea) else _builder_file(task, idea, name)
        for name, idea in _listed(given)
    ]


def model_reference(task: Task, given: Any) -> str:
    """Return a model's name or file, and write the file if it is an estimator or a class."""
    if is_name(given):
        return str(given)
    frozen = _new_module(task)
    if isinstance(given, type) and issubclass(given, Model):
        return _written(task, frozen, _snake_case(frozen.named(given)))
    if isinstance(given, type) or not all(hasattr(given, m) for m in ("fit", "get_params")):
        raise PrimetimeError(
            f"model is {given!r}. Expected a name, a .py file, or a scikit-learn estimator such "
            "as LogisticRegression()."
        )
    from primetime.models.estimator import Estimator

    last = given.steps[-1][1] if hasattr(given, "steps") else given
    trees = model_class(task.kind, kind_of_task(task).quick_model[0])
    features = tuple(name for name in trees.features if name in task.kind.builders)
    # Some libraries report only the parameters that were set.
    declared = inspect.signature(type(given)).parameters.keys() - {"kwargs"}
    native = sorted({*given.get_params(deep=True), *declared})
    call = frozen.code(given, type(last).__name__)
    frozen.define(
        f"class {frozen.reserve('Idea')}({frozen.named(Estimator)}):\n"
        f"    features = {features!r}\n"
        f"    native = {{name: name for name in {native!r}}}\n\n"
        f"    def make(self):\n        return {call}"
    )
    return _written(task, frozen, _snake_case(type(last).__name__), call)


def _listed(given: Ideas) -> Iterable[tuple[str, Any]]:
    """Return each feature set with the name that a dict gives it. Commas separate names."""
    if isinstance(given, Mapping):
        return given.items()
    if isinstance(given, str):
        return [("", part.strip()) for part in given.split(",") if part.strip()]
    if isinstance(given, pl.Expr) or not isinstance(given, Iterable) or hasattr(given, "columns"):
        return [] if given is None else [("", given)]
    return [("", idea) for idea in given]


def _builder_file(task: Task, idea: Any, name: str) -> str:
    frozen = _new_module(task)
    if isinstance(idea, type) and issubclass(idea, Builder):
        own = _snake_case(frozen.named(idea))
        return _written(task, frozen, _set_name(task, name or own))
    base: type[Builder]
    live: Any
    if isinstance(idea, pl.Expr):
        name = _set_name(task, name or _expression_name(idea))
        base, member, live = Aggregate, "expression", idea
        code = frozen.code(idea, name)
        frozen.define("LEAVES_NOTHING_BEHIND = True")
    elif callable(idea):
        own = getattr(getattr(idea, "func", idea), "__name__", "idea")
        name = _set_name(task, name or own)
        base, member, live = Function, "function", staticmethod(idea)
        code = f"staticmethod({frozen.code(idea, name)})"
    else:
        raise PrimetimeError(
            f"A feature set is a {type(idea).__name__}. Expected a name, a .py file, a Polars "
            "expression or a function of the events. A finished table cannot be computed again at "
            "earlier cutoffs; give one about users or titles to `init`, in `tables`."
        )
    data = task.history(task.known(task.train.period))
    if not isinstance(data, base.reads):
        raise PrimetimeError(
            f"An expression or a function needs a log of events, which {task.kind.name} does not "
            "have. Write a VideoBuilder, in a cell or a file; see docs/videos.md."
        )
    # A first try in this process shows a mistake at once, in the user's own cell.
    has_text = type("Idea", (base,), {"name": name, member: live})().gives_text(data)
    frozen.define(
        f"class {frozen.reserve('Idea')}({frozen.named(base)}):\n"
        f"    {member} = {code}\n    pretrains = {not has_text}\n    name = {name!r}"
    )
    return _written(task, frozen, name, str(idea) if isinstance(idea, pl.Expr) else "")


def _expression_name(expression: pl.Expr) -> str:
    """Return an expression's alias, or else its columns and methods, as in "days_ago_min"."""
    if not expression.meta.undo_aliases().meta.eq(expression) and (
        alias := expression.meta.output_name(raise_if_undetermined=False)
    ):
        return alias
    text = re.sub(r"\b(col|dyn \w+|cs|by_name|require_all=\w+)\b", "", str(expression))
    for sign, word in {
        "<=": "le",
        ">=": "ge",
        "==": "eq",
        "!=": "ne",
        "<": "lt",
        ">": "gt",
    }.items():
        text = text.replace(sign, word)
    return text


def _set_name(task: Task, text: str) -> str:
    """Return a name that is safe for a file, and that no built-in set has."""
    name = re.sub(r"[\W_]+", "_", text.replace("<lambda>", "idea")).strip("_").lower() or "idea"
    if len(name) > _LONGEST_NAME:
        name = f"{name[: _LONGEST_NAME - 7]}_{digest_source(repr(text).encode())[:6]}"
    return f"my_{name}" if name in task.kind.builders else name


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


def _new_module(task: Task) -> Frozen:
    def check_table(name: str, table: pl.DataFrame) -> None:
        if task.id_column in table.columns:
            raise PrimetimeError(
                f"Your code uses the frame {name} from outside, which has {task.id_column} and so "
                "may hold the future or the answers. Use the events that the function is given. "
                "A table about users goes to `init`, in `tables`."
            )
        progress.say(
            f"The frame {name} is stored as it is now, and is the same at every cutoff. If it was "
            "computed from the events, it leaks."
        )

    return Frozen(check_table)


def _written(task: Task, frozen: Frozen, name: str, description: str = "") -> str:
    """Write the module and its tables unless they are there, and return the module's path.

    The `description` is a comment on its first line, from which `show` takes it.
    """
    comment = f"# {' '.join(description.split())}\n" if description else ""
    source = (comment + frozen.source).encode()
    path = task.home / "ideas" / f"{name}@{digest_source(source)}.py"
    files = {path.with_name(file): content for file, content in frozen.tables.items()}
    for file, content in (files | {path: source}).items():
        if not file.exists() or file.read_bytes() != content:
            with atomic_file(file) as draft:
                draft.write_bytes(content)
    return str(path.resolve())
