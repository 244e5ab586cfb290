"""Keras on TensorFlow, imported late and set to repeat its results."""

import os
from functools import cache
from typing import Any

from primetime.models.parts import devices


@cache
def libraries() -> tuple[Any, Any]:
    """Import and return the modules keras and tensorflow."""
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    import tensorflow

    tensorflow.config.experimental.enable_op_determinism()
    devices.require_if_chosen(bool(tensorflow.config.list_physical_devices("GPU")), "TensorFlow")
    import keras

    return keras, tensorflow


def start_afresh(seed: int) -> None:
    """Reset Keras before building a network, so that earlier networks cannot affect it.

    Keras numbers its layers' names through a process, and TensorFlow orders some sums by name.
    """
    keras, _ = libraries()
    keras.backend.clear_session()
    keras.utils.set_random_seed(seed)
