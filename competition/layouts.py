"""A folder's files, for the kinds to recognise as theirs."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

import tomli_w

from primetime.competition.column_names import column_key
from primetime.competition.guessing import Guess, Proposal, Sample
from primetime.competition.reading.finding import TABLE, is_hidden, without_unpacked_archives
from primetime.competition.reading.opening import open_table
from primetime.competition.reading.parts import partitions
from primetime.competition.reading.tables import EmptyError
from primetime.competition.spec import SPEC_FILE, Columns, Common, VideoColumns
from primetime.competition.videos import headers
from primetime.runtime.errors import PrimetimeError

_OUR_OWN = re.compile(
    r"submission|readme|licen[cs]e|simulation\.json|.*category_id\.json", re.IGNORECASE
)
_USUAL = (Columns().user, Columns().time)
# What a folder was taken for, in words, and the keys of its competition.toml.
Layout = tuple[str, dict[str, Any]]


def check_folder(folder: Path) -> None:
    if not folder.is_dir():
        raise PrimetimeError(f"{folder} is not a folder. Name the folder that holds the data.")


@dataclass(frozen=True)
class _Seen:
    """A table's header, and how to read it as a log or as videos, or why it cannot be read."""

    header: tuple[str, ...]
    log: Proposal | None
    videos: tuple[set[str], Proposal] | None
    error: PrimetimeError | None = None


class Files:
    """A folder's files, down to the depth at which unzipping leaves them."""

    def __init__(self, folder: Path, spec: Common) -> None:
        self.folder, self.spec = folder, spec
        # What was guessed about each table that has no known header.
        self.proposals: dict[str, Proposal] = {}
        found = (
            file
            for depth in ("*", "*/*", "*/*/*", "*/*=*/*=*/**/*")
            for file in folder.glob(depth)
            if file.is_file()
        )
        names = (file.relative_to(folder) for file in found)
        visible = (name for name in names if not any(map(is_hidden, name.parts)))
        # The nearest file comes first, and a plain one before its archive.
        self.names = sorted(set(visible), key=lambda name: (len(name.parts), len(name.name), name))

    def one(self, stem: str, ending: str = TABLE) -> str | None:
        fits = (n for n in self.names if re.fullmatch(stem + ending, n.name, re.IGNORECASE))
        return next((name.as_posix() for name in fits), None)

    def all_of(self, *stems: str) -> list[str]:
        found = [name for stem in stems if (name := self.one(stem))]
        return found if len(found) == len(stems) else []

    def shards(self, stem: str) -> list[str]:
        """Globs for the numbered files, in the nearest folder that has any."""
        found = [
            n for n in self.names if re.fullmatch(rf"{stem}-\d+{TABLE}", n.name, re.IGNORECASE)
        ]
        beside = (name for name in found if name.parent == found[0].parent)
        return sorted(
            {name.with_name(re.sub(r"-\d+", "-*", name.name)).as_posix() for name in beside}
        )

    def sample(self) -> str | None:
        return self.one("sample(?:_?submission)?")

    @cached_property
    def seen(self) -> dict[str, "_Seen"]:
        """Return what each table looks like. Tables with one header are only looked into once."""
        seen, alike = {}, dict[tuple[str, ...], _Seen]()
        expected = [*headers.expected(VideoColumns()), *self.spec.header, *_USUAL]
        for path in self.tables():
            name = path.relative_to(self.folder).as_posix()
            try:
                with open_table(path, expected, spec=self.spec, head=True) as table:
                    if table.header not in alike and (sample := Sample(table, self.spec)).rows:
                        videos = sample.as_videos()
                        log = None if videos else sample.as_log()
                        alike[table.header] = _Seen(table.header, log, videos)
                if table.header in alike:
                    seen[name] = alike[table.header]
            except EmptyError:
                continue
            except PrimetimeError as error:
                seen[name] = _Seen((), None, None, error)
        return seen

    @cached_property
    def video_roles(self) -> dict[str, set[str]]:
        """Return each table of videos, with the roles of its columns."""
        # Beside a log, a table that only seems to be of videos describes the log's titles.
        has_log = any(seen.log for seen in self.seen.values())
        videos = {
            name: seen.videos
            for name, seen in self.seen.items()
            if seen.videos and not (has_log and seen.videos[1].columns)
        }
        self.proposals |= {name: proposal for name, (_, proposal) in videos.items()}
        return {name: roles for name, (roles, _) in videos.items()}

    def tables(self) -> list[Path]:
        """Return the files that may hold data, but no archive beside its unpacked copy."""
        names = (n for n in self.names if re.search(TABLE + "$", n.name, re.IGNORECASE))
        paths = [self.folder / name for name in names if not _OUR_OWN.match(name.name)]
        return without_unpacked_archives(paths)


def plain_log(files: Files) -> tuple[Layout, Proposal, list[str]]:
    """Return the folder's largest log, what was guessed about it, and the other tables."""
    if not files.seen:
        raise PrimetimeError(
            f"{files.folder} holds no CSV, JSON, Parquet or Excel file with rows. Unzip the data "
            "into it, or try `primetime simulate` on a new folder."
        )
    logs = {name: seen.log for name, seen in files.seen.items() if seen.log}
    if not logs:
        name, seen = next(iter(files.seen.items()))
        raise seen.error or PrimetimeError(
            f"{name}: no column of users with a column of times among "
            f"{', '.join(column[:40] for column in seen.header[:12])}. Describe the data in "
            f"{files.folder / SPEC_FILE}, like this:\n\n{tomli_w.dumps({'events': name})}"
            'timezone = "UTC"\n\n[columns]\n'
            'user = "its column of users"\ntime = "its column of times"'
        )
    proposal = logs[max(logs, key=lambda name: (files.folder / name).stat().st_size)]

    def meaning(log: Proposal) -> list[str]:
        return [
            column_key(log.columns[r].value) if r in log.columns else r for r in ("user", "time")
        ]

    names = [name for name, log in logs.items() if meaning(log) == meaning(proposal)]
    others = [name for name in files.seen if name not in names]
    return ("a log without labels", {"events": _patterns(names, others)}), proposal, others


def _patterns(names: list[str], others: list[str]) -> list[str]:
    """Return names for these files that also catch further shards, but none of the `others`."""
    patterns = set()
    for path in map(PurePosixPath, names):
        pattern = path.with_name("*" + path.suffix) if len(names) > 1 else path
        if depth := len(partitions(Path(path))):
            top = path.parents[depth]
            pattern = top if top.name else PurePosixPath(path.parts[0].partition("=")[0] + "=*")
        catches = any(PurePosixPath(other).match(str(pattern)) for other in others)
        patterns.add(str(path if catches else pattern))
    return sorted(patterns)


def spec_text(keys: dict[str, Any], proposal: Proposal, others: list[str]) -> str:
    """Return a competition.toml with a comment on each guess, and on the tables left unused."""

    def commented(guesses: dict[str, Guess]) -> str:
        return "".join(
            f"{key} = {json.dumps(value, ensure_ascii=False)}  # guessed: {_printable(why)}\n"
            for key, (value, why) in guesses.items()
        )

    text = tomli_w.dumps({key: value for key, value in keys.items() if key not in proposal.keys})
    text += commented(proposal.keys)
    for name in others[:20]:
        text += f"# Not used: {_printable(name)}. It could be labels, sample, or under [tables].\n"
    return text + f"\n[columns]\n{commented(proposal.columns)}" * bool(proposal.columns)


def _printable(text: str) -> str:
    return "".join(filter(str.isprintable, text))
