"""Store named arrays in one file, mapped or compressed. Only the cache holds such files."""

import json
import math
import mmap
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_ALIGNMENT = 64
# Compression that saves little is not worth the time that each reading takes.
_WORTH_COMPRESSING = 0.85


def save_arrays(path: Path, arrays: Mapping[str, NDArray[Any]], compress: bool = False) -> None:
    """Write a line of JSON with each array's types, shape and size, and then the arrays' bytes.

    `compress` loses nothing, and suits arrays that are read whole.
    """
    header, contents = {}, []
    for name, values in arrays.items():
        stored = _in_fewest_bytes(values) if compress else values
        content = np.ascontiguousarray(stored).reshape(-1).view("u1")
        contents.append(_compressed(content) if compress else content)
        header[name] = [values.dtype.str, stored.dtype.str, values.shape, len(contents[-1])]
    with path.open("wb") as file:
        file.write(json.dumps(header).encode() + b"\n")
        for content in contents:
            file.write(bytes(-file.tell() % _ALIGNMENT))
            file.write(content.data)


def load_arrays(path: Path, names: Collection[str] = ()) -> dict[str, NDArray[Any]]:
    """Return the arrays with these names, or all, read-only.

    Those that are not compressed are views, whose pages count as memory until all are dropped.
    """
    with path.open("rb") as file:
        header, at = json.loads(file.readline()), file.tell()
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    arrays = {}
    for name, (kind, stored, shape, size) in header.items():
        at += -at % _ALIGNMENT
        if not names or name in names:
            content = np.frombuffer(mapped, "u1", size, at)
            whole = math.prod(shape) * np.dtype(stored).itemsize
            content = _decompressed(content, whole) if size < whole else content
            arrays[name] = content.view(stored).reshape(shape).astype(kind, copy=False)
            arrays[name].flags.writeable = False
        at += size
    return arrays


def _in_fewest_bytes(values: NDArray[Any]) -> NDArray[Any]:
    """Return counts and codes in the narrowest type that holds them, which compresses sooner."""
    if values.dtype.kind not in "iu" or values.min(initial=0) < 0:
        return values
    return values.astype(np.min_scalar_type(values.max(initial=0)), copy=False)


def _compressed(content: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Return the bytes compressed, or as they are if that saves too little."""
    import pyarrow as pa

    small = np.frombuffer(pa.Codec("zstd", 1).compress(content, asbytes=True), "u1")
    return small if len(small) < _WORTH_COMPRESSING * len(content) else content


def _decompressed(content: NDArray[np.uint8], size: int) -> NDArray[np.uint8]:
    import pyarrow as pa

    return np.frombuffer(pa.Codec("zstd").decompress(content, size, asbytes=True), "u1")


def narrowed(values: NDArray[Any]) -> NDArray[Any]:
    """Return the values in a four-byte type, if that loses nothing."""
    with np.errstate(over="ignore"):
        narrow = values.astype(np.float32 if values.dtype.kind == "f" else np.int32)
    return narrow if ((narrow == values) | (narrow != narrow)).all() else values
