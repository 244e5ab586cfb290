"""The report's section on when and what to post: each choice's effect, and how sure it is."""

from dataclasses import replace
from typing import Any

import numpy as np

from primetime.competition.videos.target import Target
from primetime.competition.videos.task import VideoTask
from primetime.reports.html.drawing import COLOURS, GREY, drawn, short
from primetime.reports.html.numbers import number
from primetime.reports.html.parts import Section
from primetime.reports.sections.posting_effects import (
    CATEGORY,
    HOUR,
    WEEKDAY,
    Effects,
    posting_effects,
)

_ACROSS, _NAMED = "Category, across channels", 4


def when_and_what(task: VideoTask) -> Section:
    """Return the report's section on the category, the time, the length and the title."""
    target, has_channels = task.target, "channel" in task.has
    peers = "of the same channel" if has_channels else "of all channels"
    equal = " and views" if target.beside_counts else ""
    text = [
        f"Each dot compares the {target.counted} of videos {peers} that are alike in the other "
        f"choices and in age{equal}. Its line is a 95% interval, which is blue if it leaves out "
        "0 and the chart's options differ by more than noise. "
        f"Times are in {task.timezone}.",
        f"These are associations, not causes, and they hold only {task.population}. "
        "The SHAP charts also compare one channel with another, so they can point the other way.",
    ]
    choices = posting_effects(task)
    if has_channels and "category" in task.has:
        # Few channels change their category, so the first comparison alone often cannot tell.
        choices.insert(1, replace(posting_effects(task, within=False)[0], choice=_ACROSS))
    panels: list[Any] = []
    for found in choices:
        if found.options.is_empty():
            text.append(f"{found.choice}: too few videos differ in this to compare them.")
            continue
        height = 0.8 + 0.3 * len(found.options)
        with drawn(panels, found.choice, _verdict(found, target), height) as axes:
            _intervals(axes, found)
            axes.set_xlabel(f"change in {target.counted}, %")
    if lines := advice(choices, target, task.timezone):
        lines[-1] += f" These are associations, {task.population}."
    return Section("When and what to post", text, panels, lines)


def advice(choices: list[Effects], target: Target, timezone: str) -> list[str]:
    """Return the summary's lines: the categories that help, and the choice that matters most."""
    compared = [found for found in choices if not found.options.is_empty()]
    categories = [found for found in compared if found.choice in (CATEGORY, _ACROSS)]
    others = [found for found in compared if found.choice not in (CATEGORY, _ACROSS)]
    lines = [_on_categories(categories, target)] if categories else []
    return [*lines, _on_posting(others, target, timezone)] if others else lines


def _on_categories(comparisons: list[Effects], target: Target) -> str:
    for found in comparisons:
        if helping := found.standing_out(not target.unwanted):
            named = ", ".join(f"{o['option']} ({_percent(o['effect'])})" for o in helping[:_NAMED])
            line = f"Categories that go with {_better(target)} than the average video: {named}."
            if found.choice == _ACROSS:
                line += " That compares different channels, so changing yours may not do the same."
            return line
    return f"No category goes with {_better(target)} than the average, beyond noise."


def _on_posting(choices: list[Effects], target: Target, timezone: str) -> str:
    best = [
        (found.choice, option)
        for found in choices
        for option in found.standing_out(not target.unwanted)[:1]
    ]
    if not best:
        names = ", ".join(found.choice.lower() for found in choices)
        return f"No option goes with {_better(target)} beyond noise, in any of these: {names}."
    (choice, option), *rest = sorted(best, key=lambda pair: -abs(pair[1]["effect"]))
    clock = f" ({timezone})" if choice in (HOUR, WEEKDAY) else ""
    line = (
        f'For {_better(target)}, the {choice.lower()} matters most: choose "{option["option"]}"'
        f"{clock}, which goes with {_change(option)} against the average."
    )
    also = (f'{name.lower()} "{o["option"]}" ({_percent(o["effect"])})' for name, o in rest)
    return f"{line} Also clear: {'; '.join(also)}." if rest else line


def _verdict(found: Effects, target: Target) -> str:
    sentences = [
        f'{verb} "{option["option"]}": {_change(option)} against the average, over '
        f"{option['videos']:,} videos."
        for verb, above in (("Best is", not target.unwanted), ("Worst is", target.unwanted))
        for option in found.standing_out(above)[:1]
    ]
    if found.choice == _ACROSS:
        sentences.append("This also reflects which channels post in each category.")
    if not (found.standing_out(True) or found.standing_out(False)):
        sentences.insert(0, "No option stands out from noise.")
    return " ".join(sentences)


def _better(target: Target) -> str:
    per_view = " for the same views" if target.beside_counts else ""
    return f"{'fewer' if target.unwanted else 'more'} {target.counted}{per_view}"


def _percent(effect: float) -> str:
    return number(np.expm1(effect), "+.0%")


def _change(option: dict[str, Any]) -> str:
    effect, low, high = (_percent(option[name]) for name in ("effect", "low", "high"))
    return f"{effect} ({low} to {high})"


def _intervals(axes: Any, found: Effects) -> None:
    options = found.options.to_dicts()
    if found.choice in (CATEGORY, _ACROSS):
        options.sort(key=lambda option: -option["effect"])
    for at, option in enumerate(options):
        low, effect, high = 100 * np.expm1([option["low"], option["effect"], option["high"]])
        colour = GREY if low <= 0 <= high or not found.clear else COLOURS[0]
        axes.plot([low, high], [at, at], color=colour)
        axes.plot(effect, at, "o", color=colour)
    axes.axvline(0, color=GREY, linestyle=":")
    axes.set_ylim(len(options) - 0.5, -0.5)
    values = axes.secondary_yaxis("right")
    axes.set_yticks(range(len(options)), [short(o["option"]) for o in options])
    values.set_yticks(range(len(options)), list(map(_change, options)))
    for side in (axes, values):
        side.tick_params(axis="y", length=0)
        side.spines[["left", "right"]].set_visible(False)
