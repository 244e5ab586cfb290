"""Rewrite text that the key `separator` splits, so that a CSV reader can split it."""

import re
from pathlib import Path

# What stands between the cells of the rewritten text: ASCII's own mark for that.
UNIT = "\x1f"
SPACES = " "
_QUOTED = r'"(?:[^"\r\n]|"")*"'


def with_units(text: str, separator: str) -> str:
    """Return the same lines with `UNIT` for each separator that is not inside a quoted cell."""
    mark = before = re.escape(separator)
    if separator == SPACES:
        mark, before = "[ \t]+", "[ \t]"
        text = re.sub(r"(?<![^\r\n])[ \t]+|[ \t]+(?![^\r\n])", "", text)
    if '"' not in text:
        return re.sub(mark, UNIT, text)
    cell = rf"(?:(?<![^\r\n])|(?<={before})){_QUOTED}(?={mark}|[\r\n]|$)"
    return re.sub(f"({cell})|{mark}", lambda found: found[1] or UNIT, text)


def copy_with_units(path: Path, separator: str, copy: Path) -> Path:
    """Write a file to `copy` as `with_units` gives it."""
    with (
        path.open(encoding="utf-8-sig", newline="") as file,
        copy.open("w", encoding="utf-8", newline="") as out,
    ):
        while lines := file.read(1 << 20) + file.readline():
            out.write(with_units(lines, separator))
    return copy
