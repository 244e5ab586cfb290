"""Tables of text cells, for the terminal and for Jupyter."""

from collections.abc import Sequence
from html import escape

Cells = Sequence[Sequence[str]]
# A longer text is still shown whole, but does not widen its column.
_WIDEST = 50


def printable(text: str) -> str:
    """Return the text with spaces for its control characters, which could steer a terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def as_text(table: Cells, numbers: bool = True) -> str:
    """Return the cells as aligned lines. With `numbers`, all but the first column align right."""
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    widths = [width if numbers else min(width, _WIDEST) for width in widths]
    lines = (
        "  ".join(
            cell.rjust(width) if at and numbers else cell.ljust(width)
            for at, (cell, width) in enumerate(zip(line, widths, strict=True))
        )
        for line in table
    )
    return "\n".join(line.rstrip() for line in lines)


def as_html(table: Cells, numbers: bool = True) -> str:
    """Return the cells as an HTML table whose first row is the header. All text is escaped."""

    def row(cells: Sequence[str], tag: str) -> str:
        sides = ("right" if at and numbers else "left" for at in range(len(cells)))
        parts = (
            f'<{tag} style="text-align: {side}">{escape(cell)}</{tag}>'
            for cell, side in zip(cells, sides, strict=True)
        )
        return f"<tr>{''.join(parts)}</tr>"

    body = "".join(row(cells, "td") for cells in table[1:])
    return f"<table><thead>{row(table[0], 'th')}</thead><tbody>{body}</tbody></table>"
