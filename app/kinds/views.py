"""The kind `views`: how many plays will a video settle at? It is asked before it is posted."""

from primetime.competition.scoring.metrics import MSE
from primetime.competition.videos.answer import VideoCount
from primetime.competition.videos.target import Target
from primetime.competition.videos.task import VideoTask
from primetime.kinds.video import VideoKind, video_builders
from primetime.kinds.video_models import article_models, default_models
from primetime.models.adjusted import AdjustedChannelMean
from primetime.models.baseline import ChannelMean


class ViewsTask(VideoTask):
    """The task of predicting a video's final plays before it is posted."""

    target = Target("views", "plays", MSE, settled=True)


class Views(VideoKind):
    """The parts of the kind `views`."""

    name = "views"
    task_class = ViewsTask
    answer = VideoCount(ViewsTask.target)
    platform = "BILIBILI"
    builders = video_builders()
    built_on_request = ("sentences",)
    slow_builders = ("keywords",)
    models = default_models(AdjustedChannelMean)
    # The Bilibili write-up tried its keywords, found no gain, and went on without them.
    article_models = article_models(ChannelMean, "posting", "quarter", "category", "tags")

    def suits(self, roles: set[str]) -> bool:
        return bool(roles) and not roles & {"observed", "dislikes"}
