"""Keras on TensorFlow, imported late and set to repeat its results."""

import os
from functools import cache
from typing import Any


@cache
def libraries() -> tuple[Any, Any]:
    """The modules keras and tensorflow."""
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    import tensorflow

    tensorflow.config.experimental.enable_op_determinism()
    import keras

    return keras, tensorflow
