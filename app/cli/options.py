"""Arguments and options that several commands share."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from primetime.runtime.errors import PrimetimeError

Folder = Annotated[Path, Argument(metavar="DIR", help="The competition's folder.")]
ModelName = Annotated[
    str | None,
    Argument(
        metavar="MODEL",
        help="xgb, lgbm, baseline or a .py file. On a log also cnn and cnn_lstm, and for slots "
        "logistic, per_slot, decay and last_week; "
        "for videos forest, tree, ridge, lasso, mlp, lstm and text.",
    ),
]
Preset = Annotated[str | None, Option(metavar="article", help="Do as the kind's write-up did.")]
FeatureSets = Annotated[
    str | None,
    Option(
        "--features",
        metavar="A,B",
        help="Feature sets, by name or .py file, in place of the usual ones.",
    ),
]
Add = Annotated[
    list[str] | None,
    Option("--add", metavar="A,B", help="Feature sets to use as well, by name or .py file."),
]
Drop = Annotated[list[str] | None, Option(metavar="A,B", help="Feature sets to leave out.")]
Like = Annotated[str | None, Option(metavar="RUN", help="Start from this run's settings.")]
Debug = Annotated[
    bool, Option("--debug", help="Work in this process, so that breakpoint() works in your code.")
]
SearchSpace = Annotated[
    list[str] | None,
    Option(
        metavar="KEY=RANGE",
        help="Search this in place of the usual space: 3:9, 0.01:10:log, 16:256:16, or choices "
        "such as gbdt/dart. Repeat for more.",
    ),
]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="A model parameter. Repeat for more."),
]
Name = Annotated[str | None, Option(help="The run's name. Without it, the settings decide.")]
Out = Annotated[
    Path | None, Option(metavar="FILE", help="Where to write. Without it, DIR/submission.csv.")
]
RunName = Annotated[
    str | None, Option("--run", metavar="RUN", help="This run, in place of the best.")
]
TableFile = Annotated[Path, Option(metavar="FILE", help="A .csv or .parquet file.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Work on this Dask cluster: tcp://host:8786.")
]


def pairs(texts: Iterable[str] | None, flag: str, example: str) -> dict[str, str]:
    """Parse a flag's KEY=VALUE arguments into a dictionary."""
    found: dict[str, str] = {}
    for text in filter(str.strip, ",".join(texts or ()).split(",")):
        key, equals, value = (part.strip() for part in text.partition("="))
        if not (key and equals and value) or key in found:
            raise PrimetimeError(f'{flag} has "{text}". Expected each name once, as in {example}.')
        found[key] = value
    return found


def joined(texts: Iterable[str] | None) -> str:
    """Return the values of a repeated flag as one list with commas."""
    return ",".join(texts or ())


def space(texts: Iterable[str] | None) -> dict[str, tuple[str, ...] | list[str]]:
    """Parse the arguments of `--space` into a range or a list of choices for each parameter."""
    ranges = pairs(texts, "--space", "max_depth=3:9")
    return {k: tuple(v.split(":")) if ":" in v else v.split("/") for k, v in ranges.items()}


def weights(text: str | None) -> dict[str, float]:
    """Parse the text of `--weights` into a weight for each run."""
    example = "xgb=0.6,cnn=0.4"
    try:
        return {
            run: float(share) for run, share in pairs([text or ""], "--weights", example).items()
        }
    except ValueError:
        raise PrimetimeError(f'--weights is "{text}". Expected numbers, as in {example}.') from None
