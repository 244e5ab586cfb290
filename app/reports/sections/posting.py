"""The report's section on when and what to post: each choice's effect, and how sure it is."""

from typing import Any

import numpy as np

from primetime.competition.videos.task import VideoTask
from primetime.reports.html.drawing import COLOURS, GREY, drawn
from primetime.reports.html.parts import Section
from primetime.reports.sections.posting_effects import HOUR, WEEKDAY, Effects, posting_effects


def when_and_what(task: VideoTask) -> Section:
    """Return the report's section on the hour, the weekday, the length and the title."""
    counted = task.target.counted
    peers = "of the same channel" if "channel" in task.has else "of all channels"
    equal = " and views" if task.target.beside_counts else ""
    text = [
        f"Each dot compares the {counted} of videos {peers} that are alike in the other choices "
        f"and in age{equal}. Its line is a 95% interval, which is grey if it includes no change. "
        f"Times are in {task.timezone}.",
        f"These are associations, not causes, and they hold only {task.population}. "
        "The SHAP charts also compare one channel with another, so they can point the other way.",
    ]
    panels: list[Any] = []
    headlines = []
    for found in posting_effects(task):
        if found.options.is_empty():
            text.append(f"{found.choice}: too few videos differ in this to compare them.")
            continue
        verdict = _verdict(found, counted)
        if found.choice in (HOUR, WEEKDAY):
            headlines.append(f"{found.choice}: {verdict}")
        caption = verdict[0].upper() + verdict[1:]
        with drawn(panels, found.choice, caption, 0.8 + 0.3 * len(found.options)) as axes:
            _intervals(axes, found)
            axes.set_xlabel(f"change in {counted}, %")
    return Section("When and what to post", text, panels, headlines)


def _verdict(found: Effects, counted: str) -> str:
    if not found.clear:
        return "the differences are no larger than chance would give."
    best = found.options.sort("effect").row(-1, named=True)
    if best["low"] <= 0:
        return "the options differ, but the highest is not clearly above the average."
    return (
        f'the most {counted} go with "{best["option"]}": {_change(best)} against the average, '
        f"over {best['videos']:,} videos."
    )


def _change(option: dict[str, Any]) -> str:
    effect, low, high = (f"{np.expm1(option[name]):+.0%}" for name in ("effect", "low", "high"))
    return f"{effect} ({low} to {high})"


def _intervals(axes: Any, found: Effects) -> None:
    options = found.options.to_dicts()
    for at, option in enumerate(options):
        low, effect, high = 100 * np.expm1([option["low"], option["effect"], option["high"]])
        colour = GREY if low <= 0 <= high else COLOURS[0]
        axes.plot([low, high], [at, at], color=colour)
        axes.plot(effect, at, "o", color=colour)
    axes.axvline(0, color=GREY, linestyle=":")
    axes.set_ylim(len(options) - 0.5, -0.5)
    values = axes.secondary_yaxis("right")
    axes.set_yticks(range(len(options)), found.options["option"], fontsize=9)
    values.set_yticks(range(len(options)), list(map(_change, options)), fontsize=9)
    for side in (axes, values):
        side.tick_params(axis="y", length=0)
        side.spines[["left", "right"]].set_visible(False)
