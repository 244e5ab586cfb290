"""Estimate non-organic views."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from primetime.api.folders import Location, as_path, as_paths, init
from primetime.audit.article import audit_article
from primetime.audit.fitted import audit_fitted
from primetime.audit.reference import Reference
from primetime.audit.result import Audit
from primetime.audit.snapshots import Snapshots, read_snapshots
from primetime.competition.spec import SPEC_FILE, VideoColumns, VideoSpec, read_keys, read_spec
from primetime.competition.videos.collected import COLLECTED
from primetime.competition.videos.task import video_files
from primetime.features.engine.registry import is_article
from primetime.runtime import progress
from primetime.runtime.errors import PrimetimeError, disk_faults, unknown
from primetime.submissions.destination import check_suffix, output_file
from primetime.submissions.tables import SUFFIXES, write_table

# The readers advise keys of competition.toml, which an audit has as flags.
_AS_FLAGS = {
    rf'in {SPEC_FILE}, under \[columns\]: (\w+) = "..."': r"with --columns \1=NAME",
    f"Set day_first = true or false in {SPEC_FILE}": "Add --day-first or --month-first",
    f'set bad_rows = "drop" in {SPEC_FILE}': "add --drop-bad-rows",
    rf"et header = \[.*\] in {SPEC_FILE}": "et --header NAME,...",
    rf'et (encoding|time_format|duration_unit) = (".*?") in {SPEC_FILE}': r"et --\1 \2",
    f"separator = (.*?), in {SPEC_FILE}": r"--separator \1",
    f"header in {SPEC_FILE}": "--header",
    r"(?:--|(fits ))time_format": r"\1--time-format",
    "--duration_unit": "--duration-unit",
}


def audit(
    files: Location | Sequence[Location],
    *,
    out: Location | None = None,
    preset: str | None = None,
    refit: bool = False,
    reference: Location | None = None,
    save_reference: Location | None = None,
    daily: Location | None = None,
    weekly: Location | None = None,
    report: Location | None = None,
    columns: Mapping[str, str] | None = None,
    day_first: bool | None = None,
    drop_bad_rows: bool = False,
    encoding: str | None = None,
    separator: str | None = None,
    header: Sequence[str] | None = None,
    time_format: str | None = None,
    time_is: str | None = None,
    duration_unit: str | None = None,
) -> Audit:
    """Estimate how many of each video's views were not organic. See docs/audit.md.

    Parameters
    ----------
    files : str, path or list of them
        Files of snapshots, which are videos' counts on several days, or a competition's folder.
    out : str or path, optional
        A .csv or .parquet file for the table of videos. The HTML report is written beside it.
    preset : str, optional
        "article" follows the published write-up instead of Primetime's defaults.
    refit : bool, default False
        With the preset "article", fit the write-up's curves to these snapshots.
    reference : str or path, optional
        A .json file of saved organic curves, or other snapshots to fit them to. By default they are
        fitted to `files`.
    save_reference : str or path, optional
        A .json file to save the fitted curves to.
    daily, weekly : str or path, optional
        Files for the estimates by day, and by chart week.
    report : str or path, optional
        Another place for the HTML report.
    columns : dict of str to str, optional
        The names of columns that are not recognised, by role, such as {"views": "plays"}.
    day_first : bool, optional
        Whether 01/02/2024 is the first of February, where the dates do not show it.
    drop_bad_rows : bool, default False
        Whether to leave out rows that cannot be read, instead of stopping.
    encoding, separator, time_format, time_is, duration_unit : str, optional
        The keys of competition.toml that say how to read a file. See docs/data.md.
    header : list of str, optional
        The columns' names, for files without them.

    Returns
    -------
    Audit
        The estimates, by video, by day and by week.

    Examples
    --------
    >>> from primetime import api
    >>> folder = api.simulate("charts", users=300, kind="velocity")
    >>> "non_organic" in api.audit(folder).videos.columns
    True
    """
    given = as_paths(files)
    keys = {
        "columns": columns or None,
        "day_first": day_first,
        "encoding": encoding,
        "separator": separator,
        "header": header or None,
        "time_format": time_format,
        "time_is": time_is,
        "duration_unit": duration_unit,
        "bad_rows": "drop" if drop_bad_rows else None,
    }
    keys = {key: value for key, value in keys.items() if value is not None}
    paths, spec = _inputs(given, keys)
    article = is_article(preset)
    if (reference or save_reference) if article else refit:
        raise PrimetimeError(
            "--refit is for --preset article, and references are for the default method."
        )
    page = as_path(report) if report else as_path(out).with_suffix(".html") if out else None
    outputs = [
        (out, SUFFIXES),
        (daily, SUFFIXES),
        (weekly, SUFFIXES),
        (page, (".html", ".htm")),
        (save_reference, (".json",)),
    ]
    _check_outputs(
        [(as_path(p), ends) for p, ends in outputs if p],
        [*paths, *[as_path(r) for r in [reference] if r]],
    )
    if page and not report:
        from primetime.reports.html.document import check_replaceable

        check_replaceable(page, "--report")

    with disk_faults():
        snapshots = _read(paths, spec)
        if article:
            found = audit_article(snapshots, refit)
        else:
            if reference and as_path(reference).suffix.lower() == ".json":
                curves = Reference.load(as_path(reference))
            else:
                others = _read(*_inputs([as_path(reference)], keys)) if reference else snapshots
                curves = Reference.fit(others)
            if save_reference:
                with output_file(as_path(save_reference)) as draft:
                    curves.save(draft)
            found = audit_fitted(snapshots, curves)
        for note in found.notes:
            progress.say(note)
        if out:
            write_table(found.videos, as_path(out), "video_id")
        for path, table in ((daily, found.by_day), (weekly, found.by_week)):
            if path:
                write_table(table(), as_path(path), "video_id")
        if page:
            from primetime.reports.audit import audit_report
            from primetime.reports.html.document import write_page

            write_page(audit_report(given[0].resolve().name, found), page)
            progress.say(f"The report is {page}.")
    return found


def _inputs(given: list[Path], keys: Mapping[str, Any]) -> tuple[list[Path], VideoSpec]:
    for role in keys.get("columns", {}).keys() - VideoColumns.model_fields.keys():
        raise unknown("column", role, ("id", "published", "observed", "views", "likes", "title"))
    if not given:
        raise PrimetimeError("Name at least one file of snapshots.")
    try:
        spec = VideoSpec.model_validate(keys)
    except ValidationError as error:
        problem = error.errors()[0]
        flag, cause = str(problem["loc"][0]).replace("_", "-"), problem["msg"]
        raise PrimetimeError(
            f'--{flag} is "{problem["input"]}". {cause.removeprefix("Value error, ")}.'
        ) from None
    if len(given) > 1 or not given[0].is_dir():
        return given, spec
    if not (given[0] / SPEC_FILE).exists():
        init(given[0])
    if not (read_keys(given[0]).get("videos") or (given[0] / COLLECTED).exists()):
        raise PrimetimeError(f"{given[0]} holds no {COLLECTED}, and names no videos. Name a file.")
    own = read_spec(given[0], VideoSpec).model_copy(
        update={key: getattr(spec, key) for key in keys}
    )
    return video_files(given[0], own, "views"), own


def _read(paths: list[Path], spec: VideoSpec) -> Snapshots:
    try:
        return read_snapshots(paths, spec)
    except PrimetimeError as error:
        message = str(error)
        for advice, flag in _AS_FLAGS.items():
            message = re.sub(advice, flag, message)
        raise PrimetimeError(message) from None


def _check_outputs(outputs: list[tuple[Path, Sequence[str]]], inputs: list[Path]) -> None:
    taken = {path.resolve() for path in inputs}
    for path, suffixes in outputs:
        check_suffix(path, suffixes)
        if path.resolve() in taken:
            raise PrimetimeError(f"{path} is an input, or another output. Choose another name.")
        taken.add(path.resolve())
