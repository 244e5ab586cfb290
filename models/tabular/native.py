"""The parameters of XGBoost and LightGBM under the libraries' own names.

They are listed here so that a misspelling is caught without importing either library. Each entry
is a parameter's name, followed by its other names. Where Primetime has a parameter with the same
meaning, that name comes first.
"""

from collections.abc import Mapping
from typing import Any


def _by_any_name(*entries: str) -> dict[str, str]:
    return {name: entry.split()[0] for entry in entries for name in entry.split()}


XGBOOST = _by_any_name(
    "rounds n_estimators num_boost_round num_round",
    "patience early_stopping_rounds",
    "learning_rate eta",
    "colsample colsample_bytree",
    "l2 lambda reg_lambda",
    "alpha reg_alpha",
    "gamma min_split_loss",
    "nthread n_jobs",
    *("max_depth", "min_child_weight", "subsample", "max_bin", "max_leaves", "max_delta_step"),
    *("colsample_bylevel", "colsample_bynode", "grow_policy", "sampling_method", "tree_method"),
    *("scale_pos_weight", "num_parallel_tree", "monotone_constraints", "interaction_constraints"),
    *("booster", "sample_type", "normalize_type", "rate_drop", "one_drop", "skip_drop"),
    *("max_cached_hist_node", "verbosity"),
)

LIGHTGBM = _by_any_name(
    "rounds num_iterations num_iteration n_estimators num_boost_round num_round num_rounds nrounds"
    " num_tree num_trees n_iter max_iter",
    "patience early_stopping_round early_stopping_rounds early_stopping n_iter_no_change",
    "learning_rate eta shrinkage_rate",
    "subsample bagging_fraction bagging sub_row",
    "colsample feature_fraction colsample_bytree sub_feature",
    "l2 lambda_l2 lambda reg_lambda l2_regularization",
    "min_child_weight min_sum_hessian_in_leaf min_sum_hessian_per_leaf min_sum_hessian min_hessian",
    "num_leaves num_leaf max_leaves max_leaf max_leaf_nodes",
    "min_data_in_leaf min_data_per_leaf min_data min_child_samples min_samples_leaf",
    "lambda_l1 reg_alpha l1_regularization",
    "min_gain_to_split min_split_gain",
    "bagging_freq subsample_freq",
    "pos_bagging_fraction pos_bagging pos_sub_row pos_subsample",
    "neg_bagging_fraction neg_bagging neg_sub_row neg_subsample",
    "feature_fraction_bynode colsample_bynode sub_feature_bynode",
    "boosting boosting_type boost",
    "max_bin max_bins",
    "extra_trees extra_tree",
    "max_delta_step max_tree_output max_leaf_output",
    "drop_rate rate_drop",
    "linear_tree linear_trees",
    "is_unbalance unbalance unbalanced_sets",
    "monotone_constraints monotone_constraint monotonic_cst mc",
    "monotone_constraints_method monotone_constraining_method mc_method",
    "monotone_penalty monotone_splits_penalty ms_penalty mc_penalty",
    "feature_contri feature_contrib feature_penalty fc fp",
    "bin_construct_sample_cnt subsample_for_bin",
    "enable_bundle is_enable_bundle bundle",
    "num_threads num_thread nthread nthreads n_jobs",
    "verbosity verbose",
    *("max_depth", "path_smooth", "data_sample_strategy", "top_rate", "other_rate", "max_drop"),
    *("skip_drop", "uniform_drop", "xgboost_dart_mode", "linear_lambda", "scale_pos_weight"),
    *("min_data_in_bin", "max_bin_by_feature", "use_missing", "zero_as_missing"),
    *("feature_pre_filter", "interaction_constraints", "cegb_tradeoff", "cegb_penalty_split"),
    *("cegb_penalty_feature_lazy", "cegb_penalty_feature_coupled", "use_quantized_grad"),
    *("num_grad_quant_bins", "quant_train_renew_leaf", "stochastic_rounding"),
    *("cat_l2", "cat_smooth", "max_cat_threshold", "max_cat_to_onehot", "min_data_per_group"),
)

# The values that work. Our models add up trees on binned rows, each correcting those before it.
XGBOOST_CHOICES = {
    "booster": ("gbtree", "dart"),
    "tree_method": ("hist", "auto"),
    "grow_policy": ("depthwise", "lossguide"),
    "sampling_method": ("uniform", "gradient_based"),
    "sample_type": ("uniform", "weighted"),
    "normalize_type": ("tree", "forest"),
}
LIGHTGBM_CHOICES = {
    "boosting": ("gbdt", "gbrt", "dart", "goss"),
    "data_sample_strategy": ("bagging", "goss"),
    "monotone_constraints_method": ("basic", "intermediate", "advanced"),
}

# The lists with a value for each column, and what the columns past a short list get.
BY_COLUMN = {
    **{"monotone_constraints": 0, "feature_contri": 1, "max_bin_by_feature": 63},
    **{"cegb_penalty_feature_lazy": 0, "cegb_penalty_feature_coupled": 0},
}

# The libraries' parameters that the competition decides, and what to do in their place.
DECIDED = {
    **dict.fromkeys(
        ("objective", "metric", "eval_metric", "base_score", "num_class"),
        "It follows from the competition's metric.",
    ),
    **dict.fromkeys(
        ("seed", "random_state", "random_seed"),
        "Set seed in competition.toml, or average several with --seeds.",
    ),
    **dict.fromkeys(("device", "device_type"), "Set device in competition.toml."),
}


def uses_goss(params: Mapping[str, Any]) -> bool:
    """Return whether LightGBM draws rows by their gradients, which takes the place of bagging."""
    return "goss" in (params.get("boosting"), params.get("data_sample_strategy"))
