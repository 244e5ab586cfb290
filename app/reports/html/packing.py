"""Pack a look-up's tables into the small JSON that the page's script reads."""

from collections.abc import Mapping, Sequence
from string import Formatter
from typing import Any

import polars as pl

from primetime.reports.html.parts import Lookup

# What JSON adds to an id or a name: its quotes and a comma.
_PUNCTUATION = 3


def packed(lookup: Lookup) -> dict[str, Any]:
    """Return all that the page needs to draw a look-up."""
    keys = [details.rows.columns[0] for details in lookup.details]
    return {
        **_table(lookup.entries, lookup.columns, [*lookup.ids, *lookup.names, *keys]),
        "noun": lookup.noun,
        "ids": list(lookup.ids),
        "names": list(lookup.names),
        "noMatch": lookup.no_match,
        "absent": packed_absent(lookup.absent, lookup.absent_bytes),
        "details": [
            {"title": details.title, "empty": details.empty, "chart": details.chart, "key": key}
            | _grouped(details.rows, details.columns, lookup.entries[key])
            for details, key in zip(lookup.details, keys, strict=True)
        ],
    }


def packed_absent(absent: pl.DataFrame | None, most_bytes: int) -> dict[str, Any]:
    """Return the ids that have no entry, by reason. Where room is short, names go before ids."""
    if absent is None:
        return {"groups": [], "unlisted": 0, "unnamed": 0}
    name = pl.col("name").fill_null("") if "name" in absent.columns else pl.lit("")
    absent = absent.select(pl.col("id").cast(pl.String), "reason", name=name).drop_nulls("id")
    id_bytes, name_bytes = (pl.col(text).str.len_bytes() + _PUNCTUATION for text in ("id", "name"))
    kept = absent.filter(id_bytes.cum_sum() <= most_bytes).with_columns(
        named=id_bytes.sum() + name_bytes.cum_sum() <= most_bytes
    )
    groups = kept.group_by("reason", maintain_order=True).agg(
        ids="id", names=pl.col("name").filter("named", (pl.col("name") != "").any())
    )
    return {
        "groups": groups.to_dicts(),
        "unlisted": len(absent) - len(kept),
        "unnamed": len(kept.filter(~pl.col("named"), pl.col("name") != "")),
    }


def _grouped(rows: pl.DataFrame, columns: Mapping[str, str], keys: pl.Series) -> dict[str, Any]:
    """Return details in the order in which their keys first occur, and each key's count of rows."""
    keys = keys.drop_nulls().unique(maintain_order=True)
    rows = keys.to_frame().join(rows, keys.name, maintain_order="left_right")
    counts = rows.group_by(keys.name).len("rows of the key")
    counts = keys.to_frame().join(counts, keys.name, "left", maintain_order="left")
    return _table(rows, columns) | {"counts": counts["rows of the key"].fill_null(0).to_list()}


def _table(
    rows: pl.DataFrame, columns: Mapping[str, str], also: Sequence[str] = ()
) -> dict[str, Any]:
    templates = [
        [[part[:3] for part in Formatter().parse(line)] for line in template.split("\n")]
        for template in columns.values()
    ]
    parts = [part for lines in templates for line in lines for part in line if part[1]]
    decimals: dict[str, int] = dict.fromkeys(also, 0)
    for _, name, form in parts:
        decimals[str(name)] = max(decimals.get(str(name), 0), _decimals(form or ".0f"))
    return {
        "headings": list(columns),
        "templates": templates,
        "length": len(rows),
        "fields": {name: _field(rows[name], places) for name, places in decimals.items()},
    }


def _decimals(form: str) -> int:
    return int(form.partition(".")[2][:-1] or 0) + (2 if form.endswith("%") else 0)


def _field(values: pl.Series, decimals: int) -> dict[str, Any]:
    """Return a column as whole numbers and their scale, or as texts, with codes if they repeat."""
    if values.dtype.is_numeric():
        whole = (values.cast(pl.Float64) * 10**decimals).round().cast(pl.Int64, strict=False)
        return {"numbers": whole.to_list(), "scale": 10**decimals}
    values = values.cast(pl.String)
    texts = values.drop_nulls().unique(maintain_order=True)
    if len(texts) > 0.8 * len(values) or texts.is_empty():
        return {"texts": values.to_list()}
    codes = values.cast(pl.Enum(texts)).to_physical()
    return {"texts": texts.to_list(), "codes": codes.to_list()}
