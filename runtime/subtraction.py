"""Let the difference of two counts be negative.

Polars' counts are unsigned, so 1 - 2 gives 4,294,967,295. A stored idea subtracts signed numbers.
"""

import ast
import io
import json
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from primetime.runtime.errors import PrimetimeError, unknown


def subtract(left: Any, right: Any) -> Any:
    """Return `left - right`, with unsigned counts made signed first."""
    if pl.selectors.is_selector(left) and pl.selectors.is_selector(right):
        return left - right
    return signed(left) - signed(right)


def signed(value: Any) -> Any:
    """Return a count in a type that can be negative, and any other value as it is."""
    if isinstance(value, pl.Expr):
        return value.pipe_with_dtype(
            lambda it, kind: it.cast(pl.Int64) if kind == pl.UInt32 else it
        )
    if isinstance(value, pl.DataFrame):
        return pl.DataFrame(list(map(signed, value)))
    if isinstance(value, pl.Series):
        return value.cast(pl.Int64) if value.dtype == pl.UInt32 else value
    is_count = isinstance(kind := getattr(value, "dtype", None), np.dtype) and kind == np.uint32
    return value.astype(np.int64) if is_count else value


def signed_json(text: str, schema: pl.Schema) -> str:
    """Return an expression's JSON, with the counts that it subtracts cast to a signed type.

    `schema` has the log's columns, which tell a count from a time or a price.
    """

    def side(node: Any) -> Any:
        # JSON has null for NaN and infinity. Any other float has the same type.
        readable = re.sub(r'("Float\d*":) null', r"\1 0.0", json.dumps(node))
        operand = pl.Expr.deserialize(io.StringIO(readable), format="json")
        for name in set(operand.meta.root_names()) - set(schema):
            raise PrimetimeError(
                f"An expression subtracts with {operand}. {unknown('column', name, schema)} If "
                "your function makes that column, build the expression there too."
            )
        try:
            kinds = pl.LazyFrame(schema=schema).select(operand).collect_schema().dtypes()
        except pl.exceptions.PolarsError:  # It has a type only in its place, like `pl.element()`.
            return node
        is_count = set(kinds) == {pl.UInt32()}
        return (
            json.loads(operand.cast(pl.Int64).meta.serialize(format="json")) if is_count else node
        )

    def rewritten(node: dict[str, Any]) -> dict[str, Any]:
        if node.get("op") == "Minus":
            return node | {"left": side(node["left"]), "right": side(node["right"])}
        return node

    tree = json.loads(text, object_hook=rewritten)
    return text if tree == json.loads(text) else json.dumps(tree)


class SignedSource(ast.NodeTransformer):
    """Rewrites `a - b`, `a -= b` and `a.sub(b)`. `named` gives a function's name in the module."""

    def __init__(self, named: Callable[[Any], str]) -> None:
        self._named = named

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        return self._call(subtract, node.left, node.right) if type(node.op) is ast.Sub else node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST | list[ast.AST]:
        self.generic_visit(node)
        if type(node.op) is not ast.Sub or not isinstance(node.target, ast.Name):
            return node
        name = node.target.id
        return [ast.parse(f"{name} = {self._named(signed)}({name})").body[0], node]

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        self.generic_visit(node)
        if node.attr == "sub":
            node.value = self._call(signed, node.value)
        return node

    def _call(self, function: Any, *arguments: ast.expr) -> ast.expr:
        return ast.Call(ast.Name(self._named(function), ast.Load()), list(arguments), [])
