"""Store named arrays in one memory-mapped file. Only the cache holds such files."""

import json
import math
import mmap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_ALIGNMENT = 64


def save_arrays(path: Path, arrays: Mapping[str, NDArray[Any]]) -> None:
    """Write a line of JSON with each array's type and shape, and then the arrays' bytes."""
    header = json.dumps({name: [values.dtype.str, values.shape] for name, values in arrays.items()})
    with path.open("wb") as file:
        file.write(header.encode() + b"\n")
        for values in arrays.values():
            file.write(bytes(-file.tell() % _ALIGNMENT))
            file.write(np.ascontiguousarray(values).reshape(-1).data)


def load_arrays(path: Path) -> dict[str, NDArray[Any]]:
    """Return read-only views of the arrays. Their pages count as memory until all are dropped."""
    with path.open("rb") as file:
        header, at = json.loads(file.readline()), file.tell()
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    arrays = {}
    for name, (kind, shape) in header.items():
        at += -at % _ALIGNMENT
        arrays[name] = np.frombuffer(content, kind, math.prod(shape), at).reshape(shape)
        at += arrays[name].nbytes
    return arrays


def narrowed(values: NDArray[Any]) -> NDArray[Any]:
    """Return the values in a four-byte type, if that loses nothing."""
    with np.errstate(over="ignore"):
        narrow = values.astype(np.float32 if values.dtype.kind == "f" else np.int32)
    return narrow if ((narrow == values) | (narrow != narrow)).all() else values
