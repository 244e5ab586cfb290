"""Polars expressions as text, in Polars' own formats and never as a pickle."""

import io
import re

import polars as pl

from primetime.runtime.errors import PrimetimeError

# Polars pickles a Python function inside an expression. These bytes begin a pickle.
_PICKLE = re.compile(r'":\[(\d+,){1,40}128,5,')


def as_text(expression: pl.Expr) -> str:
    """Return the expression as JSON. JSON has no NaN or infinity, so those give hexadecimal."""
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
    return expression.meta.serialize().hex() if _has_gap(text) else text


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


def _has_gap(text: str) -> bool:
    try:
        pl.Expr.deserialize(io.StringIO(text), format="json")
    except pl.exceptions.PolarsError:
        return True
    return False
