"""How the models are set up for videos: by default, and as the write-ups had them."""

from typing import Any

from primetime.models.base import Model, Space
from primetime.models.forest import Forest, Tree
from primetime.models.lgbm import Lgbm
from primetime.models.linear import Lasso, Ridge
from primetime.models.mlp import Mlp
from primetime.models.xgb import Xgb

SETS = (
    *("posting", "age", "counts", "category", "language", "tags"),
    *("quarter", "channel", "trend", "identity", "text", "phrases"),
)
# With `direct`, a model learns the label as it is, as the write-ups do.
_SHARED = {"direct": False, "half_life": 0.5, "text_alpha": 4.0}
_TEXT_SPACE = {"text_alpha": (0.5, 50.0, "log")}
# The rounds are fixed, so that the latest rows are learned from too.
_TREES = {
    **{"rounds": 600, "learning_rate": 0.02, "leaves": 20, "min_leaf": 20},
    **{"subsample": 0.8, "colsample": 0.3, "l2": 10.0, "max_bin": 128},
}
_TREE_SPACE: Space = {
    "learning_rate": (0.005, 0.3, "log"),
    "leaves": (4, 128, "log"),
    "min_leaf": (1, 200, "log"),
    "colsample": (0.1, 1.0),
    "half_life": (0.0, 2.0),
    **_TEXT_SPACE,
}
_XGB_TREES = {**_TREES, "leaves": 32, "min_leaf": 10, "subsample": 0.7, "l2": 20.0}
# Where the write-ups state no settings, these are the libraries' defaults.
_PLAIN_TREES = {"subsample": 1.0, "colsample": 1.0}
_ARTICLE: dict[str, dict[str, Any]] = {
    "lgbm": {**_PLAIN_TREES, "rounds": 30, "learning_rate": 0.1, "leaves": 31, "l2": 0.0},
    "xgb": {
        **_PLAIN_TREES,
        "rounds": 100,
        "learning_rate": 0.3,
        "leaves": 64,
        "min_leaf": 1,
        "l2": 1.0,
    },
    "forest": {"trees": 100, "min_leaf": 1, "colsample": 1.0, "extra": False},
    "tree": {"max_depth": 10, "min_leaf": 1},
    "ridge": {"alpha": 1.0},
    "lasso": {},
    "mlp": {"batch_size": 32, "learning_rate": 0.001, "l2": 0.0, "dropout": 0.0, "anneal": False},
}


def _for_videos(model: type[Model], defaults: Any = None, space: Any = None) -> type[Model]:
    defaults = {**_SHARED, **(defaults or model.defaults)}
    space = space or model.space
    return model.variant(features=SETS, defaults=defaults, space=space, rows_in_time_order=True)


MODELS = {
    "lgbm": _for_videos(Lgbm, {**_TREES, "bagging_freq": 1}, _TREE_SPACE),
    "xgb": _for_videos(Xgb, _XGB_TREES, _TREE_SPACE),
    "forest": _for_videos(Forest),
    "tree": _for_videos(Tree),
    "ridge": _for_videos(Ridge, space={**Ridge.space, **_TEXT_SPACE}),
    "lasso": _for_videos(Lasso, space={**Lasso.space, **_TEXT_SPACE}),
    "mlp": _for_videos(Mlp),
}


def default_models(
    baseline: type[Model], beside_text: tuple[str, ...] = ()
) -> dict[str, type[Model]]:
    """Return a kind's models. `text` has the texts, and the sets that its label needs."""
    text = MODELS["ridge"].variant(features=(*beside_text, "text"))
    return {**MODELS, "text": text, "baseline": baseline}


def with_text_slopes(model: type[Model], columns: tuple[str, ...]) -> type[Model]:
    """Return the model with text effects that vary with these features, if it reads texts."""
    if "text_alpha" not in model.defaults:
        return model
    defaults = {**model.defaults, "text_slopes": 0.4}
    space = {**model.space, "text_slopes": (0.0, 1.0)}
    return model.variant(slope_columns=columns, defaults=defaults, space=space)


def article_models(baseline: type[Model], *features: str) -> dict[str, type[Model]]:
    """Return the models with the write-ups' settings, on the features of one write-up."""
    plain = {"direct": True, "half_life": 0.0}
    changed = {
        name: MODELS[name].variant(
            features=features, defaults={**MODELS[name].defaults, **plain, **own}
        )
        for name, own in _ARTICLE.items()
    }
    return {**changed, "baseline": baseline}
