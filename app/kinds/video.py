"""What the kinds of competition about videos share."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import polars as pl

from primetime.competition.scoring.metrics import Array
from primetime.competition.spec import SPEC_FILE
from primetime.competition.videos import inference_data
from primetime.competition.videos.task import VideoTask
from primetime.competition.videos.view import Videos
from primetime.features.engine.registry import builders_in
from primetime.features.videos.glossary import topic
from primetime.kinds.base import Kind, Needs, Request, Step
from primetime.runtime import progress

if TYPE_CHECKING:
    from primetime.checks.base import Check
    from primetime.competition.detection.layouts import Files, Layout
    from primetime.models.training.runs import Run
    from primetime.reports.explain.videos import VideoExplanation
    from primetime.reports.html.parts import Section


def video_builders(**own: str) -> dict[str, str]:
    """Return the builders that serve all videos, with a kind's own after the first."""
    return builders_in(
        "features.videos",
        posting="Posting",
        **own,
        category="top_values:Category",
        language="top_values:Language",
        top_channels="top_values:TopChannels",
        tags="top_values:Tags",
        quarter="channel:Quarter",
        channel="Channel",
        trend="Trend",
        identity="text:Identity",
        text="Text",
        keywords="Keywords",
        sentences="Sentences",
    )


class VideoKind(Kind):
    """The base of the kinds whose data is a table of videos."""

    task_class: ClassVar[type[VideoTask]]
    # The name of the simulator's `Platform` whose files have this kind's columns.
    platform: ClassVar[str]
    built_on_request: ClassVar[tuple[str, ...]] = ("keywords", "sentences")
    plan = (
        Step("lgbm", 6, 0, 1500),
        Step("forest", 6, 0, 2500),
        Step("mlp", 25, 0, 1000),
        Step("xgb", 6, 0, 2000),
        Step("ridge", 4, 0, 600),
    )
    baseline = "baseline"
    quick_model = (
        "lgbm",
        {"fit_rows": 5000, "rounds": 40, "learning_rate": 0.2},
        ("posting", "age", "counts", "channel", "trend"),
    )
    predict_options: ClassVar[tuple[str, ...]] = ("files", "video", "planned")
    simulated = ("video", 100)

    @abstractmethod
    def suits(self, roles: set[str]) -> bool:
        """Tell whether a file whose columns have these roles is most likely for this kind."""

    def recognise(self, files: "Files") -> "Layout | None":
        names = sorted(name for name, roles in files.video_roles.items() if self.suits(roles))
        return (f"videos, for their {self.name}", {"videos": names}) if names else None

    def simulate(self, folder: Path, size: int, layout: str, seed: int) -> None:
        from primetime.competition.simulator import videos

        videos.simulate_videos(folder, getattr(videos, self.platform), size, seed)
        keys = f'kind = "{self.name}"\nvideos = ["{videos.FILE}"]\n'
        (folder / SPEC_FILE).write_text(keys, encoding="utf-8")
        self.load(folder).answers().write_csv(folder / "answers.csv")

    def describe_feature(self, column: str) -> str:
        return topic(column)

    def checks(self, task: VideoTask, feature_sets: Sequence[str]) -> list["Check"]:
        from primetime.checks.videos import check_video_files, check_video_leaks

        return [check_video_files(task), check_video_leaks(task, feature_sets)]

    def run_sections(self, task: VideoTask, run: "Run") -> list["Section"]:
        from primetime.models.training.shap import attribute
        from primetime.reports.sections import posting, videos
        from primetime.reports.sections.video_influences import influences
        from primetime.reports.sections.video_lookup import explained_rows, look_up
        from primetime.runtime.jobs.choice import meanwhile

        sample = explained_rows(task)
        attributed = meanwhile(partial(attribute, task, run, sample, None))
        advice, accuracy = posting.when_and_what(task), videos.accuracy(task, run)
        explained = attributed(), task.history(sample)
        return [advice, look_up(task, run, *explained), influences(task, run, *explained), accuracy]

    def data_sections(self, task: VideoTask) -> list["Section"]:
        from primetime.models.training.finding import all_runs
        from primetime.reports.sections import posting, videos

        # The advice needs no run, but where there is one it leads that run's sections.
        advice = [] if all_runs(task) else [posting.when_and_what(task)]
        return [*advice, videos.catalogue(task)]

    def explain(self, task: VideoTask, run: "Run", which: str) -> "VideoExplanation":
        from primetime.reports.explain.videos import explain_videos, rows_of

        return explain_videos(task, run, rows_of(task, which))

    def write_inference_data(
        self, task: VideoTask, request: Request, needs: Needs, folder: Path
    ) -> pl.Series:
        if request.video:
            listed = inference_data.from_site(task, request.video)
        elif request.files:
            listed = inference_data.from_files(task, request.files)
        else:
            listed = inference_data.from_plan(task, inference_data.Plan(**request.planned))
        wanted = inference_data.write_inference_data(task, listed, request.days, folder)
        progress.say(f"Forecasting {task.target.counted}.")
        return wanted

    def read_inference_data(self, task: VideoTask, folder: Path) -> tuple[Videos, pl.Series]:
        return inference_data.read_inference_data(task, folder)

    def forecasts(
        self, task: VideoTask, run: "Run", data: Videos, ids: pl.Series, values: Array
    ) -> pl.DataFrame:
        from primetime.submissions.forecasts import forecasts

        return forecasts(task, run, data.with_keys(ids), ids, values)
