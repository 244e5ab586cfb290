"""Write the competition.toml that `init` proposes, and stop while it has choices left open."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli_w

from primetime.competition.detection.guessing import PICK_ONE, Guess, Proposal
from primetime.competition.spec import SPEC_FILE, read_keys
from primetime.runtime.errors import PrimetimeError

_UNFINISHED = "# Once events is picked, the next command adds the columns of those files.\n"
_BEGUN = "# Once these are picked, the next command adds the keys that depend on them.\n"
_CHOICE = re.compile(rf'^\w+ = "{PICK_ONE}"', re.MULTILINE)


# Values that a key could have, each with its evidence.
Options = Sequence[tuple[Any, str]]


class OpenChoiceError(Exception):
    """The rest of a draft depends on a key that the user has yet to pick."""


@dataclass
class Draft:
    """A competition.toml in the making: nested keys, each the user's own value or a `Guess`.

    A key is named by its path, as in "rows.cutoff". One that is set already stays as it is.
    """

    keys: dict[str, Any]
    is_finished: bool = True
    unused: Sequence[str] = ()

    def put(self, path: str, guess: Guess | None) -> Any:
        """Propose a guess, if there is one, and return the key's value."""
        *sections, key = path.split(".")
        table = self.keys
        for section in sections:
            if not isinstance(table := table.setdefault(section, {}), dict):
                return None
        if guess and table.get(key, guess.value) == guess.value:
            table[key] = guess
        return found.value if isinstance(found := table.get(key), Guess) else found

    def offer(self, path: str, options: Options) -> Any:
        """Leave a key to the user, however few the options."""
        return self.put(path, Guess(PICK_ONE, "", tuple(options)) if options else None)

    def choose(self, path: str, options: Options) -> Any:
        """Propose the only option, or else leave the key to the user."""
        return (
            self.put(path, Guess(*options[0])) if len(options) == 1 else self.offer(path, options)
        )

    def settle(self, path: str, options: Options) -> Any:
        """Choose a key that others depend on, and end the draft here if the user has to pick."""
        if (value := self.choose(path, options)) == PICK_ONE:
            self.is_finished = False
            raise OpenChoiceError
        return value

    def text(self) -> str:
        """Return the file, with a comment on each guess and on the tables left unused."""
        return (_unused(self.unused) if self.is_finished else _BEGUN) + _section(self.keys, [])


def _section(keys: dict[str, Any], path: list[str]) -> str:
    tables = {key: value for key, value in keys.items() if isinstance(value, dict)}
    text = "".join(
        _commented({key: value}) if isinstance(value, Guess) else tomli_w.dumps({key: value})
        for key, value in keys.items()
        if key not in tables
    )
    if text and path:
        names = (name if re.fullmatch(r"\w+", name, re.ASCII) else _toml(name) for name in path)
        text = f"\n[{'.'.join(names)}]\n{text}"
    return text + "".join(_section(table, [*path, key]) for key, table in tables.items())


def _unused(names: Sequence[str]) -> str:
    hint = "It could be labels, sample, or under [tables]."
    return "".join(f"# Not used: {_printable(name)}. {hint}\n" for name in names[:20])


def spec_text(keys: dict[str, Any], proposal: Proposal, others: list[str]) -> str:
    """Return a competition.toml with a comment on each guess, and on the tables left unused."""
    text = _UNFINISHED if "events" in proposal.keys else ""
    text += tomli_w.dumps({key: value for key, value in keys.items() if key not in proposal.keys})
    text += _commented(proposal.keys) + _unused(others)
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
    """Return the keys of a competition.toml whose choices were made, and that lacks the rest."""
    if _text(folder).startswith(_BEGUN):
        return {key: value for key, value in read_keys(folder).items() if value != ""}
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
