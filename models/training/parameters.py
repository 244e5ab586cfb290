"""Check the parameters and the search space that a user gives for a model."""

import ast
import json
import math
import tomllib
from typing import Any

from primetime.models.base import Model, Params, Space
from primetime.models.tabular.native import DECIDED, uses_goss
from primetime.runtime.errors import PrimetimeError, unknown

# The runner reads these, so every model has them.
_ANY_MODEL = {"fit_rows": 0}
_CONSTRAINTS = {
    "monotone_constraints": "a list with 1, 0 or -1 for each column, such as [1, 0, -1]",
    "interaction_constraints": "lists of columns' places, such as [[0, 1], [2, 3]]",
}


def defaults_of(model: type[Model]) -> dict[str, Any]:
    """Return the model's default parameters, with those that every model has."""
    return {**_ANY_MODEL, **model.defaults}


def checked(model: type[Model], params: Params) -> dict[str, Any]:
    """Return the parameters under their main names, and with their values in the right types."""
    named = {key: _value(model, key, value) for key, value in _renamed(model, params).items()}
    if model.library == "lightgbm" and uses_goss(named) and named.get("subsample", 1) < 1:
        raise PrimetimeError("goss draws its own rows, so it cannot have a subsample. Drop one.")
    return named


def changes(model: type[Model], params: Params) -> dict[str, Any]:
    """Return those of the checked parameters that differ from the model's defaults."""
    defaults = defaults_of(model)
    found = {k: v for k, v in params.items() if k not in defaults or v != defaults[k]}
    if model.library == "lightgbm" and "num_leaves" in found and "max_depth" in defaults:
        # Beside a number of leaves, only a depth that was given counts, even the default one.
        found["max_depth"] = params.get("max_depth", 0)
    return found


def checked_space(model: type[Model], space: Space) -> Space:
    """Return the search space with main names and typed values, or stop at a wrong entry."""
    return {key: _range(model, key, given) for key, given in _renamed(model, space).items()}


def _range(model: type[Model], key: str, given: Any) -> tuple[Any, ...] | list[Any]:
    if isinstance(given, list | range) and len(given):
        return [_value(model, key, choice) for choice in given]
    if isinstance(given, tuple) and len(given) in (2, 3):
        low, high, *more = (v if v == "log" else _value(model, key, v) for v in given)
        numbers = [low, high, *(step for step in more if step != "log")]
        if all(type(number) in (int, float) for number in numbers) and low < high:
            if any(isinstance(number, float) for number in numbers):
                low, high = float(low), float(high)
            if not more or (low if more == ["log"] else more[0]) > 0:
                return (low, high, *more)
    raise PrimetimeError(
        f"The space of {key} is {given!r}. Expected (low, high), (low, high, step), "
        '(low, high, "log") with low above 0, or a list of choices.'
    )


def _renamed(model: type[Model], params: Params) -> dict[str, Any]:
    defaults, given = defaults_of(model), dict[str, str]()
    for key in params:
        if key not in defaults and key not in model.native:
            if model.native and key in DECIDED:
                raise PrimetimeError(f"{key} cannot be set as a parameter. {DECIDED[key]}")
            raise unknown("parameter", key, {*defaults, *model.native}, listed=defaults)
        name = key if key in defaults else model.native[key]
        if given.setdefault(name, key) != key:
            raise PrimetimeError(f"{given[name]} and {key} are the same parameter. Give only one.")
    return {name: params[key] for name, key in given.items()}


def _value(model: type[Model], key: str, value: Any) -> Any:
    defaults = defaults_of(model)
    if model.library in ("lightgbm", "xgboost"):
        if key == "max_depth" and value in (-1, "-1"):
            value = 0  # Both libraries take this for no limit, and LightGBM's users write -1.
        if key in _CONSTRAINTS:
            return _constraints(key, value)
    if key in model.choices and value not in model.choices[key]:
        raise PrimetimeError(
            f'{key} is "{value}", which Primetime cannot train with. Choose from: '
            f"{', '.join(model.choices[key])}."
        )
    return _typed(key, value, defaults[key]) if key in defaults else _as_given(key, value)


def _constraints(key: str, value: Any) -> list[Any]:
    """Return constraints as a list, whether they came as one or as text such as "(1,0,-1)"."""
    try:
        found = ast.literal_eval(f"{value},") if isinstance(value, str) else (value,)
        # Text may have brackets around the whole, or only commas.
        found = _as_stored(
            key, found[0] if len(found) == 1 and not isinstance(found[0], int) else found
        )
        if key == "monotone_constraints" and all(sign in (-1, 0, 1) for sign in found):
            return [int(sign) for sign in found]
        if key != "monotone_constraints" and all(at >= 0 for group in found for at in group):
            return [[int(at) for at in group] for group in found]
    except (SyntaxError, TypeError, ValueError):
        pass
    raise PrimetimeError(f"{key} is {value!r}. Expected {_CONSTRAINTS[key]}.")


def _as_given(key: str, value: Any) -> Any:
    """Return the value of a library's own parameter. Text such as "0.1" becomes a number."""
    if isinstance(value, str):
        for text in (value, value.lower(), f"0{value}"):
            try:
                return _as_stored(key, tomllib.loads(f"v = {text}")["v"])
            except ValueError:
                continue
        return None if value == "None" else value
    return _as_stored(key, value)


def _as_stored(key: str, value: Any) -> Any:
    try:
        return json.loads(json.dumps(value, allow_nan=False, default=lambda v: v.tolist()))
    except (AttributeError, TypeError, ValueError):
        raise PrimetimeError(
            f"{key} is {value!r}. Expected a finite number, a text, true or false, or a list."
        ) from None


def _typed(key: str, value: Any, default: Any) -> Any:
    """Convert `value`, which may be text from the command line, to the type of the default."""
    kind, typed = type(default), value.item() if hasattr(value, "item") else value
    if isinstance(value, str) and kind is not str:
        try:
            typed = (
                float(value) if kind in (int, float) else tomllib.loads(f"v = {value.lower()}")["v"]
            )
        except ValueError:
            typed = value
    number = type(typed) in (int, float) and math.isfinite(typed)
    if number and (kind is float or (kind is int and typed == int(typed))):
        typed = kind(typed)
    if (type(typed) is not kind and default is not None) or (kind is float and not number):
        expected = {int: "a whole number", float: "a number", bool: "true or false"}.get(
            kind, "a value"
        )
        raise PrimetimeError(f'{key} is "{value}". Expected {expected}, such as {default}.')
    if number and typed < 0 <= (default or 0):
        raise PrimetimeError(f"{key} is {value}. Expected 0 or more, such as {default}.")
    return typed
