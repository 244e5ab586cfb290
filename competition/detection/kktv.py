"""Recognise the downloads of KKTV's competitions."""

from contextlib import suppress
from datetime import datetime

from primetime.competition.answers.slots import Slots
from primetime.competition.detection.layouts import Files, Layout
from primetime.competition.log.agreement import check_labels
from primetime.competition.log.sources import Sources
from primetime.competition.log.timeline import UnsureCutoffError
from primetime.competition.spec import Spec
from primetime.competition.task import cache_of
from primetime.runtime.errors import PrimetimeError

_KKTV = {"audience_timezone": "Asia/Taipei"}


def recognise_kktv(files: Files) -> Layout | None:
    if not (layout := _ntu(files) or _data_game(files)):
        return None
    keys = {key: value for key, value in layout[1].items() if value}
    if "events" in keys:
        # Course editions differ in their calendar, so the events say where the cutoff is.
        sources = Sources.read(
            files.folder, Spec.model_validate(keys), Slots(), cache_of(files.folder)
        )
        # A guess that the labels do not confirm is not written down. Opening the folder says why.
        with suppress(UnsureCutoffError):
            check_labels(sources, calendar := sources.calendar())
            keys["cutoff"] = calendar.cutoff
    return layout[0], keys


def _lacks(files: Files, name: str) -> PrimetimeError:
    return PrimetimeError(f"{files.folder} looks like a KKTV download, but lacks {name}. Add it.")


def _ntu(files: Files) -> Layout | None:
    raw = ("train_source_events", "test_source_events")
    light = ("light_train_source_labels", "light_test_source_labels")
    begun = next((pair for pair in (raw, light) if any(map(files.one, pair))), None)
    if not begun:
        return None
    events, history = files.all_of(*raw), files.all_of(*light)
    if not events and not history:
        raise _lacks(files, next(f"{stem}.csv" for stem in begun if not files.one(stem)))
    if not (labels := files.one("light_train_target_labels")):
        raise _lacks(files, "light_train_target_labels.csv")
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


def _data_game(files: Files) -> Layout | None:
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
        raise _lacks(files, "label-001.csv and the other label files")
    return None
