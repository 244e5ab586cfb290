"""The kind `dislikes`: how many hidden dislikes go with a video's other counts and its texts?"""

from primetime.competition.scoring.metrics import RMSLE
from primetime.competition.videos.answer import VideoCount
from primetime.competition.videos.target import Target
from primetime.competition.videos.task import VideoTask
from primetime.kinds.video import VideoKind, video_builders
from primetime.kinds.video_models import article_models, default_models, with_text_slopes
from primetime.models.adjusted import AdjustedRatio
from primetime.models.baseline import MedianRatio
from primetime.models.lstm import Lstm

_MODELS = default_models(AdjustedRatio, ("counts", "phrases"))
# How many dislikes go with a like or a comment depends on the subject, which the texts tell.
_RECEPTION = ("counts.views", "counts.likes_per_view", "counts.comments_per_view")
_ARTICLE_LSTM = {
    **{"raw": True, "length": 100, "units": 100, "layers": 2, "min_videos": 1},
    **{"epochs": 500, "patience": 20, "batch_size": 25, "learning_rate": 0.001},
}


class DislikesTask(VideoTask):
    """The task of estimating a video's hidden dislikes."""

    target = Target("dislikes", "dislikes", RMSLE, beside_counts=True, unwanted=True)


class Dislikes(VideoKind):
    """The parts of the kind `dislikes`."""

    name = "dislikes"
    task_class = DislikesTask
    answer = VideoCount(DislikesTask.target)
    platform = "DISLIKES"
    builders = video_builders(age="Age", counts="Counts", phrases="text:Phrases")
    models = {
        **{name: with_text_slopes(model, _RECEPTION) for name, model in _MODELS.items()},
        "lstm": Lstm,
    }
    article_models = {
        **article_models(MedianRatio, "counts", "age", "text"),
        "lstm": Lstm.variant(defaults=_ARTICLE_LSTM),
    }

    def suits(self, roles: set[str]) -> bool:
        return "dislikes" in roles and "observed" not in roles
