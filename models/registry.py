"""Models by name. A preset is another class for the same name."""

from primetime.features.registry import is_article
from primetime.models.base import Model
from primetime.runtime import plugins
from primetime.runtime.errors import PrimetimeError

DEFAULT = "default"
MODELS = {
    "xgb": "primetime.models.xgb:Xgb",
    "lgbm": "primetime.models.lgbm:Lgbm",
    "cnn": "primetime.models.cnn:Cnn",
    "cnn_lstm": "primetime.models.cnn_lstm:CnnLstm",
    "logistic": "primetime.models.logistic:Logistic",
    "per_slot": "primetime.models.per_slot:PerSlot",
    "last_week": "primetime.models.last_week:LastWeek",
    "decay": "primetime.models.decay:Decay",
}
ARTICLE = {
    "xgb": "primetime.models.xgb_article:ArticleXgb",
    "cnn": "primetime.models.network_article:ArticleCnn",
    "cnn_lstm": "primetime.models.network_article:ArticleCnnLstm",
    "per_slot": "primetime.models.per_slot:ArticlePerSlot",
}


def model_class(reference: str, preset: str | None = None) -> type[Model]:
    found: type[Model] = plugins.find(reference, Model, MODELS, "model")
    if is_article(preset):
        if plugins.canonical(reference) not in ARTICLE:
            raise PrimetimeError(
                f"{plugins.short_name(reference)} has no article preset. "
                f"These models do: {', '.join(ARTICLE)}."
            )
        found = plugins.find(reference, Model, ARTICLE, "model")
    return found
