"""A run's settings in words, for people to read and to compare."""

from collections.abc import Mapping
from typing import Any

from primetime.runtime.user_code import plugins


def settings_of(settings: Mapping[str, Any], details: Mapping[str, Any]) -> dict[str, str]:
    """Return what was chosen for a run, from its stored record. Defaults are left out."""
    if recipe := details.get("recipe"):
        ideas = dict(details.get("ideas", {}))
        chosen = {
            "model": ideas.pop(recipe["model"], None) or plugins.short_name(recipe["model"]),
            "preset": recipe["preset"] != "default" and recipe["preset"],
            "features": ", ".join(map(plugins.short_name, recipe["features"])),
            **{f"idea {plugins.short_name(file)}": text for file, text in ideas.items()},
            **{name: shown(value) for name, value in recipe["changes"].items()},
            "seeds": recipe["seeds"] > 1 and recipe["seeds"],
            "refit": recipe.get("refit") and "yes",
            "started from": details.get("started_from"),
            "study": details.get("study"),
        }
    elif weights := details.get("weights"):
        ranked = sorted(weights.items(), key=lambda pair: -pair[1])
        chosen = {
            "method": settings["method"],
            "weights": ", ".join(f"{name} {weight:.2f}" for name, weight in ranked if weight),
            "features": ", ".join(map(plugins.short_name, details["features"])),
        }
    else:
        chosen = {"added from": ", ".join(details.get("files", ()))}
    return {name: str(value) for name, value in chosen.items() if value}


def shown(value: Any) -> str:
    """Format a parameter's value."""
    return f"{value:.4g}" if isinstance(value, float) else str(value)
