"""`make bench [ONLY=name]`: measure what is not measured yet, and print the tables as Markdown."""

import argparse
import shutil
from collections.abc import Iterator, Sequence
from functools import partial
from statistics import mean

from benchmarks import (
    accuracy,
    article,
    audit,
    commands,
    contests,
    daily_files,
    formats,
    scale,
    side_tables,
    speed,
    targets,
    videos,
    wide,
)
from benchmarks.accuracy import Case, ensemble, features, model
from benchmarks.cuts import FIRST_OF_EACH_LOG, FROZEN, UNSEEN, WORK, Cut
from benchmarks.results import measured
from primetime.kinds.slots import Slots

Rows = Iterator[list[str]]

# For each part: a row's key on disk, its label, and how it is measured.
CASES: dict[str, dict[str, tuple[str, Case]]] = {
    "run": {
        "run": ("**`run`**", accuracy.run),
    },
    "budget": {"budget": ("`run --budget 30m`", accuracy.run_with_budget)},
    "models": {
        **{
            name: (f"`{name}`", model(name))
            for name in (
                "lgbm",
                "xgb",
                "cnn",
                "cnn_lstm",
                "logistic",
                "per_slot",
                "baseline",
                "decay",
                "last_week",
            )
        },
        "xgb-article": ("`xgb --preset article`", model("xgb", "article")),
    },
    "ensembles": {
        **{
            method: (f"Ensemble `{method}`", ensemble(method))
            for method in ("weighted", "rank", "greedy", "stack", "stack_features")
        },
        "given": (
            "Weights xgb 0.4, cnn 0.3, cnn_lstm 0.3",
            ensemble("weighted", weights=dict(Slots.article_weights)),
        ),
        "per_slot-stack": (
            "`stack_features` on `per_slot`",
            ensemble("stack_features", ("per_slot",)),
        ),
    },
    "features": {
        f"features-{sets}": (f"Features `{sets}`", features(sets))
        for sets in (
            "light",
            "slot_counts",
            "habits",
            "habits,hours",
            *(f"habits,hours,{more}" for more in ("totals", "sessions", "titles", "deepwalk")),
        )
    },
    "autogluon": {
        "autogluon-lags": ("AutoGluon on raw lags", accuracy.autogluon_on_lags),
        "autogluon-features": ("AutoGluon on `habits,hours`", accuracy.autogluon_on_features),
    },
}
_COSTS = {
    "seconds": "its seconds, from cold",
    "gigabytes": "its peak GB",
    "disk_gigabytes": "its GB of disk",
}
DETAILS = {
    "budget": _COSTS,
    "run": {
        **_COSTS,
        "cv": "its cross-validated score",
        "best_single": "its best single model's test AUC",
    },
    "autogluon-lags": {name: _COSTS[name] for name in ("seconds", "gigabytes")},
}
PARTS = [
    *CASES,
    "targets",
    "contests",
    "own_cutoffs",
    "million_rows",
    "side_tables",
    "commands",
    "schedule",
    "article",
    "speed",
    "formats",
    "daily_files",
    "scale",
    "tenfold",
    "wide",
    "videos",
    "video_models",
    "large_videos",
    "audit",
]


def accuracy_rows(parts: Sequence[str]) -> Rows:
    yield [
        "Test AUC",
        *(cut.heading for cut in FROZEN),
        "Mean",
        "CV mean",
        *(cut.heading for cut in UNSEEN),
    ]
    for part in parts:
        for key, (label, case) in CASES[part].items():
            cuts = FIRST_OF_EACH_LOG if part == "features" else FROZEN + UNSEEN
            found = {cut: measured(key, cut.name, partial(case, cut)) for cut in cuts}
            yield _row(label, found, "test")
            for figure, caption in DETAILS.get(key, {}).items():
                yield _row(caption, found, figure)


def _row(label: str, found: dict[Cut, dict[str, float]], figure: str) -> list[str]:
    form = {"seconds": ".0f", "gigabytes": ".1f", "disk_gigabytes": ".2f"}.get(figure, ".4f")

    def cells(cuts: Sequence[Cut]) -> list[str]:
        return [format(found[cut][figure], form) if cut in found else "" for cut in cuts]

    def average(name: str) -> str:
        return format(mean(found[cut][name] for cut in FROZEN if cut in found), form)

    cv = average("cv") if figure == "test" and "cv" in found[FROZEN[0]] else ""
    return [label, *cells(FROZEN), f"**{average(figure)}**", cv, *cells(UNSEEN)]


def schedule_rows() -> Rows:
    found = [measured("schedule", cut.name, partial(accuracy.schedule, cut)) for cut in FROZEN]
    yield ["Pushes", *(cut.heading for cut in FROZEN), "Mean"]
    for figure in found[0]:
        shares = [each[figure] for each in found]
        yield [figure.capitalize(), *(f"{s:.1%}" for s in shares), f"**{mean(shares):.1%}**"]


def article_rows() -> Rows:
    yield [f"Fold 0 of {article.CUT.name}", "AUC"]
    for name in ("cnn", "cnn_lstm"):
        for preset in ("article", None):
            found = measured("article", f"{name}-{preset}", partial(article.one_fold, name, preset))
            label = f"`{name} --preset {preset}`" if preset else f"`{name}`"
            yield [label, f"{found['fold']:.4f}"]


def scale_rows() -> Rows:
    yield ["Simulated, at NTU size", "Seconds", "Peak GB"]
    steps = list(scale.ntu_size())
    steps.append(
        (
            f"features deepwalk, {scale.TITLES:,} titles",
            measured("scale", "titles", scale.many_titles),
        )
    )
    for name, found in steps:
        yield [name, f"{found['seconds']:.1f}", f"{found['gigabytes']:.2f}"]


def markdown(rows: Rows) -> str:
    header, *body = rows
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *body])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", choices=PARTS)
    parser.add_argument("--fresh", action="store_true", help="forget what was measured before")
    given = parser.parse_args()
    if given.fresh:
        for folder in ("results", "run", "features", "ntu", "tenfold"):
            shutil.rmtree(WORK / folder, ignore_errors=True)
    parts = [given.only] if given.only else PARTS
    tables = []
    if on_cuts := [part for part in parts if part in CASES]:
        tables.append(markdown(accuracy_rows(on_cuts)))
    if "targets" in parts:
        tables.append(markdown(targets.target_rows()))
    if "contests" in parts:
        tables.append(markdown(contests.contest_rows()))
    if "own_cutoffs" in parts:
        tables.append(markdown(contests.own_cutoff_rows()))
    if "million_rows" in parts:
        tables.append(markdown(contests.million_rows()))
    if "side_tables" in parts:
        tables.append(markdown(side_tables.table_rows()))
    if "commands" in parts:
        tables += [markdown(commands.command_rows(way)) for way in commands.WAYS]
    if "schedule" in parts:
        tables.append(markdown(schedule_rows()))
    if "article" in parts:
        tables.append(markdown(article_rows()))
    if "speed" in parts:
        tables += [markdown(speed.count_rows()), markdown(speed.deepwalk_rows())]
    if "formats" in parts:
        tables.append(markdown(formats.format_rows()))
    if "daily_files" in parts:
        tables.append(markdown(daily_files.daily_rows()))
    if "scale" in parts:
        tables.append(markdown(scale_rows()))
    if "tenfold" in parts:
        tables.append(markdown(scale.tenfold_rows()))
    if "wide" in parts:
        tables.append(markdown(wide.wide_rows()))
    if "videos" in parts:
        tables.append(markdown(videos.video_rows()))
    if "video_models" in parts:
        tables.append(markdown(videos.model_rows()))
    if "large_videos" in parts:
        tables.append(markdown(videos.large_rows()))
    if "audit" in parts:
        tables += [markdown(audit.audit_rows()), markdown(audit.million_rows())]
    print("", *tables, sep="\n\n")


if __name__ == "__main__":
    main()
