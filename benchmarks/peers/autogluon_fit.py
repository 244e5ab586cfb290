"""Fit AutoGluon's default preset on one table and predict another.

Runs in AutoGluon's own environment: autogluon_fit.py TRAIN TEST OUT SECONDS
"""

import sys
import tempfile

import pandas as pd
from autogluon.tabular import TabularPredictor


def main(train_file: str, test_file: str, out: str, seconds: str) -> None:
    train, test = pd.read_parquet(train_file), pd.read_parquet(test_file)
    with tempfile.TemporaryDirectory() as scratch:
        predictor = TabularPredictor("label", eval_metric="roc_auc", path=scratch, verbosity=0)
        predictor.fit(train.drop(columns="user_id"), time_limit=int(seconds))
        chance = predictor.predict_proba(test.drop(columns="user_id"))[1]
        print("fitted:", ", ".join(predictor.model_names()))
    test[["user_id", "slot"]].assign(prediction=chance).to_parquet(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
