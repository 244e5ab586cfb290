"""Turn an idea from a notebook into a file of the kind that users write themselves.

The files lie in .primetime/ideas/, named by their content. From there on, workers, the cache and
`predict` treat an expression, a function or an estimator as any other builder or model.
"""

import inspect
import re
import sys
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from typing import Any

import polars as pl

from primetime.competition.column_names import column_key
from primetime.competition.task import Task
from primetime.features.base import Builder, History
from primetime.features.ideas import Aggregate, Function
from primetime.kinds.base import kind_of_task
from primetime.models.base import Model
from primetime.models.training.config import model_class
from primetime.runtime import progress
from primetime.runtime.code import digest_source
from primetime.runtime.digests import digest
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.files import atomic_file
from primetime.runtime.user_code.freezing import Frozen

Idea = str | PathLike[str] | pl.Expr | Callable[..., Any]
Ideas = Idea | Sequence[Idea] | Mapping[str, Idea] | None

_LONGEST_NAME = 40
# The words of such an expression, as "days_ago_min", say all that it does.
_ONE_STEP = re.compile(r'(col\("\w+"\)\.)?\w+\(\)')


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
        frozen.prove(name := frozen.named(given))
        return _written(task, frozen, _snake_case(name))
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
    # `prove` compares the values that have a name, and each fit needs an estimator of its own.
    trial = _new_module(task)
    with progress.muted():
        trial.named(given := _unfitted(given), type(given).__name__.lower())
    trial.prove(type(last).__name__)
    call = frozen.code(given, type(last).__name__)
    frozen.define(
        f"class {frozen.reserve('Idea')}({frozen.named(Estimator)}):\n"
        f"    features = {features!r}\n"
        f"    native = {{name: name for name in {native!r}}}\n\n"
        f"    def make(self):\n        return {call}"
    )
    return _written(task, frozen, _snake_case(type(last).__name__), call)


def _unfitted(estimator: Any) -> Any:
    """Return the estimator without what it has learned, since each fold fits it anew."""
    from sklearn.base import clone

    parts = (estimator, *estimator.get_params(deep=True).values())
    names = (name for part in parts if hasattr(part, "get_params") for name in vars(part))
    # By scikit-learn's rules, what is learned or private has an underscore at one end of its name.
    if any(name != name.strip("_") for name in names):
        with suppress(RuntimeError):  # It converts an argument, which `prove` will name.
            return clone(estimator)
    return estimator


def _listed(given: Ideas) -> Iterable[tuple[str, Any]]:
    """Return each feature set with the name that a dict gives it. Commas separate names."""
    if isinstance(given, Mapping):
        return given.items()
    if isinstance(given, str):
        return [("", part.strip()) for part in given.split(",") if part.strip()]
    if isinstance(given, pl.Expr) or not isinstance(given, Iterable) or hasattr(given, "columns"):
        return [] if given is None else [("", given)]
    return [("", idea) for idea in given]


def _builder_file(task: Task, idea: Any, key: str) -> str:
    if not (isinstance(idea, pl.Expr) or callable(idea)):
        raise PrimetimeError(
            f"A feature set is a {type(idea).__name__}. Expected a name, a .py file, a Polars "
            "expression or a function of the events. A finished table cannot be computed again at "
            "earlier cutoffs; give one about users or titles to `init`, in `tables`."
        )
    frozen, (words, is_own) = _new_module(task), (key, True) if key else _name_of(idea)
    is_expression = isinstance(idea, pl.Expr)
    code = frozen.named(idea, "expression" if is_expression else "")
    frozen.prove(words)
    name = _set_name(task, words, "" if is_own else frozen.source)
    if isinstance(idea, type) and issubclass(idea, Builder):
        return _written(task, frozen, name)
    data = task.history(task.known(task.train.period))
    if not isinstance(data, History):
        raise PrimetimeError(
            f"An expression or a function needs a log of events, which {task.kind.name} does not "
            "have. Write a VideoBuilder, in a cell or a file; see docs/videos.md."
        )
    base, member = (Aggregate, "expression") if is_expression else (Function, "function")
    # A first try in this process shows a mistake at once, in the user's own cell.
    has_text = type("Idea", (base,), {"name": name, member: idea})().gives_text(data)
    if is_expression:
        frozen.define("LEAVES_NOTHING_BEHIND = True")
    frozen.define(
        f"class {frozen.reserve('Idea')}({frozen.named(base)}):\n"
        f"    {member} = {code}\n    pretrains = {not has_text}\n    name = {name!r}"
    )
    return _written(task, frozen, name, str(idea) if is_expression else "")


def _name_of(idea: Any) -> tuple[str, bool]:
    """Return words for an idea, and whether they are its own name, which tells it from others.

    A lambda, a partial and whatever a function makes and returns have no name of their own.
    """
    if isinstance(idea, pl.Expr):
        alias = idea.meta.output_name(raise_if_undetermined=False)
        if alias and not idea.meta.undo_aliases().meta.eq(idea):
            return alias, True
        words = re.sub(r"\b(col|dyn \w+|cs|by_name|require_all=\w+)\b", "", str(idea))
        return words, bool(_ONE_STEP.fullmatch(str(idea)))
    name = getattr(getattr(idea, "func", idea), "__name__", type(idea).__name__)
    scopes = [getattr(sys.modules.get(getattr(idea, "__module__", "")), "__dict__", {})]
    for frame, _ in traceback.walk_stack(None):
        scopes += [frame.f_locals, frame.f_globals]
    words = _snake_case(name) if isinstance(idea, type) else name.replace("<lambda>", "idea")
    return words, any(scope.get(name) is idea for scope in scopes)


def _set_name(task: Task, words: str, source: str) -> str:
    """Return a name that is safe for a file, and that no built-in set or other `source` has."""
    name = re.sub(r"[\W_]+", "_", words).strip("_").lower() or "idea"
    if source or len(name) > _LONGEST_NAME:
        name = f"{name[: _LONGEST_NAME - 7]}_{digest([words, source])[:6]}"
    return f"my_{name}" if name in task.kind.builders else name


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


def _new_module(task: Task) -> Frozen:
    data, ids, schema = task.history(task.known(task.train.period)), [task.id_column], pl.Schema()
    if isinstance(data, History):
        ids, schema = [*ids, data.user_column], replace(data, users=data.users[:1]).log().schema

    def check_table(name: str, table: pl.DataFrame) -> None:
        if held := [c for c in table.columns if column_key(c) in map(column_key, ids)]:
            raise PrimetimeError(
                f"Your code uses the frame {name} from outside, which has {held[0]} and so "
                "may hold the future or the answers. Use the events that the function is given. "
                "A table about users goes to `init`, in `tables`."
            )
        progress.say(
            f"The frame {name} is stored as it is now, and is the same at every cutoff. If it was "
            "computed from the events, it leaks."
        )

    return Frozen(check_table, schema)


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
