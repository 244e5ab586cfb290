"""Find a model or builder by its name, or in a user's own file."""

import importlib
import importlib.util
import inspect
import re
import sys
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from primetime.runtime.code import own_modules
from primetime.runtime.digests import digest, digest_file
from primetime.runtime.errors import OwnCodeError, PrimetimeError, disk_fault, unknown
from primetime.runtime.user_code.handed_paths import noticing

_loaded: dict[tuple[Path, str], ModuleType] = {}
# The file of each module that was imported from beside a user's file. None is one to load again.
_neighbours: dict[str, Path | None] = {}
# The user's files whose code is running now.
_running: list[str] = []
# A file that was written for an idea from a notebook has a fingerprint of its content in its name.
_IDEA = re.compile(r"@[0-9a-f]{16}$")


def is_file(reference: str) -> bool:
    """Return whether the reference names a user's Python file, rather than a built-in."""
    return reference.lower().endswith(".py")


def canonical(reference: str) -> str:
    """Return the reference in a form that means the same in any process and working folder."""
    reference = reference.strip()
    if is_file(reference):
        return str(Path(reference).expanduser().resolve())
    return reference.lower().replace("-", "_")


def stem(reference: str) -> str:
    """Return the reference without its folder and suffix, which stays the same after a move."""
    return Path(reference).stem if is_file(reference) else reference


def is_idea(reference: str) -> bool:
    """Return whether the file was generated for an expression, a function or an estimator."""
    return bool(_IDEA.search(stem(reference)))


def short_name(reference: str) -> str:
    """Return a short name for the reference, for use in the names of runs and features."""
    return _IDEA.sub("", stem(reference))


def find(reference: str, base: type, built_in: Mapping[str, Any], what: str) -> Any:
    """Return the subclass of `base` that `reference` names.

    `built_in` has classes or "module:Class".
    """
    reference = canonical(reference)
    if not is_file(reference):
        if reference not in built_in:
            raise unknown(what, reference, built_in)
        if not isinstance(built_in[reference], str):
            return built_in[reference]
        module_name, class_name = built_in[reference].split(":")
        return getattr(importlib.import_module(module_name), class_name)
    module = load(Path(reference))
    own: list[Any] = [
        found
        for _, found in inspect.getmembers(module, inspect.isclass)
        if issubclass(found, base) and found.__module__ == module.__name__
    ]
    if len(own) != 1:
        raise PrimetimeError(
            f"{reference} defines {len(own)} subclasses of {base.__name__}. Expected exactly one."
        )
    if missing := sorted(own[0].__abstractmethods__):
        raise PrimetimeError(f"{reference}: {own[0].__name__} must define {', '.join(missing)}.")
    return own[0]


@contextmanager
def running_user_code(reference: str) -> Iterator[None]:
    """Let a user's code in this block import its neighbours, and make errors name its line."""
    if not is_file(reference) or not Path(reference).is_file():
        yield
        return
    files = own_modules(Path(reference))
    _running.append(reference)
    try:
        with _importable(Path(reference), files), noticing(Path(reference), files):
            yield
    except PrimetimeError:
        raise
    except Exception as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if Path(f.filename) in files]
        places = [(frame.filename, frame.lineno) for frame in frames]
        if isinstance(error, SyntaxError) and error.filename:
            places.append((error.filename, error.lineno))
        own = [f"{file}, line {line}" for file, line in places if Path(file) in files]
        if not own or disk_fault(error):
            raise
        calls = "".join(traceback.StackSummary.from_list(frames).format())
        message = f"{own[-1]}: {type(error).__name__}: {error}\n{calls}"
        raise OwnCodeError(message.rstrip()) from error
    finally:
        _running.pop()


def is_running() -> bool:
    """Return whether the code that runs now is a user's own, or was called by it."""
    return bool(_running)


def has_loaded_any() -> bool:
    """Tell whether this process has run a user's code, which may have left anything behind.

    A file that holds nothing but a Polars expression says that it does not.
    """
    own = (
        module for name, module in [*sys.modules.items()] if name.startswith("primetime_plugin_")
    )
    return not all(getattr(module, "LEAVES_NOTHING_BEHIND", False) for module in own)


def forget() -> None:
    """Reload users' files from now on, since they may be edited while a notebook keeps running."""
    _loaded.clear()
    _neighbours.update(dict.fromkeys(_neighbours))


@contextmanager
def _importable(path: Path, files: Iterable[Path]) -> Iterator[None]:
    """Let a user's file import the modules beside it, and not namesakes from another folder."""
    for file in (file for file in files if file != path and file.is_relative_to(path.parent)):
        name = ".".join(file.relative_to(path.parent).with_suffix("").parts).removesuffix(
            ".__init__"
        )
        if _neighbours.get(name) != file:
            if name in _neighbours or getattr(sys.modules.get(name), "__file__", "") == str(file):
                sys.modules.pop(name, None)
            sys.modules.pop(f"{_module_name(path)}.{name}", None)
            importlib.invalidate_caches()
        if name not in sys.modules:
            _neighbours[name] = file
    # Last, so that a file named after a library does not hide that library.
    sys.path.append(str(path.parent))
    # Cached bytecode can miss an edit that is made within a second.
    writes, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        yield
    finally:
        sys.path.remove(str(path.parent))
        sys.dont_write_bytecode = writes


def _module_name(path: Path) -> str:
    """Return a module name that survives a move of the folder, since saved objects refer to it."""
    return f"primetime_plugin_{digest(path.name)}"


def load(path: Path) -> ModuleType:
    """Return a user's file as a module."""
    if not path.is_file():
        raise PrimetimeError(f"{path} does not exist. Check the path.")
    name, key = _module_name(path), (path, digest_file(path))
    if key not in _loaded:
        folder = [str(path.parent)]
        spec = importlib.util.spec_from_file_location(name, path, submodule_search_locations=folder)
        assert spec
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        with running_user_code(str(path)):
            exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
        _loaded[key] = module
    sys.modules[name] = _loaded[key]
    return _loaded[key]


def source_file(found: type) -> str:
    """Return the path of the file that defines this class."""
    return str(sys.modules[found.__module__].__file__)
