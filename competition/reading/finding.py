"""Which files the names and globs of competition.toml stand for."""

import glob
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path

from primetime.runtime.errors import PrimetimeError

SUBMISSION_STEM = "submission"
SUBMISSION = f"{SUBMISSION_STEM}.csv"


PACKED = (".gz", ".zip", ".bz2", ".xz", ".zst", ".zstd", ".tar", ".tgz")
# The ending of a table's name, as a pattern.
TABLE = (
    r"(?:\.(?:csv|tsv|psv|tab|txt|dat|data|inter|json|jsonl|ndjson|parquet|parq|pq"
    r"|xlsx|xlsm|xlsb|xls|ods)"
    rf"(?:\.(?:{'|'.join(ending[1:] for ending in PACKED)}))*|\.zip)"
)


def is_hidden(name: str) -> bool:
    """Tell whether a name is that of a marker such as _SUCCESS, a checksum or a lock file."""
    return name.startswith((".", "_", "~$")) and "=" not in name


def files_of(path: Path) -> list[Path]:
    """Return a file, or the parts in a folder and its subfolders."""
    if not path.is_dir():
        return [path]
    names = (file.relative_to(path) for file in path.rglob("*") if file.is_file())
    return sorted(
        path / name
        for name in names
        if not any(map(is_hidden, name.parts))
        and not name.name.lower().startswith((SUBMISSION_STEM, "readme", "licen", "manifest"))
        and (re.search(f"(?i){TABLE}$", name.name) or name.suffix in ("", *PACKED))
    )


def find_files(folder: Path, patterns: Sequence[str], key: str) -> list[Path]:
    """Return the files that the globs of one key of competition.toml name, each once."""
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


def given_files(paths: Sequence[Path]) -> list[Path]:
    """Return the files and the folders' parts that a command was given, each once."""
    for path in paths:
        if not path.exists():
            raise PrimetimeError(f"{path} does not exist. Check the path.")
        if not files_of(path):
            raise PrimetimeError(f"{path} is a folder without tables. Name a file.")
    files = {file.resolve(): file for path in paths for file in files_of(path)}
    return without_unpacked_archives(list(files.values()))


def without_unpacked_archives(files: Sequence[Path]) -> list[Path]:
    """Leave out each archive that lies beside its unpacked copy, or every row would count twice."""
    sizes = {(file.name, file.stat().st_size) for file in files}

    def is_unpacked(file: Path) -> bool:
        if file.suffix.lower() in PACKED and file.with_suffix("") in files:
            return True
        if file.suffix.lower() != ".zip" or not zipfile.is_zipfile(file):
            return False
        with zipfile.ZipFile(file) as archive:
            return any((Path(m.filename).name, m.file_size) in sizes for m in archive.infolist())

    return [file for file in files if not is_unpacked(file)]


def matching(folder: Path, pattern: str) -> list[Path]:
    """Return the file or the parts of this name, or else those of this glob.

    A glob never gives a hidden file, a job's marker or a submission.
    """
    named = Path(pattern).expanduser()
    if (folder / named).exists():
        return files_of(folder / named)
    # Brackets are part of a name, as in "logs [2024]/*.csv", wherever such a name exists.
    globs = (str(named).replace("[", "[[]"), str(named))
    tried = (glob.glob(each, root_dir=folder, recursive=True) for each in globs)  # noqa: PTH207
    names = next(filter(None, tried), [])
    files = (folder / name for name in names if not Path(name).name.startswith(SUBMISSION_STEM))
    # Spark names a folder of parts like a file, or for a column's value.
    tables = (f for f in files if f.is_file() or re.search(f"(?i)=|{TABLE}$", f.name))
    found = {part for table in tables for part in files_of(table)}
    return sorted(
        file
        for file in found
        if not re.match(r"_(SUCCESS|started|committed|(common_)?metadata)|~\$", file.name)
    )
