"""Numbers as a report writes them."""

import re


def number(value: float, form: str = ",.0f") -> str:
    """Format a number, with no sign if it rounds to zero.

    >>> number(-0.001, "+.0%"), number(-0.02, "+.0%"), number(1234.5)
    ('0%', '-2%', '1,234')
    """
    text = format(value, form)
    return text.lstrip("+-") if _is_zero(text) else text


def gap(value: float, form: str = ".4f") -> str:
    """Format the size of a difference, which reads as zero only if it is zero.

    >>> gap(-0.0123), gap(0.00002), gap(0.001, ".0%"), gap(0)
    ('0.0123', 'less than 0.0001', 'less than 1%', '0.0000')
    """
    text = format(abs(value), form)
    if value and _is_zero(text):
        return "less than " + re.sub(r"0(?=\D*$)", "1", text)
    return text


def _is_zero(text: str) -> bool:
    return re.fullmatch(r"[+-]?[0.]+%?", text) is not None
