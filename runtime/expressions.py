"""Polars expressions as text, in Polars' own formats and never as a pickle."""

import io
import re

import polars as pl

from primetime.runtime.errors import PrimetimeError
from primetime.runtime.subtraction import signed_json

# Polars pickles a Python function inside an expression. These bytes begin a pickle.
_PICKLE = re.compile(r'":\[(\d+,){1,40}128,5,')


def as_text(expression: pl.Expr, schema: pl.Schema) -> str:
    """Return the expression as JSON, in which the difference of two counts can be negative.

    `schema` has the log's columns. JSON has no NaN or infinity, so those give hexadecimal.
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
    signed = signed_json(text, schema)
    if not _has_gap(signed):
        # Polars writes it once more, so that one expression always has one spelling.
        return from_text(signed, pl.__version__).meta.serialize(format="json")
    if signed != text:
        raise PrimetimeError(
            f"The expression {expression} subtracts counts and holds NaN or infinity, which "
            "cannot be stored together. Build it inside a function of the events."
        )
    return expression.meta.serialize().hex()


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
