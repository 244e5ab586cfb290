"""Write live Python objects as the source of a module that makes them again, without pickle.

Libraries are imported. The user's own functions and classes are copied, with the variables that
they use. An estimator becomes the call of its constructor. `prove` then shows that the module
makes the same objects, so nothing here needs to foresee how an object could come out otherwise.
"""

import ast
import builtins
import datetime
import enum
import functools
import inspect
import io
import keyword
import math
import re
import runpy
import sys
import tempfile
import zoneinfo
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path, PurePath
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import polars as pl

from primetime.runtime import expressions
from primetime.runtime.digests import digest_bytes
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.frames import as_polars, is_frame
from primetime.runtime.subtraction import SignedSource
from primetime.runtime.user_code import definitions
from primetime.runtime.user_code.sameness import first_difference

_LARGEST_ARRAY = 100_000
_RESERVED = object()
_TIMES = (datetime.date, datetime.time, datetime.timedelta, datetime.timezone)


class Frozen:
    """A module's source, as it grows. `tables` holds the Parquet files that must lie beside it.

    `check_table` is shown each frame that the code refers to, with its name, and may refuse it.
    `schema` has the log's columns, on which expressions will run.
    """

    def __init__(self, check_table: Callable[[str, pl.DataFrame], None], schema: pl.Schema) -> None:
        self.tables: dict[str, bytes] = {}
        self._check_table, self._schema = check_table, schema
        self._imports: dict[str, None] = {}
        self._statements: list[str] = []
        self._names: dict[str, Any] = {}

    @property
    def source(self) -> str:
        return "\n\n\n".join(["\n".join(self._imports), *self._statements]).strip() + "\n"

    def define(self, statement: str) -> None:
        """Add a statement at the module's end."""
        self._statements.append(statement)

    def reserve(self, name: str) -> str:
        """Return a name that nothing else in the module has or will have."""
        return self._claim(name, _RESERVED)

    def prove(self, name: str) -> None:
        """Run the module, and stop unless each of its names holds the same as the live value."""
        with tempfile.TemporaryDirectory() as folder:
            for file, content in (self.tables | {"idea.py": self.source.encode()}).items():
                Path(folder, file).write_bytes(content)
            try:
                stored = runpy.run_path(str(Path(folder, "idea.py")))
            except Exception as error:
                raise PrimetimeError(
                    f"{name} cannot be stored: its code fails when it runs by itself, with "
                    f"{type(error).__name__}: {error}"
                ) from error
        live = {known: value for known, value in self._names.items() if value is not _RESERVED}
        if place := first_difference(live, stored, self._schema):
            raise PrimetimeError(
                f"{name} cannot be stored: {place} would not be what it is now. Was it changed, "
                "fitted or converted after it was defined? Give it its value where it is defined, "
                "or make it inside your function."
            )

    def named(self, value: Any, name: str = "") -> str:
        """Give a value a name in the module, if it has none yet, and return that name."""
        for known, other in self._names.items():
            if other is value and (name in (known, "") or callable(value) or _is_own_object(value)):
                return known
        wanted = name or getattr(value, "__name__", "value")
        name = self._claim(wanted, value)
        if isinstance(value, ModuleType):
            self._import_module(value, name)
        elif place := _place_in_library(value):
            self._imports[f"from {place[0]} import {place[1]}{_alias(place[1], name)}"] = None
        elif isinstance(value, FunctionType):
            self._copy_function(value, name)
        elif isinstance(value, type):
            definition, seen = definitions.class_definition(value)
            self._link(definition, name, seen)
            self._copy(definition, value)
        elif _is_own_object(value):
            own = self.named(type(value))
            self.define(f"{name} = {own}.__new__({own})")
            self.define(f"{name}.__dict__.update({self.code(vars(value), wanted)})")
        else:
            self.define(f"{name} = {self.code(value, wanted)}")
        return name

    def code(self, value: Any, name: str) -> str:
        """Return an expression for the value. `name` is what an error calls it."""
        if isinstance(value, ModuleType | FunctionType | type) or _place_in_library(value):
            return self.named(value)
        if _is_own_object(value):
            return self.named(value, f"_{type(value).__name__.lower()}")
        return self._plain(value, name) or self._data(value, name) or self._made(value, name)

    def _plain(self, value: Any, name: str) -> str | None:
        """Return the code for one of Python's own values."""
        kind = type(value)
        if kind is float and not math.isfinite(value):
            return f"float({str(value)!r})"
        if value is None or kind in (bool, int, float, str, bytes, range, slice):
            return repr(value)
        if kind in (list, tuple):
            items = "".join(f"{self.code(item, name)}, " for item in value)
            return f"[{items}]" if kind is list else f"({items})"
        if kind in (set, frozenset):
            return f"{kind.__name__}([{', '.join(sorted(self.code(v, name) for v in value))}])"
        if kind is dict:
            pairs = (f"{self.code(k, name)}: {self.code(v, name)}" for k, v in value.items())
            return f"{{{', '.join(pairs)}}}"
        if isinstance(value, _TIMES) and kind.__module__ == "datetime":
            text = re.sub(r"\bdatetime\.(?=\w+[(.])", f"{self.named(datetime)}.", repr(value))
            return re.sub(r"zoneinfo\.", lambda _: f"{self.named(zoneinfo)}.", text)
        if isinstance(value, PurePath):
            return self._call(Path, name, [str(value)])
        if isinstance(value, re.Pattern):
            return self._call(re.compile, name, [value.pattern, value.flags])
        return None

    def _data(self, value: Any, name: str) -> str | None:
        """Return the code for a value of NumPy, Polars or pandas."""
        if isinstance(value, np.generic | np.ndarray) and value.dtype.kind in "biufU":
            if value.size > _LARGEST_ARRAY:
                return None
            array = self._call(np.array, name, [value.tolist(), value.dtype.str])
            return f"{array}[()]" if isinstance(value, np.generic) else array
        if isinstance(value, pl.Expr):
            text = expressions.as_text(value, self._schema)
            return self._call(expressions.from_text, name, [text, pl.__version__])
        if isinstance(value, pl.DataFrame):
            return self._table(value, name)
        if isinstance(value, pl.Series):
            return f"{self._table(value.to_frame(), name)}.to_series()"
        if is_frame(value):
            self._check_table(name, as_polars(value, name))
            raise PrimetimeError(f"{name} cannot be stored. Make it a Polars DataFrame.")
        return None

    def _made(self, value: Any, name: str) -> str:
        """Return the call that makes an object, such as an estimator, from its arguments."""
        if isinstance(value, enum.Enum):
            return self._call(type(value), name, [value.value])
        if isinstance(value, functools.partial):
            return self._call(functools.partial, name, [value.func, *value.args], value.keywords)
        if isinstance(value, MethodType):
            return f"{self.code(value.__self__, name)}.{value.__name__}"
        if hasattr(value, "cache_info") and hasattr(value, "__wrapped__"):
            return f"{self.named(functools.cache)}({self.code(value.__wrapped__, name)})"
        if (arguments := _constructor_arguments(value)) is None:
            raise PrimetimeError(
                f"{name} holds a {type(value).__name__} that cannot be written as code. Make it "
                "inside your function, or use numbers, texts, lists, dicts or a Polars frame."
            )
        call = self._call(type(value), name, [], arguments)
        output = getattr(value, "_sklearn_output_config", {}).get("transform")
        return f"{call}.set_output(transform={output!r})" if output else call

    def _call(
        self, function: Any, name: str, values: Iterable[Any], named: Mapping[str, Any] = {}
    ) -> str:
        arguments = [self.code(value, name) for value in values]
        for key, value in named.items():
            code = self.code(value, f"{key} of {name}")
            arguments.append(
                f"**{{{key!r}: {code}}}" if keyword.iskeyword(key) else f"{key}={code}"
            )
        return f"{self.named(function)}({', '.join(arguments)})"

    def _table(self, table: pl.DataFrame, name: str) -> str:
        self._check_table(name, table)
        table.rechunk().write_parquet(content := io.BytesIO())
        file = f"table-{digest_bytes(content.getvalue())}.parquet"
        self.tables[file] = content.getvalue()
        path = f"{self.named(Path)}(__file__).with_name({file!r})"
        return f"{self.named(pl.read_parquet)}({path}, glob=False)"

    def _claim(self, wanted: str, value: Any) -> str:
        wanted = re.sub(r"\W", "_", wanted.replace("<lambda>", "function"))
        names = (wanted if number == 1 else f"{wanted}_{number}" for number in count(1))
        name = next(n for n in names if n not in self._names and not hasattr(builtins, n))
        self._names[name] = value
        return name

    def _import_module(self, module: ModuleType, name: str) -> None:
        if not _is_library(module.__name__):
            raise PrimetimeError(
                f"{module.__name__} is a module of your own, which a stored run could not find "
                f"again. Write `from {module.__name__} import ...`, and what you use is copied."
            )
        self._imports[f"import {module.__name__}{_alias(module.__name__, name)}"] = None

    def _copy_function(self, function: FunctionType, name: str) -> None:
        definition = definitions.function_definition(function)
        # A default was computed when the function was defined, so its value counts, not its code.
        arguments, given = definition.args, function.__kwdefaults__ or {}
        arguments.defaults, arguments.kw_defaults = [], [None] * len(arguments.kwonlyargs)
        self._link(definition, name, function.__globals__ | definitions.closure(function))

        def default(value: Any) -> ast.expr:
            return ast.parse(self.code(value, f"A default of {name}"), mode="eval").body

        arguments.defaults = list(map(default, function.__defaults__ or ()))
        arguments.kw_defaults = [
            default(given[a.arg]) if a.arg in given else None for a in arguments.kwonlyargs
        ]
        self._copy(definition, function)

    def _copy(self, definition: definitions.Definition, live: type | FunctionType) -> None:
        """Add a definition, and the plain attributes that it does not give their present value."""
        signing = SignedSource(lambda helper: self.named(helper, f"_{helper.__name__}"))
        self.define(source := ast.unparse(signing.visit(definition)))
        for name, value in definitions.members(live).items():
            is_given = f"    {name} = {value!r}" in source.splitlines()
            if name[-1] != "_" and _is_plain(value) and not is_given:
                self.define(f"{definition.name}.{name} = {self.code(value, name)}")

    def _link(self, definition: definitions.Definition, name: str, seen: Mapping[str, Any]) -> None:
        """Give the module all that a definition uses, and rename whatever is taken there."""
        definition.name = name
        used = [n for n in definitions.outside_names(definition) if n in seen and n[:2] != "__"]
        renamed = {old: self.named(seen[old], old) for old in used}
        for node in ast.walk(definition):
            if isinstance(node, ast.Attribute):
                self._import_part(ast.unparse(node), {n: seen[n] for n in used})
        for node in ast.walk(definition):
            if isinstance(node, ast.Name):
                node.id = renamed.get(node.id, node.id)
            elif isinstance(node, ast.arg):
                node.arg = renamed.get(node.arg, node.arg)

    def _import_part(self, dotted: str, seen: Mapping[str, Any]) -> None:
        """Import scipy.stats too where code says `scipy.stats`, since a package may not."""
        first, _, rest = dotted.partition(".")
        if isinstance(package := seen.get(first), ModuleType):
            part = f"{package.__name__}.{rest}"
            if getattr(sys.modules.get(part), "__name__", "") == part:
                self._imports[f"__import__({part!r})"] = None


def _is_plain(value: Any) -> bool:
    """Return whether the value is an expression, a number, a text or a container of such."""
    with suppress(ValueError, SyntaxError, TypeError):
        return isinstance(value, pl.Expr) or type(ast.literal_eval(repr(value))) is type(value)
    return False


def _is_own_object(value: Any) -> bool:
    """Return whether this is an instance of the user's own class, other than an estimator."""
    is_plain = hasattr(value, "__dict__") and not hasattr(value, "get_params")
    return is_plain and not isinstance(value, enum.Enum) and not _is_library(type(value).__module__)


def _alias(original: str, name: str) -> str:
    return "" if original == name else f" as {name}"


def _is_library(module: str) -> bool:
    """Return whether any new process can import this module, whatever its working folder."""
    package = module.partition(".")[0]
    if package == "primetime" or package in sys.stdlib_module_names:
        return True
    found = sys.modules.get(package)
    places = getattr(found, "__path__", None) or [getattr(found, "__file__", None) or "."]
    return package != "__main__" and any(_holds_libraries(Path(place).parent) for place in places)


@functools.cache
def _holds_libraries(folder: Path) -> bool:
    """Return whether an installer puts libraries into this folder."""
    is_usual = folder.name in ("site-packages", "dist-packages")
    return is_usual or (folder.is_absolute() and any(folder.glob("*.dist-info")))


def _place_in_library(value: Any) -> tuple[str, str] | None:
    """Return the shortest module path and the name by which a library offers this very object."""
    if not callable(value) or isinstance(value, pl.Expr):
        return None
    if value is pl.col:
        return "polars", "col"
    module, name = getattr(value, "__module__", None), getattr(value, "__name__", None)
    if isinstance(value, np.ufunc) and not module:
        module = "scipy.special" if name not in vars(np) else "numpy"
    if not (isinstance(module, str) and isinstance(name, str) and _is_library(module)):
        return None
    parts = module.split(".")
    for path in (".".join(parts[:end]) for end in range(1, len(parts) + 1)):
        if getattr(sys.modules.get(path), "__dict__", {}).get(name) is value:
            return path, name
    return None


def _constructor_arguments(value: Any) -> dict[str, Any] | None:
    """Return the arguments that make this object again, apart from those at their defaults."""
    try:
        declared = inspect.signature(type(value)).parameters
    except (TypeError, ValueError):
        return None
    if hasattr(value, "get_params"):
        given = value.get_params(deep=False)
    elif declared and all(hasattr(value, name) for name in declared):
        given = {name: getattr(value, name) for name in declared}
    else:
        return None
    defaults = {name: repr(parameter.default) for name, parameter in declared.items()}
    return {name: v for name, v in given.items() if repr(v) != defaults.get(name, "None")}
