"""Compare a live object with the one that its stored source makes, part by part.

Two objects made of the same code and values give the same results on any data, which a trial on
some rows could not show.
"""

import copyreg
from collections.abc import Mapping
from functools import cached_property, partial
from types import FunctionType
from typing import Any

import numpy as np
import polars as pl

from primetime.runtime import expressions
from primetime.runtime.user_code import definitions


def first_difference(
    live: Mapping[str, Any], stored: Mapping[str, Any], schema: pl.Schema
) -> str | None:
    """Return the first part of the `live` names that `stored` lacks, such as "Recent.days"."""
    pending = [(name, value, stored[name]) for name, value in live.items()]
    # The pairs are kept, since Python would give a freed object's id to another.
    seen: dict[tuple[int, int], object] = {}
    for place, one, other in pending:
        if one is other or (id(one), id(other)) in seen:
            continue
        seen[id(one), id(other)] = one, other
        if isinstance(one, FunctionType):
            if not _is_copy(one, other, live):
                return place
            variables, copies = definitions.closure(one), definitions.closure(other)
            pending += [(place, variables[n], copies[n]) for n in copies if n in variables]
        if type(one).__module__ == "builtins" and type(one) is not type(other):
            return place
        try:
            ours, theirs = _parts(one, schema), _parts(other, schema)
        except (TypeError, AttributeError):  # It does not tell what it is made of, like a lock.
            return place
        if not (isinstance(ours, dict) and isinstance(theirs, dict)):
            if ours != theirs:
                return place
            continue
        for key in ours | theirs:
            part = f"{place}.{key}" if isinstance(key, str) and key[:2] != "__" else place
            if key not in ours or key not in theirs:
                return part
            pending.append((part, ours[key], theirs[key]))
    return None


def _is_copy(function: FunctionType, other: Any, live: Mapping[str, Any]) -> bool:
    """Return whether two functions come from one definition, which may have been renamed."""
    if not isinstance(other, FunctionType):
        return False
    outer, dot, inner = other.__code__.co_qualname.partition(".")
    original = live.get(outer)
    outer = (
        original.__code__.co_name
        if isinstance(original, FunctionType)
        else getattr(original, "__name__", outer)
    )
    return f".{function.__code__.co_qualname}".endswith(f".{outer}{dot}{inner}")


def _parts(value: Any, schema: pl.Schema) -> Any:
    """Return a dict of what the value is made of, or else something to compare with `==`."""
    if value is None or type(value) in (bool, int, float, str, bytes):
        return repr(value)
    if type(value) is dict:
        return {key if isinstance(key, str) else repr(key): item for key, item in value.items()}
    if type(value) in (list, tuple):
        return dict(enumerate(value))
    if type(value) in (set, frozenset):
        return sorted(map(repr, value))
    if isinstance(value, type):
        return dict(enumerate(value.__bases__)) | definitions.members(value)
    if isinstance(value, FunctionType):
        return {0: value.__defaults__, 1: value.__kwdefaults__} | definitions.members(value)
    if isinstance(value, partial):
        return {0: value.func, 1: value.args} | value.keywords
    if isinstance(value, property):
        return {0: value.fget}
    if isinstance(value, cached_property):
        return {0: value.func}
    if isinstance(value, staticmethod | classmethod) or hasattr(value, "cache_info"):
        return {0: type(value), 1: value.__wrapped__}
    if isinstance(value, pl.Expr):
        return expressions.as_text(value, schema)
    if isinstance(value, pl.Series | pl.DataFrame):
        table = pl.DataFrame(value)
        return str(table.schema), table.hash_rows().to_list() if table.width else []
    if isinstance(value, np.ndarray):
        return {0: type(value), 1: value.dtype.str, 2: value.shape, 3: repr(value.tolist())}
    # This is how `copy` takes any object apart. The items of a container come as iterators.
    parts: Any = copyreg.dispatch_table.get(type(value), lambda it: it.__reduce_ex__(4))(value)
    return {at: list(part) if at in (3, 4) and part else part for at, part in enumerate(parts)}
