"""Folders of results, keyed by the content of what made them."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from primetime.runtime import progress
from primetime.runtime.digests import digest, digest_file, remembered_digest
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.files import atomic_folder, read_record, write_record

_MANIFEST = "manifest.json"
# A larger file is read again only if its size or date is not as it was written.
_ALWAYS_READ = 1 << 20


@dataclass(frozen=True)
class Cache:
    root: Path

    def digest_file(self, path: Path) -> str:
        return remembered_digest(path, self.root / "digests")

    def entry(
        self,
        name: str,
        inputs: Mapping[str, Any],
        build: Callable[[Path], None],
        explain: bool = True,
    ) -> Path:
        """The folder that `build` fills for these inputs. It is built unless it is there, whole.

        The keys of `inputs` are nouns ("the data"): a rebuild names those that changed,
        unless the caller has explained it already.
        """
        parts = {part: digest(value) for part, value in inputs.items()}
        folder = self.root / name / digest(parts)
        with locked(folder):
            if not self._is_whole(folder):
                if (explain or folder.exists()) and (reason := _reason(folder, parts)):
                    progress.say(f"Rebuilding {name}: {reason}.")
                with atomic_folder(folder) as draft:
                    build(draft)
                    files = {n: [_stamp(f), digest_file(f)] for n, f in _files(draft).items()}
                    write_record(draft / _MANIFEST, {"inputs": parts, "files": files})
        return folder

    def _is_whole(self, folder: Path) -> bool:
        written, files = _manifest(folder).get("files"), _files(folder)
        if written is None or written.keys() != files.keys():
            return False
        return all(self._is_as_written(files[name], *facts) for name, facts in written.items())

    def _is_as_written(self, file: Path, stamp: list[int], content: str) -> bool:
        if stamp[0] < _ALWAYS_READ:
            return digest_file(file) == content
        return _stamp(file) == stamp or self.digest_file(file) == content


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other processes from writing `path`. The system lifts the lock of one that dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.name}.lock")):
        yield


def changed(before: Mapping[str, str], now: Mapping[str, str]) -> str:
    return " and ".join(part for part in now if before.get(part) != now[part]) + " changed"


def _files(folder: Path) -> dict[str, Path]:
    files = (file for file in folder.rglob("*") if file.is_file() and file.name != _MANIFEST)
    return {file.relative_to(folder).as_posix(): file for file in files}


def _stamp(file: Path) -> list[int]:
    stat = file.stat()
    return [stat.st_size, stat.st_mtime_ns]


def _manifest(folder: Path) -> dict[str, Any]:
    try:
        return read_record(folder / _MANIFEST)
    except (FileNotFoundError, PrimetimeError):
        return {}


def _reason(folder: Path, parts: Mapping[str, str]) -> str | None:
    if folder.exists():
        return "its cached files are damaged"
    others = (_manifest(other).get("inputs") for other in folder.parent.glob("[!.]*"))
    return min((changed(inputs, parts) for inputs in others if inputs), key=len, default=None)
