"""Write the competition.toml that `init` proposes, and stop while it has choices left open."""

import json
import re
from pathlib import Path
from typing import Any

import tomli_w

from primetime.competition.detection.guessing import PICK_ONE, Guess, Proposal
from primetime.competition.spec import SPEC_FILE, read_keys
from primetime.runtime.errors import PrimetimeError

_UNFINISHED = "# Once events is picked, the next command adds the columns of those files.\n"
_CHOICE = re.compile(rf'^\w+ = "{PICK_ONE}"', re.MULTILINE)


def spec_text(keys: dict[str, Any], proposal: Proposal, others: list[str]) -> str:
    """Return a competition.toml with a comment on each guess, and on the tables left unused."""
    text = _UNFINISHED if "events" in proposal.keys else ""
    text += tomli_w.dumps({key: value for key, value in keys.items() if key not in proposal.keys})
    text += _commented(proposal.keys)
    for name in others[:20]:
        text += f"# Not used: {_printable(name)}. It could be labels, sample, or under [tables].\n"
    return f"{text}\n[columns]\n{_commented(proposal.columns)}" if proposal.columns else text


def has_choices(folder: Path) -> bool:
    """Return whether competition.toml has a key that the user has yet to pick."""
    return bool(_CHOICE.search(_text(folder)))


def check_picked(folder: Path) -> None:
    """Stop, and show the candidates, while competition.toml has a key to pick."""
    if has_choices(folder):
        raise PrimetimeError(
            f"The data can be read in more than one way:\n\n{_text(folder)}\n"
            f'In {folder / SPEC_FILE}, replace each "{PICK_ONE}" with one of the values under it, '
            "and run the command again."
        )


def picked_files(folder: Path) -> dict[str, Any]:
    """Return the keys of a competition.toml whose `events` were picked, and that lacks the rest."""
    keys = read_keys(folder) if _text(folder).startswith(_UNFINISHED) else {}
    # With a table such as [columns], the user has finished the file themselves.
    return {} if any(isinstance(value, dict) for value in keys.values()) else keys


def _text(folder: Path) -> str:
    path = folder / SPEC_FILE
    return path.read_text("utf-8-sig", errors="replace") if path.exists() else ""


def _commented(guesses: dict[str, Guess]) -> str:
    lines = []
    for key, (value, why, candidates) in guesses.items():
        comment = "" if candidates else f"  # guessed: {_printable(why)}"
        lines.append(f"{key} = {_toml(value)}{comment}\n")
        lines += [f"#   {_toml(own)}: {_printable(evidence)}\n" for own, evidence in candidates]
    return "".join(lines)


def _toml(value: Any) -> str:
    """Return text or a list of texts on one line. JSON escapes all that TOML must, except DEL."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")


def _printable(text: str) -> str:
    return "".join(filter(str.isprintable, text))
