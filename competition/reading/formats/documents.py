"""Read JSON that is not one record a line, by writing its records out as JSON Lines."""

import csv
import json
import re
from array import array
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from primetime.competition.reading.formats.delimited import open_text
from primetime.competition.reading.formats.json_lines import open_lines
from primetime.competition.reading.tables import CUT_OFF, EmptyError, Request, Table
from primetime.runtime.errors import PrimetimeError

# A list is parsed record by record, and one object all at once, which takes far more memory.
LIST_BYTES, OBJECT_BYTES = 1_000_000_000, 250_000_000
_BEGINS = re.compile(r'\ufeff?\s*(\[\s*([\[\]{]|$|"[^"]*"\s*,|[-\d.]+\s*,)|\{\s*(["}]|$))')
_BETWEEN = re.compile(r"[\s,]*")


def is_json(start: bytes, request: Request) -> bool:
    return bool(_BEGINS.match(_text(start[:4096], request)))


def size_limit(start: bytes, request: Request) -> int | None:
    """Return the most bytes that a JSON document with this start may have. None for other files."""
    if not is_json(start, request):
        return None
    first, _, rest = _text(start, request).lstrip("\ufeff \t\r\n").partition("\n")
    if first.startswith("["):
        return LIST_BYTES
    with suppress(ValueError, RecursionError):
        record = json.loads(first)
        if next(_records(record, request, not rest.strip()), None) is record:
            return None
    return OBJECT_BYTES


def open_document(path: Path, request: Request) -> Table:
    with path.open("rb") as file:
        limit = size_limit(file.read(4096), request) or OBJECT_BYTES
    if path.stat().st_size > limit:
        raise PrimetimeError(
            f"{request.name} is one JSON document of over {limit // 10**6:,} MB, which is the "
            "limit. Split it, or save it as JSON Lines, CSV or Parquet, which have none."
        )
    text = path.read_text(request.spec.encoding).removeprefix("\ufeff")
    try:
        return _written_out(text, request)
    except json.JSONDecodeError as error:
        shown = text[error.pos : error.pos + 30].partition("\n")[0]
        is_cut = not text.rstrip().endswith(("]", "}")) or not text[error.pos :].strip()
        fix = CUT_OFF if is_cut else f"Correct the JSON at {shown}"
        raise PrimetimeError(f"{request.name}, line {error.lineno}: {error.msg}. {fix}") from None
    except RecursionError:
        raise PrimetimeError(f"{request.name} is nested too deeply to be a table.") from None


def _text(start: bytes, request: Request) -> str:
    """Return a file's start, only to see its format. The whole is decoded strictly later."""
    return start.decode(request.spec.encoding, errors="ignore")


def _written_out(text: str, request: Request) -> Table:
    values = _values(text)
    if (first := next(values, None)) is None:
        raise EmptyError(f"{request.name} has no records. Download or save it again.")
    copy, lines = request.scratch / "records", array("I")
    with copy.open("w", encoding="utf-8", newline="") as out:
        if isinstance(first[0], list) and not any(isinstance(cell, dict) for cell in first[0]):
            rows = (value for value, _, _ in chain([first], values))
            csv.writer(out).writerows(row if isinstance(row, list) else [row] for row in rows)
            out.close()
            return replace(open_text(copy, request), counts_rows=True)
        alone = first[1] == text.strip()
        wraps = next(_records(first[0], request, alone), None) is not first[0]
        for value, spelled, line in chain([first], values):
            if wraps:
                out.writelines(json.dumps(each) + "\n" for each in _records(value, request, alone))
            else:
                lines.append(line)
                out.write(spelled.replace("\n", "") + "\n")
    return replace(open_lines(copy, request), lines=lines)


def _values(text: str) -> Iterator[tuple[Any, str, int]]:
    """Yield each value of the outer lists, or each outer object, with its text and its line."""
    decode, in_list, at, counted, line = json.JSONDecoder().raw_decode, False, 0, 0, 1
    # Lists of cells, one a line, are rows and not outer lists.
    has_lists = not re.match(r'\s*\[\s*["\d-]', text)
    while (between := _BETWEEN.match(text, at)) and (at := between.end()) < len(text):
        if has_lists and text[at] == "[]"[in_list]:
            in_list, at = not in_list, at + 1
            continue
        line, counted = line + text.count("\n", counted, at), at
        value, at = decode(text, at)
        yield value, text[counted:at], line
    if in_list:
        raise json.JSONDecodeError("The list never ends", text, len(text))


def _records(value: Any, request: Request, alone: bool) -> Iterator[Any]:
    """Yield the records that a value wraps, or else the value. `alone` if it is the whole file."""
    if not isinstance(value, dict):
        yield from value if isinstance(value, list) else [value]
        return
    own = request.fit(_names(value))
    inner = max(_lists(value), key=lambda f: (request.fit(_names(f[0])), len(f)), default=None)
    tables = alone and value and all(isinstance(each, dict | list) for each in value.values())
    if alone and isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        yield from (
            dict(zip(map(str, value["columns"]), row, strict=False)) for row in value["data"]
        )
    elif inner and (request.fit(_names(inner[0])) > own or (alone and not own)):
        yield from inner
    elif tables and _are_columns(value, request):
        columns = {n: c if isinstance(c, dict) else dict(enumerate(c)) for n, c in value.items()}
        rows = dict.fromkeys(chain.from_iterable(columns.values()))
        yield from ({name: cells.get(row) for name, cells in columns.items()} for row in rows)
    elif tables and not own:
        yield from value.values()
    else:
        yield value


def _are_columns(table: dict[str, Any], request: Request) -> bool:
    """Tell whether an object's keys name columns, as pandas writes by default, and not rows."""
    first = next(iter(table.values()))
    if isinstance(first, list) or request.fit(table):
        return True
    return not request.fit(first) and len(first) > len(table)


def _names(record: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _names(value, f"{prefix}{key}.")
        elif not isinstance(value, list):
            yield prefix + key


def _lists(value: dict[str, Any]) -> Iterator[list[Any]]:
    """Yield the lists of records inside an object."""
    for each in value.values():
        if isinstance(each, dict):
            yield from _lists(each)
        elif isinstance(each, list) and each and isinstance(each[0], dict):
            yield each
