"""Fingerprints of source code. Comments, docstrings and layout are no part of them."""

import ast
import json
import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from primetime.runtime.digests import digest, digest_bytes, digest_file
from primetime.runtime.files import atomic_file

_ROOT = Path(__file__).resolve().parent.parent
_COMPUTING = ("competition", "features", "models", "ensembles")
# The kinds are in app/ in a checkout, and in kinds/ once installed.
_FOLDERS = ("runtime", *_COMPUTING, "kinds", "app")
_WRITES = re.compile(r"write_|sink_|to_[a-z]+$|save")
# Python 3.11 raises a SystemError if two threads parse at once, as those of a report may.
_PARSING = threading.Lock()


class Source(NamedTuple):
    """A parsed source file: its code, its imports, and its strings, which may name files."""

    digest: str
    imports: list[str]
    texts: list[str]


def digest_code(files: Iterable[Path], memo: Path | None = None) -> str:
    """Return a fingerprint of these files and of the code that they import.

    That is Primetime's code and the modules beside a user's file, but no library. Parsing is slow,
    so its results are kept in the folder `memo`.
    """
    return digest(sorted(source.digest for source in imported(files, memo).values()))


def digest_source(content: bytes) -> str:
    """Return a fingerprint of what this source does, apart from what it imports."""
    return _parsed(content).digest


@cache
def digest_package() -> str:
    """Return a fingerprint of the code that computes results, as this process first saw it."""
    files = (file for name in ("runtime", *_COMPUTING) for file in (_ROOT / name).rglob("*.py"))
    return digest(sorted(map(digest_file, files)))


@cache
def is_ours(file: Path) -> bool:
    """Return whether the file is part of Primetime."""
    return file.is_relative_to(_ROOT) and file.relative_to(_ROOT).parts[0] in _FOLDERS


def own_modules(file: Path) -> dict[Path, Source]:
    """Return a user's file, and the modules beside it that it imports, directly or not."""
    return imported([file], ours=False)


def imported(
    files: Iterable[Path], memo: Path | None = None, ours: bool = True
) -> dict[Path, Source]:
    """Return these files and all that they import, directly or not, each with its parsed source."""
    found: dict[Path, Source] = {}
    pending = [(file.resolve(), file.resolve().parent) for file in files]
    while pending:
        file, beside = pending.pop()
        if file in found or (is_ours(file) and not ours):
            continue
        # A user's file may be edited while a notebook runs. Ours stay as they were imported.
        content = _our_content(file) if is_ours(file) else file.read_bytes()
        found[file] = _remembered(content, memo) if memo and is_ours(file) else _parsed(content)
        pending += [
            (other, beside) for name in found[file].imports for other in _files(name, file, beside)
        ]
    return found


def _files(module: str, importer: Path, beside: Path) -> list[Path]:
    """Return the files that importing `module` runs, unless it is a library."""
    if module.startswith("primetime."):
        return _our_files(module)
    if is_ours(importer):
        return []
    dots = len(module) - len(module.lstrip("."))
    return _module_files(importer.parents[dots - 1] if dots else beside, module[dots:])


@cache
def _our_files(module: str) -> list[Path]:
    # Leave out runtime/ and app/, which move or request results but compute none. Only the
    # layout of stored arrays counts, since an entry in another cannot be read.
    if module.split(".")[1] not in _COMPUTING and module != "primetime.runtime.arrays":
        return []
    return _module_files(_ROOT, module.removeprefix("primetime."))


def _module_files(folder: Path, module: str) -> list[Path]:
    parts = module.split(".")
    packages = (folder.joinpath(*parts[:end], "__init__.py") for end in range(1, len(parts) + 1))
    return [f for f in (*packages, folder.joinpath(*parts[:-1], f"{parts[-1]}.py")) if f.is_file()]


@cache
def _our_content(file: Path) -> bytes:
    return file.read_bytes()


@cache
def _remembered(content: bytes, memo: Path) -> Source:
    note = memo / f"code-{digest_bytes(content)}"
    with suppress(OSError, ValueError, TypeError):
        check, *fields = json.loads(note.read_bytes())
        if check == digest(fields):
            return Source(*fields)
    source = _parsed(content, with_texts=False)
    with atomic_file(note, durable=False) as draft:
        draft.write_bytes(json.dumps([digest(source), *source]).encode())
    return source


@cache
def _parsed(content: bytes, with_texts: bool = True) -> Source:
    try:
        with _PARSING:
            tree = ast.parse(content)
    except (SyntaxError, ValueError):  # Importing it gives the user the line.
        return Source(digest_bytes(content), [], [])
    imports = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            package = "." * node.level + (f"{node.module}." if node.module else "")
            imports += [package + alias.name for alias in node.names]
            imports += [package.removesuffix(".")] if node.module else []
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = node.body[ast.get_docstring(node) is not None :]
    texts = sorted(set(_texts(tree))) if with_texts else []
    return Source(digest(ast.unparse(tree)), imports, texts)


def _texts(node: ast.AST) -> Iterator[str]:
    """Yield the code's strings, with * for computed parts, except names of files it writes."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield re.sub(r"\{[^{}]*\}|%\d*[sd]", "*", node.value)
    elif isinstance(node, ast.JoinedStr) or (
        isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add)
    ):
        yield _pattern(node)
    writes = isinstance(node, ast.Call) and _WRITES.match(getattr(node.func, "attr", ""))
    for child in list(ast.iter_child_nodes(node))[: 1 if writes else None]:
        yield from _texts(child)


def _pattern(node: ast.AST) -> str:
    if isinstance(node, ast.JoinedStr):
        return "".join(map(_pattern, node.values))
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        return _pattern(node.left) + _pattern(node.right)
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else "*"
