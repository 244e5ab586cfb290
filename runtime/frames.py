"""Take a user's Polars or pandas frame as a Polars frame. pandas is never imported here."""

from typing import Any

import polars as pl

from primetime.runtime.errors import PrimetimeError


def is_frame(value: Any) -> bool:
    """Return whether the value is a Polars frame, eager or lazy, or a pandas frame."""
    return isinstance(value, pl.DataFrame | pl.LazyFrame) or _is_pandas(value)


def as_polars(frame: Any, name: str) -> pl.DataFrame:
    """Return the frame in Polars. A pandas index that has a name becomes a column."""
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame.collect() if isinstance(frame, pl.LazyFrame) else frame
    if not _is_pandas(frame):
        raise PrimetimeError(
            f"{name} is a {type(frame).__name__}. Expected a Polars or pandas DataFrame."
        )
    levels = [level for level in frame.index.names if level and level not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    names = ["_".join(filter(None, map(str, n))) if type(n) is tuple else str(n) for n in frame]
    if twice := [column for column in names if names.count(column) > 1]:
        raise PrimetimeError(f'{name} has two columns named "{twice[0]}". Rename one of them.')
    return pl.DataFrame([_column(frame.iloc[:, at], column) for at, column in enumerate(names)])


def _is_pandas(value: Any) -> bool:
    classes = ((kind.__module__.partition(".")[0], kind.__name__) for kind in type(value).__mro__)
    return ("pandas", "DataFrame") in classes


def _column(values: Any, name: str) -> pl.Series:
    """Convert one pandas column through NumPy, since Polars' own way needs pyarrow."""
    kind = values.dtype
    if kind.name == "category":
        known = _column(values.cat.categories.to_series(), name)
        column = known.gather(pl.Series(values.cat.codes.to_numpy()).replace(-1, None))
        return column.cast(pl.Categorical) if column.dtype == pl.String else column
    if getattr(kind, "tz", None):
        return _column(values.dt.tz_convert(None), name).dt.replace_time_zone("UTC")
    if kind.kind in "mM":
        return pl.Series(name, values.to_numpy(f"{kind.kind}8[us]"))
    if kind.kind in "biuf":
        missing = pl.Series(values.isna().to_numpy())
        plain = values.to_numpy(getattr(kind, "numpy_dtype", kind), **_filler(missing, kind))
        return pl.Series(name, plain).set(missing, None)
    return pl.Series(name, values.to_numpy(object, na_value=None).tolist(), strict=False)


def _filler(missing: pl.Series, kind: Any) -> dict[str, Any]:
    return {"na_value": False if kind.kind == "b" else 0} if missing.any() else {}
