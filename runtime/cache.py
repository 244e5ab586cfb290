"""Folders of results, keyed by the content of what made them."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from primetime.runtime import disk, progress
from primetime.runtime.code import digest_code, is_ours, own_modules
from primetime.runtime.digests import digest, digest_file, remembered_digest
from primetime.runtime.files import atomic_folder
from primetime.runtime.presence import locked
from primetime.runtime.user_code.plugins import is_file, running_user_code
from primetime.runtime.user_code.side_files import digest_side_files, noting_files

# A larger file is read again only if its size or dates are not as it was written.
_ALWAYS_READ = 1 << 20


@dataclass(frozen=True)
class Cache:
    """A cache of folders, each keyed by the inputs that it was built from."""

    root: Path

    def digest_file(self, path: Path) -> str:
        """Return a fingerprint of a file's content, or of all that a folder holds."""
        if path.is_dir():
            return digest({name: self.digest_file(file) for name, file in _files(path).items()})
        return remembered_digest(path, self.root / "digests")

    def digest_code(self, *files: str | Path) -> str:
        """Return a fingerprint of source files, the code that they import, and their side files."""
        paths, memo = [Path(file).resolve() for file in files], self.root / "digests"
        own = [path for path in paths if not is_ours(path)]
        sides = [digest_side_files(path, self.root.parent, memo) for path in own]
        imports = (name for path in own for m in own_modules(path).values() for name in m.imports)
        if any(name.partition(".")[0] == "sklearn" for name in imports):
            # What one version has fitted and saved, another may not be able to load.
            sides.append([version("scikit-learn")])
        return digest([digest_code(paths, memo), sides])

    @contextmanager
    def running(self, reference: str) -> Iterator[None]:
        """Run a model's or builder's code, and note for the cache keys the files a user's opens."""
        with running_user_code(reference), ExitStack() as stack:
            if is_file(reference):
                digests = self.root / "digests"
                stack.enter_context(noting_files(Path(reference), self.root.parent, digests))
            yield

    def has(self, name: str, inputs: Mapping[str, Any]) -> bool:
        disk.mark_used(folder := self.root / name / digest(_parts(inputs)))
        return self._is_whole(folder)

    def size(self, name: str, inputs: Mapping[str, Any]) -> int:
        """Return an entry's bytes, or 0 if it is missing."""
        return disk.size_of(self.root / name / digest(_parts(inputs)))

    def reason(self, name: str, inputs: Mapping[str, Any]) -> str | None:
        """Return why a missing entry must be built again, or None if it was never built."""
        parts = _parts(inputs)
        if (self.root / name / digest(parts)).exists():
            return "its cached files are damaged"
        others = (_manifest(other)[0] for other in (self.root / name).glob("[!.]*"))
        return min((changed(old, parts) for old in others if old), key=len, default=None)

    def entry(
        self,
        name: str,
        inputs: Mapping[str, Any],
        build: Callable[[Path], None],
        explain: bool = True,
    ) -> Path:
        """Return the folder for these inputs, calling `build` to fill it if it is incomplete.

        The keys of `inputs` are nouns ("the data"): a rebuild names those that changed,
        unless the caller has explained it already.
        """
        parts = _parts(inputs)
        folder = self.root / name / digest(parts)
        with locked(folder):
            if not self._is_whole(folder):
                if (explain or folder.exists()) and (reason := self.reason(name, inputs)):
                    progress.say(f"Rebuilding {name}: {reason}.")
                disk.require("The next step", 0, self.root)
                with atomic_folder(folder) as draft:
                    build(draft)
                    files = {n: [_stamp(f), digest_file(f)] for n, f in _files(draft).items()}
                    (draft / disk.MANIFEST).write_text(
                        json.dumps([digest([parts, files]), parts, files]), "ascii"
                    )
            disk.mark_used(folder)
        return folder

    def _is_whole(self, folder: Path) -> bool:
        (parts, written), files = _manifest(folder), _files(folder)
        if parts is None or digest(parts) != folder.name or written.keys() != files.keys():
            return False
        return all(
            self._is_as_written(files[name], *metadata) for name, metadata in written.items()
        )

    def _is_as_written(self, file: Path, stamp: list[int], content: str) -> bool:
        if stamp[0] < _ALWAYS_READ:
            return digest_file(file) == content
        return _stamp(file) == stamp or self.digest_file(file) == content


def changed(before: Mapping[str, str], now: Mapping[str, str]) -> str:
    """Return the names of the inputs that differ, as text."""
    parts = [part for part in now if before.get(part, now[part]) != now[part]]
    return f"{' and '.join(parts) or 'Primetime'} changed"


def _parts(inputs: Mapping[str, Any]) -> dict[str, str]:
    return {part: digest(value) for part, value in inputs.items()}


def _files(folder: Path) -> dict[str, Path]:
    files = (file for file in folder.rglob("*") if file.is_file() and file.name != disk.MANIFEST)
    return {file.relative_to(folder).as_posix(): file for file in files}


def _stamp(file: Path) -> list[int]:
    stat = file.stat()
    return [stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]


def _manifest(folder: Path) -> tuple[dict[str, str] | None, dict[str, Any]]:
    """Return the entry's inputs and files, or nothing if their list is missing or damaged."""
    try:
        check, parts, files = json.loads((folder / disk.MANIFEST).read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError, TypeError):
        return None, {}
    return (parts, files) if check == digest([parts, files]) else (None, {})
