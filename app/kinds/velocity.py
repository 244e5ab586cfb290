"""The kind `velocity`: how fast do a chart video's views grow?"""

from typing import TYPE_CHECKING

from primetime.competition.scoring.metrics import RMSE
from primetime.competition.videos.answer import VideoCount
from primetime.competition.videos.collected import COLLECTED
from primetime.competition.videos.target import Target
from primetime.competition.videos.task import VideoTask
from primetime.kinds.video import VideoKind, video_builders
from primetime.kinds.video_models import article_models, default_models
from primetime.models.adjusted import AdjustedMeanByAge
from primetime.models.baseline import MeanByAge

if TYPE_CHECKING:
    from primetime.competition.detection.layouts import Files, Layout


class VelocityTask(VideoTask):
    """The task of predicting a chart video's views at each age."""

    target = Target("views", "views", RMSE, daily=True)


class Velocity(VideoKind):
    """The parts of the kind `velocity`."""

    name = "velocity"
    task_class = VelocityTask
    answer = VideoCount(VelocityTask.target)
    platform = "TRENDING"
    builders = video_builders(age="Age")
    models = default_models(AdjustedMeanByAge, ("age",))
    article_models = article_models(
        MeanByAge, "age", "posting", "top_channels", "category", "tags", "quarter", "text"
    )
    predict_options = (*VideoKind.predict_options, "days")

    def suits(self, roles: set[str]) -> bool:
        return "observed" in roles

    def recognise(self, files: "Files") -> "Layout | None":
        if not files.video_roles and (files.folder / COLLECTED).exists():
            return "collected counts, for their velocity", {"videos": [COLLECTED]}
        return super().recognise(files)
