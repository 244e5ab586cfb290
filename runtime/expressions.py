"""Polars expressions as text, in Polars' own formats and never as a pickle."""

import io
import json
import re
from typing import Any

import polars as pl

from primetime.runtime.errors import PrimetimeError
from primetime.runtime.subtraction import signed_json

# Polars pickles a Python function inside an expression. These bytes begin a pickle.
_PICKLE = re.compile(r'":\[(\d+,){1,40}128,5,')


def as_text(expression: pl.Expr, schema: pl.Schema) -> str:
    """Return the expression as JSON, in which the difference of two counts can be negative.

    `schema` has the log's columns. What JSON cannot hold, such as NaN, gives hexadecimal.
    """
    try:
        text = expression.meta.serialize(format="json")
    except pl.exceptions.PolarsError:
        text = ""
    if not text or _PICKLE.search(text):
        raise PrimetimeError(
            f"The expression {expression} calls a Python function, which cannot be stored with "
            "it. Build it inside a function of the events, as in "
            '`lambda events: events.group_by("user_id").agg(...)`.'
        )
    if (signed := signed_json(text, schema)) == text:
        return text if _reads_back(text) else expression.meta.serialize().hex()
    signed = json.dumps(json.loads(signed, object_hook=_with_exact_float))
    if not _reads_back(signed):
        raise PrimetimeError(
            f"The expression {expression} subtracts counts and holds a number that cannot be "
            "stored with them, such as NaN or infinity. Build it inside a function of the events."
        )
    return str(from_text(signed, pl.__version__).meta.serialize(format="json"))


def from_text(text: str, version: str) -> pl.Expr:
    """Return the expression that `as_text` wrote with this version of Polars."""
    try:
        if text[0] in '{"':
            return pl.Expr.deserialize(io.StringIO(text), format="json")
        return pl.Expr.deserialize(io.BytesIO(bytes.fromhex(text)))
    except pl.exceptions.PolarsError:
        raise PrimetimeError(
            f"An expression was stored by Polars {version}, and Polars {pl.__version__} cannot "
            f"read it. Install polars=={version}, or make the run again."
        ) from None


def _reads_back(text: str) -> bool:
    """Return whether Polars reads this JSON exactly. It can miss the last digit of a float."""
    try:
        again = pl.Expr.deserialize(io.StringIO(text), format="json").meta.serialize(format="json")
    except pl.exceptions.PolarsError:
        return False
    return bool(json.loads(again) == json.loads(text))


def _with_exact_float(node: dict[str, Any]) -> Any:
    """Return a float that would not read back as its digits in a text, which do."""
    match node:
        case {"Literal": {"Dyn": {"Float": float(x)}} | {"Scalar": {"Float64": float(x)}}}:
            if not _reads_back(json.dumps(node)):
                return json.loads(pl.lit(repr(x)).cast(pl.Float64).meta.serialize(format="json"))
    return node
