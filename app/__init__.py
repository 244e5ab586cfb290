"""Primetime: from raw viewing events to a checked submission, with scores that can be believed.

Use it from the command line, or in Python through `from primetime import api`.
"""

__version__ = "0.2.0"
