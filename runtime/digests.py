"""Fingerprints of values, files and code."""

import hashlib
import json
import re
import time
from functools import cache
from pathlib import Path
from typing import Any

from primetime.runtime.files import atomic_file

_IMPORT = re.compile(r"^\s*from primetime\.([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)
_ROOT = Path(__file__).resolve().parent.parent
# File systems stamp changes coarsely, so a file this fresh could change again unnoticed.
_SETTLED_SECONDS = 2


def digest(value: Any) -> str:
    """Fingerprint of anything that JSON can hold."""
    return digest_bytes(json.dumps(value, sort_keys=True).encode())


def digest_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def digest_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def remembered_digest(path: Path, memo: Path) -> str:
    """`digest_file`, read from the folder `memo` while the file is provably untouched."""
    stat = path.stat()
    stamp = [str(path.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino]
    note = memo / digest(stamp)
    if note.exists() and re.fullmatch(b"[0-9a-f]{16}", known := note.read_bytes()):
        return known.decode()
    settled = time.time() - max(stat.st_mtime, stat.st_ctime) > _SETTLED_SECONDS
    found = digest_file(path)
    if settled:
        with atomic_file(note) as draft:
            draft.write_text(found)
    return found


def digest_code(*files: str | Path) -> str:
    """Fingerprint of source files and of all the Primetime code that they import."""
    seen: set[Path] = set()
    pending = [Path(file).resolve() for file in files]
    while pending:
        if (file := pending.pop()) not in seen:
            seen.add(file)
            pending += _imports(file.read_text(encoding="utf-8"))
    return digest(sorted(digest_file(file) for file in seen))


@cache
def _imports(source: str) -> tuple[Path, ...]:
    found = []
    for module, names in _IMPORT.findall(source):
        base = _ROOT.joinpath(*module.split("."))
        found += [base.with_suffix(".py"), *(base / f"{n}.py" for n in re.findall(r"\w+", names))]
    # runtime/ moves results about but computes none.
    return tuple(file for file in found if file.is_file() and file.parent.name != "runtime")
