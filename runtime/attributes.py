"""Save a model's attributes without pickle: with NumPy, as JSON, or else with skops."""

import io
import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import polars as pl

from primetime.runtime.errors import PrimetimeError

# The member of skops' archive that names the scikit-learn which wrote it.
_VERSION = "scikit-learn.txt"
# Values of these types spare the seconds that skops takes to import.
_PLAIN = (str, int, float, bool, type(None))


def save_attributes(attributes: Mapping[str, Any], folder: Path) -> None:
    """Save the attributes that can be saved. The runner later checks that none is missed."""
    arrays = {n: v for n, v in attributes.items() if type(v) is np.ndarray and v.dtype != object}
    np.savez(folder / "arrays.npz", allow_pickle=False, **arrays)
    for name in attributes.keys() - arrays.keys():
        if isinstance(attributes[name], pl.DataFrame):
            attributes[name].write_parquet(folder / f"{name}.attribute.parquet")
        elif type(attributes[name]) in _PLAIN:
            (folder / f"{name}.attribute.json").write_text(json.dumps(attributes[name]), "ascii")
        elif content := dumped(attributes[name]):
            (folder / f"{name}.attribute.skops").write_bytes(content)


def load_attributes(folder: Path) -> dict[str, Any]:
    """Load the attributes that `save_attributes` wrote to `folder`."""
    with np.load(folder / "arrays.npz") as arrays:
        found = dict(arrays)
    readers: dict[str, Callable[[bytes], Any]]
    readers = {".parquet": pl.read_parquet, ".json": json.loads, ".skops": loaded}
    for file in folder.glob("*.attribute.*"):
        found[file.name.partition(".")[0]] = readers[file.suffix](file.read_bytes())
    return found


def dumped(value: Any) -> bytes | None:
    """Return the value in skops' format, or None if it cannot be saved and loaded that way."""
    import sklearn
    import skops.io

    with suppress(Exception):  # skops has no one error for what it cannot save or load.
        with ZipFile(content := io.BytesIO(skops.io.dumps(value)), "a") as archive:
            archive.writestr(_VERSION, sklearn.__version__)
        loaded(content.getvalue())
        return content.getvalue()
    return None


def loaded(content: bytes) -> Any:
    """Return the value that `dumped` saved."""
    import skops.io

    with naming_version(saved_version(content)):
        # A user's model is their own code, which runs anyway, so its types are trusted.
        return skops.io.loads(content, trusted=skops.io.get_untrusted_types(data=content))


def saved_version(content: bytes) -> str | None:
    """Return the version of scikit-learn that saved this, if the file tells."""
    with ZipFile(io.BytesIO(content)) as archive:
        if _VERSION in archive.namelist():
            return archive.read(_VERSION).decode()
        # scikit-learn's own estimators carry it among their attributes.
        found = re.search(rb'"_sklearn_version".*?"\\"(.*?)\\""', archive.read("schema.json"), re.S)
    return found[1].decode() if found else None


@contextmanager
def naming_version(saved: str | None) -> Iterator[None]:
    """Blame a failure in this block on scikit-learn's version, if another one saved the model."""
    import sklearn

    try:
        yield
    except Exception as error:
        if saved in (None, sklearn.__version__):
            raise
        raise PrimetimeError(
            f"This model was saved with scikit-learn {saved}, and fails with scikit-learn "
            f"{sklearn.__version__}. Install scikit-learn=={saved}, or make the run again."
        ) from error
