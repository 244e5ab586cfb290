"""Save a model's attributes without pickle: arrays with NumPy, and all else with skops."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl


def save_attributes(attributes: Mapping[str, Any], folder: Path) -> None:
    """Save the attributes that can be saved. The runner later checks that none is missed."""
    arrays = {n: v for n, v in attributes.items() if type(v) is np.ndarray and v.dtype != object}
    np.savez(folder / "arrays.npz", allow_pickle=False, **arrays)
    for name in attributes.keys() - arrays.keys():
        if isinstance(attributes[name], pl.DataFrame):
            attributes[name].write_parquet(folder / f"{name}.attribute.parquet")
            continue
        if content := dumped(attributes[name]):
            (folder / f"{name}.attribute.skops").write_bytes(content)


def load_attributes(folder: Path) -> dict[str, Any]:
    """Load the attributes that `save_attributes` wrote to `folder`."""
    with np.load(folder / "arrays.npz") as arrays:
        found = dict(arrays)
    for file in folder.glob("*.attribute.*"):
        is_frame = file.suffix == ".parquet"
        value = pl.read_parquet(file, glob=False) if is_frame else loaded(file.read_bytes())
        found[file.name.partition(".")[0]] = value
    return found


def dumped(value: Any) -> bytes | None:
    """Return the value in skops' format, or None if it cannot be saved and loaded that way."""
    import skops.io

    with suppress(Exception):  # skops has no one error for what it cannot save or load.
        loaded(content := skops.io.dumps(value))
        return bytes(content)
    return None


def loaded(content: bytes) -> Any:
    """Return the value that `dumped` saved."""
    import skops.io

    # A user's model is their own code, which runs anyway, so the types that it saved are trusted.
    return skops.io.loads(content, trusted=skops.io.get_untrusted_types(data=content))
