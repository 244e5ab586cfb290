"""Recognise a folder's files, and write its competition.toml."""

import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import tomli_w

from primetime.competition.agreement import check_labels
from primetime.competition.reading.finding import without_unpacked_archives
from primetime.competition.reading.opening import peek
from primetime.competition.sources import Sources
from primetime.competition.spec import SPEC_FILE, Columns, Spec, VideoColumns
from primetime.competition.task import cache_of
from primetime.competition.timeline import UnsureCutoffError
from primetime.competition.videos import headers
from primetime.competition.videos.collected import COLLECTED
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.files import atomic_file

_TABLE = r"\.(?:csv|tsv|txt|parquet|(?:csv|tsv)\.(?:gz|zip)|zip)"
_OUR_OWN = re.compile(r"submission|readme|licen[cs]e", re.IGNORECASE)
_KKTV = {"audience_timezone": "Asia/Taipei"}


def check_folder(folder: Path) -> None:
    if not folder.is_dir():
        raise PrimetimeError(f"{folder} is not a folder. Name the folder that holds the data.")


def write_spec(folder: Path, whole: bool = True) -> str:
    """Write competition.toml for the files in `folder`, and return what they were taken for.

    `whole` is as for `read_log`.
    """
    check_folder(folder)
    files = _Files(folder)
    layout, found = _ntu(files) or _data_game(files) or _videos(files) or _plain_log(files)
    keys = {"kind": "slots", **{key: value for key, value in found.items() if value}}
    if keys.get("events") and keys.get("labels"):
        # Course editions differ in their calendar, so the events say where the cutoff is.
        sources = Sources.read(folder, Spec.model_validate(keys), cache_of(folder), whole)
        # A guess that the labels do not confirm is not written down. Opening the folder says why.
        with suppress(UnsureCutoffError):
            check_labels(sources, calendar := sources.calendar())
            keys["cutoff"] = calendar.cutoff
    if keys["kind"] == "slots":
        starts = Spec.model_fields["slot_starts"].default
        keys |= {"timezone": "UTC", "slot_starts": [f"{start:%H:%M}" for start in starts]}
    with atomic_file(folder / SPEC_FILE) as draft:
        draft.write_text(tomli_w.dumps(keys), encoding="utf-8")
    return layout


class _Files:
    """A folder's files, down to the depth at which unzipping leaves them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        found = (
            file for depth in ("*", "*/*", "*/*/*") for file in folder.glob(depth) if file.is_file()
        )
        names = (file.relative_to(folder) for file in found)
        visible = (
            name for name in names if not any(part.startswith((".", "__")) for part in name.parts)
        )
        # The nearest file comes first, and a plain one before its archive.
        self.names = sorted(visible, key=lambda name: (len(name.parts), len(name.name), name))

    def one(self, stem: str, ending: str = _TABLE) -> str | None:
        fits = (n for n in self.names if re.fullmatch(stem + ending, n.name, re.IGNORECASE))
        return next((name.as_posix() for name in fits), None)

    def all_of(self, *stems: str) -> list[str]:
        found = [name for stem in stems if (name := self.one(stem))]
        return found if len(found) == len(stems) else []

    def shards(self, stem: str) -> list[str]:
        """Globs for the numbered files, in the nearest folder that has any."""
        found = [
            n for n in self.names if re.fullmatch(rf"{stem}-\d+{_TABLE}", n.name, re.IGNORECASE)
        ]
        beside = (name for name in found if name.parent == found[0].parent)
        return sorted(
            {name.with_name(re.sub(r"-\d+", "-*", name.name)).as_posix() for name in beside}
        )

    def sample(self) -> str | None:
        return self.one("sample(?:_?submission)?")

    def lacks(self, name: str) -> PrimetimeError:
        return PrimetimeError(
            f"{self.folder} looks like a KKTV download, but lacks {name}. Add it."
        )


def _ntu(files: _Files) -> tuple[str, dict[str, Any]] | None:
    raw = ("train_source_events", "test_source_events")
    light = ("light_train_source_labels", "light_test_source_labels")
    begun = next((pair for pair in (raw, light) if any(map(files.one, pair))), None)
    if not begun:
        return None
    events, history = files.all_of(*raw), files.all_of(*light)
    if not events and not history:
        raise files.lacks(next(f"{stem}.csv" for stem in begun if not files.one(stem)))
    if not (labels := files.one("light_train_target_labels")):
        raise files.lacks("light_train_target_labels.csv")
    keys = {"labels": labels, "sample": files.sample(), **_KKTV}
    if events:
        return "KKTV's NTU edition", {
            "events": events,
            "target_events": files.one("train_target_events"),
            **keys,
        }
    return "KKTV's NTU edition, light data", {
        "history": history,
        **keys,
        "cutoff": datetime(2022, 9, 17, 1),
    }


def _data_game(files: _Files) -> tuple[str, dict[str, Any]] | None:
    events, labels, eigens = (
        files.shards("data"),
        files.shards("label"),
        files.one("v0_eigens", r"\.npz"),
    )
    keys = {"labels": labels or eigens, "sample": files.sample(), **_KKTV}
    if events and keys["labels"]:
        return "KKTV's Data Game 17.11", {"events": events, **keys}
    if eigens:
        light = {"history": eigens, **keys, "labels": eigens, "cutoff": datetime(2017, 8, 14, 1)}
        return "KKTV's Data Game 17.11, light data", light
    if events and keys["sample"]:
        raise files.lacks("label-001.csv and the other label files")
    return None


def _videos(files: _Files) -> tuple[str, dict[str, Any]] | None:
    """The tables with a known header for videos, if they all suggest one kind."""
    paths = [
        files.folder / n
        for n in files.names
        if re.search(r"\.(csv|tsv|parquet)(\.gz|\.zip)?$", n.name, re.IGNORECASE)
    ]
    kinds = {}
    for path in without_unpacked_archives(
        [path for path in paths if not _OUR_OWN.match(path.name)]
    ):
        with suppress(PrimetimeError):
            kinds[path] = headers.guessed_kind(peek(path, headers.expected(VideoColumns())))
    found = {
        path.relative_to(files.folder).as_posix(): kind for path, kind in kinds.items() if kind
    }
    if not found and (files.folder / COLLECTED).exists():
        return "collected counts, for their velocity", {"kind": "velocity", "videos": [COLLECTED]}
    if len(suggested := sorted(set(found.values()))) > 1:
        example = {"kind": suggested[0], "videos": min(found, key=found.__getitem__)}
        raise PrimetimeError(
            f"{files.folder} holds video files for {' and '.join(suggested)}. Say which you mean "
            f"in {SPEC_FILE}, like this:\n\n{tomli_w.dumps(example)}"
        )
    return (
        (f"videos, for their {suggested[0]}", {"kind": suggested[0], "videos": sorted(found)})
        if found
        else None
    )


def _plain_log(files: _Files) -> tuple[str, dict[str, Any]]:
    """Only a folder of nothing but events is taken for a log: another table might be labels."""
    wanted = [Columns().user, Columns().time]
    names = [
        n
        for n in files.names
        if re.search(_TABLE + "$", n.name, re.IGNORECASE) and not _OUR_OWN.match(n.name)
    ]
    if not names:
        raise PrimetimeError(
            f"{files.folder} holds no CSV or Parquet file. Unzip the data into it, "
            "or try `primetime simulate` on a new folder."
        )
    paths = without_unpacked_archives([files.folder / name for name in names])
    names = [path.relative_to(files.folder) for path in paths]
    for name in names:
        table = peek(files.folder / name, wanted)
        for column in wanted:
            table.require(
                column,
                f"Describe the data in {files.folder / SPEC_FILE}, like this:\n\n"
                f"{tomli_w.dumps({'events': name.as_posix()})}"
                'timezone = "UTC"\n\n[columns]\n'
                'user = "its column of users"\ntime = "its column of times"',
            )
    if len(names) > 1:  # Shards, of which more may come.
        names = sorted({name.with_name("*" + "".join(name.suffixes[-1:])) for name in names})
    return "a log without labels", {"events": [name.as_posix() for name in names]}
