"""Which files the names and globs of competition.toml stand for."""

import glob
import zipfile
from collections.abc import Sequence
from pathlib import Path

from primetime.runtime.errors import PrimetimeError

SUBMISSION_STEM = "submission"
SUBMISSION = f"{SUBMISSION_STEM}.csv"


def is_packed(path: Path) -> bool:
    return path.suffix.lower() in (".gz", ".zip")


def find_files(folder: Path, patterns: Sequence[str], key: str) -> list[Path]:
    """The files that the globs of one key of competition.toml name, each once."""
    files: dict[Path, Path] = {}
    for pattern in patterns:
        matches = matching(folder, pattern)
        if not matches:
            raise PrimetimeError(
                f'competition.toml: {key} names "{pattern}", but {folder} has no such file. '
                "Correct the name, or add the file."
            )
        files |= {file.resolve(): file for file in matches}
    return without_unpacked_archives(list(files.values()))


def without_unpacked_archives(files: Sequence[Path]) -> list[Path]:
    """An archive beside its own unpacked copy would count every row twice."""
    sizes = {(file.name, file.stat().st_size) for file in files}

    def is_unpacked(file: Path) -> bool:
        if is_packed(file) and file.with_suffix("") in files:
            return True
        if file.suffix.lower() != ".zip" or not zipfile.is_zipfile(file):
            return False
        with zipfile.ZipFile(file) as archive:
            return any((Path(m.filename).name, m.file_size) in sizes for m in archive.infolist())

    return [file for file in files if not is_unpacked(file)]


def matching(folder: Path, pattern: str) -> list[Path]:
    """The file of this name, or else those of this glob: never a hidden file, or a submission."""
    named = Path(pattern).expanduser()
    if (folder / named).is_file():
        return [folder / named]
    names = glob.glob(str(named), root_dir=folder, recursive=True)  # noqa: PTH207
    files = (folder / name for name in names if not Path(name).name.startswith(SUBMISSION_STEM))
    return sorted(file for file in files if file.is_file())
