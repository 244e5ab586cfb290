"""Folders of results, keyed by the content of what made them."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from primetime.runtime import progress
from primetime.runtime.digests import digest, remembered_digest
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.files import atomic_folder, read_record, write_record

_MANIFEST = "manifest.json"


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
                    manifest = {"inputs": parts, "files": self._contents(draft)}
                    write_record(draft / _MANIFEST, manifest)
        return folder

    def _contents(self, folder: Path) -> dict[str, str]:
        files = (file for file in folder.rglob("*") if file.is_file() and file.name != _MANIFEST)
        return {file.relative_to(folder).as_posix(): self.digest_file(file) for file in files}

    def _is_whole(self, folder: Path) -> bool:
        return bool(_manifest(folder).get("files") == self._contents(folder))


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other processes from writing `path`. The system lifts the lock of one that dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.name}.lock")):
        yield


def changed(before: Mapping[str, str], now: Mapping[str, str]) -> str:
    return " and ".join(part for part in now if before.get(part) != now[part]) + " changed"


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
