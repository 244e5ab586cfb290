"""SHAP values as lines of text: the few features that moved a prediction most."""

import numpy as np

from primetime.features.base import Array
from primetime.features.glossary import family
from primetime.models.training.shap import Attribution


def reason_lines(found: Attribution, effects: Array, values: Array, most: int) -> list[str]:
    """Return a line for each of the `most` largest effects, with the feature's value."""
    by_meaning: dict[str, list[int]] = {}
    for at, name in enumerate(found.names):
        by_meaning.setdefault(family(name), []).append(at)
    lines = []
    for words, places in sorted(by_meaning.items(), key=lambda i: -abs(effects[i[1]].sum()))[:most]:
        largest = places[np.abs(effects[places]).argmax()]
        shown = _shown(values[largest], found.categories.get(found.names[largest]))
        if effects[places].any():
            lines.append(f"  {effects[places].sum():+.2f}  {words}{shown}")
    return lines or ["  nothing"]


def _shown(value: float, categories: list[str] | None) -> str:
    if np.isnan(value):
        return ""
    if categories:
        return f": {categories[int(value)]}"
    return f": {value:,.0f}" if abs(value) >= 100 else f": {value:.3g}"
