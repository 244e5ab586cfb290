"""Find the source of a function or a class that is alive in this process, as in a notebook."""

import ast
import dis
import inspect
import linecache
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any, TypeVar

import psutil

from primetime.runtime.errors import PrimetimeError

Definition = ast.FunctionDef | ast.ClassDef
D = TypeVar("D", bound=Definition)
_NO_SOURCE = (
    "Python no longer has the source of {}, or its file has changed since it was imported. "
    "Define it again in a notebook's cell, or in a .py file."
)


def function_definition(function: FunctionType) -> ast.FunctionDef:
    """Return the function as a `def`, even a lambda, without its decorators and annotations."""
    code = function.__code__
    candidates = [node for node in _nodes(function) if _compiles_to(node, code)]
    if not candidates:
        raise PrimetimeError(_NO_SOURCE.format(function.__name__))
    found = candidates[-1]  # Of lambdas within lambdas, the innermost.
    assert isinstance(found, ast.FunctionDef | ast.Lambda)
    blank = ast.parse("def function(): pass").body[0]
    assert isinstance(blank, ast.FunctionDef)
    blank.args = found.args
    blank.body = found.body if isinstance(found, ast.FunctionDef) else [ast.Return(found.body)]
    return _without_annotations(blank)


def class_definition(own: type) -> tuple[ast.ClassDef, dict[str, Any]]:
    """Return a class's definition, which is found by its methods, and the names that it sees."""
    members = (getattr(m, "__func__", getattr(m, "fget", m)) for m in vars(own).values())
    methods = [inspect.unwrap(member) for member in members if isinstance(member, FunctionType)]
    for method in methods:
        for node in _nodes(method):
            if not isinstance(node, ast.ClassDef) or node.name != own.__name__:
                continue
            if any(_compiles_to(part, method.__code__) for part in ast.walk(node)):
                seen = {name: value for m in methods for name, value in closure(m).items()}
                bases = {base.__name__: base for base in own.__bases__}
                return _without_annotations(node), bases | method.__globals__ | seen
    with suppress(OSError, TypeError, SyntaxError):
        if isinstance(node := ast.parse(inspect.getsource(own)).body[0], ast.ClassDef):
            return node, vars(sys.modules[own.__module__])
    raise PrimetimeError(
        f"The source of the class {own.__name__} cannot be found. Give it a method of its own, "
        "or define it in a .py file."
    )


def members(value: type | FunctionType) -> dict[str, Any]:
    """Return the attributes of a class or a function, without Python's own records of it."""
    records = ("_abc_impl", "__wrapped__", "cache_parameters")
    return {
        name: member
        for name, member in vars(value).items()
        if name not in records and (name[:2] != "__" or isinstance(member, FunctionType))
    }


def closure(function: FunctionType) -> dict[str, Any]:
    """Return the variables that a function takes from the functions around it."""
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The variable has no value yet.
            found[name] = cell.cell_contents
    return found


def outside_names(definition: Definition) -> list[str]:
    """Return the names that a definition reads and does not set itself, in order of first use."""
    if any(isinstance(node, ast.Global) for node in ast.walk(definition)):
        raise PrimetimeError(f"{definition.name} changes a global variable. Return values instead.")
    try:
        code = compile(ast.unparse(definition), definition.name, "exec", dont_inherit=True)
    except SyntaxError as error:
        raise PrimetimeError(f"{definition.name} cannot stand by itself: {error.msg}.") from None
    if "globals" in (names := list(dict.fromkeys(_loaded(code)))):
        raise PrimetimeError(f"{definition.name} calls globals(). Name the variables themselves.")
    return names


def _loaded(code: CodeType) -> Iterator[str]:
    stored = set()
    for step in dis.get_instructions(code):
        if step.opname == "STORE_NAME":
            stored.add(step.argval)
        elif step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval not in stored:
            yield step.argval
        elif isinstance(step.argval, CodeType):
            yield from _loaded(step.argval)


def _nodes(function: FunctionType) -> list[ast.AST]:
    """Return the parsed file or cell that holds a function, outer nodes first.

    A file that was edited while Python ran must still give the function's very code.
    """
    linecache.checkcache(file := function.__code__.co_filename)
    source = "".join(linecache.getlines(file, function.__globals__))
    # A notebook's cell has no module, though a debugger may have written it to a file.
    is_module = function.__globals__.get("__file__") == file and Path(file).is_file()
    is_edited = is_module and Path(file).stat().st_mtime > psutil.Process().create_time()
    try:
        if is_edited and not _holds(compile(source, file, "exec", dont_inherit=True), function):
            raise PrimetimeError(_NO_SOURCE.format(function.__name__))
        return list(ast.walk(ast.parse(source)))
    except SyntaxError:
        return []


def _holds(code: CodeType, function: FunctionType) -> bool:
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return code == function.__code__ or any(_holds(part, function) for part in inner)


def _compiles_to(node: ast.AST, code: CodeType) -> bool:
    if isinstance(node, ast.FunctionDef):
        first = min([node.lineno, *(part.lineno for part in node.decorator_list)])
        return (node.name, first) == (code.co_name, code.co_firstlineno)
    if not isinstance(node, ast.Lambda) or code.co_name != "<lambda>":
        return False
    # Several lambdas may share a line, so the columns of the instructions tell them apart.
    body = node.body
    start, end = (body.lineno, body.col_offset), (body.end_lineno or 0, body.end_col_offset or 0)
    places = (step.positions for step in dis.get_instructions(code) if "RETURN" not in step.opname)
    spans = [
        ((at.lineno or 0, at.col_offset or 0), (at.end_lineno or 0, at.end_col_offset))
        for at in places
        if at and at.end_col_offset
    ]
    inside = all(start <= first and last <= end for first, last in spans)
    return node.lineno == code.co_firstlineno and inside


def _without_annotations(definition: D) -> D:
    """Remove the annotations of arguments and results, which may name what is not imported."""
    for node in ast.walk(definition):
        if isinstance(node, ast.arg):
            node.annotation = None
        elif isinstance(node, ast.FunctionDef):
            node.returns = None
    return definition
