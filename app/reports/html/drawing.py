"""Charts that read as well on a phone as in half of a laptop's window."""

import base64
import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from primetime.features.base import Array
from primetime.reports.html.numbers import number
from primetime.reports.html.parts import Chart
from primetime.runtime.display import printable

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
GREY = "#8a929c"
# A phone of 360 px draws a chart 350 px wide, where text of this size is 11 px high.
_INCHES, _POINTS = 4.4, 10
# These are narrower than the font that matplotlib makes room for, so long names fit.
_FONT = b"text{font-family:Arial,Helvetica,Roboto,sans-serif!important}</style>"
_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": f"cycler(color={[colour[1:] for colour in COLOURS]})",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "date.converter": "concise",
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "font.size": _POINTS,
    "font.family": "sans-serif",
    "grid.color": "#e6e9ed",
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "primetime",
    "text.parse_math": False,
}


@contextmanager
def drawn(into: list[Any], title: str, caption: str, height: float = 3.1) -> Iterator[Any]:
    """Yield axes, and append the finished `Chart` to a list."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # The browser draws the text, and it has the letters that matplotlib's font lacks.
        warnings.filterwarnings("ignore", "Glyph")
        figure = Figure(figsize=(_INCHES, height), dpi=72, layout="constrained")
        FigureCanvasSVG(figure)  # So that text is measured as it is written.
        yield figure.subplots()
        # Left to `savefig`, the layout would cost a second drawing of everything.
        if layout := figure.get_layout_engine():
            layout.execute(figure)
        figure.set_layout_engine(None)
        figure.savefig(picture := io.BytesIO(), format="svg", metadata={"Date": None})
    svg = picture.getvalue().replace(b"</style>", _FONT, 1)
    address = f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
    into.append(Chart(title, address, caption))


def short(name: str, most: int = 22) -> str:
    """Shorten a name to at most `most` characters."""
    return printable(name if len(name) <= most else name[: most - 1] + "\u2026")


def plain_numbers(axis: Any) -> None:
    """Label a logarithmic axis with numbers such as 0.01 and 20k, in place of powers of ten."""

    def label(value: float, _: int) -> str:
        marks = ((1e9, "B"), (1e6, "M"), (1e3, "k"))
        size, mark = next(((size, mark) for size, mark in marks if value >= size), (1, ""))
        return np.format_float_positional(value / size, 3, fractional=False, trim="-") + mark

    low, high = axis.get_view_interval()
    if high < 300 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter(label)
    axis.set_minor_locator(NullLocator())


def name_rows(axes: Any, names: Sequence[str], above: float) -> None:
    """Write each row's name at the left, `above` the row by this share of a row's height."""
    for at, name in enumerate(names):
        axes.text(
            0,
            at - above,
            short(name, 62),
            va="bottom",
            in_layout=False,
            transform=axes.get_yaxis_transform(),
        )


def bars(axes: Any, names: Sequence[str], values: Sequence[float], form: str) -> None:
    """Draw horizontal bars, each with its name above it, so that long names need no margin."""
    axes.bar_label(
        axes.barh(range(len(names)), values, 0.36, align="edge"),
        [number(value, form) for value in values],
        padding=3,
    )
    name_rows(axes, names, 0.06)
    axes.set_ylim(len(names) - 0.5, -0.6)
    axes.margins(x=0.14)
    axes.axis("off")


def heat_map(
    axes: Any,
    values: Array,
    rows: Sequence[str],
    columns: Sequence[str],
    form: str,
    palest: float | None = 0,
) -> None:
    """Draw a heat map, with numbers in the cells if they fit, and otherwise a colour bar.

    The colours begin at `palest`, so that 14% beside 16% looks as alike as it is. With None they
    begin at the lowest value.
    """
    known = np.ma.masked_invalid(values)
    image = axes.pcolormesh(known, cmap="Blues", vmin=palest, edgecolors="white", linewidth=0.6)
    step = len(columns) // 8 + 1
    axes.set_xticks(np.arange(len(columns))[::step] + 0.5, list(map(short, columns))[::step])
    axes.set_yticks(np.arange(len(rows)) + 0.5, list(map(short, rows)))
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    if step > 1:
        axes.figure.colorbar(image, format=lambda value, _: number(value, form))
        return
    for (row, column), value in np.ndenumerate(values):
        if np.isnan(value):
            continue
        colour = "white" if image.norm(value) > 0.6 else "#1c2733"
        axes.text(
            column + 0.5,
            row + 0.5,
            number(value, form),
            ha="center",
            va="center",
            color=colour,
        )
