"""TensorFlow and Keras, imported late and set to repeat their results."""

import os
import sys
from typing import Any
from unittest.mock import patch

from primetime.models.parts import devices

# For small steps, threads and oneDNN's compiling of each new shape cost more than they gain.
_FOR_SMALL_STEPS = {
    "TF_NUM_INTRAOP_THREADS": "1",
    "TF_NUM_INTEROP_THREADS": "1",
    "TF_ENABLE_ONEDNN_OPTS": "0",
}


def tensorflow(small_steps: bool = False) -> Any:
    """Import and return the module tensorflow. The first call in a process sets it up."""
    if "tensorflow" not in sys.modules and small_steps:
        os.environ.update(_FOR_SMALL_STEPS)
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    # Otherwise it imports Keras 3 at once, which takes two seconds more.
    with patch.dict(os.environ, TF_USE_LEGACY_KERAS="1"):
        import tensorflow

    tensorflow.config.experimental.enable_op_determinism()
    devices.require_if_chosen(bool(tensorflow.config.list_physical_devices("GPU")), "TensorFlow")
    return tensorflow


def libraries() -> tuple[Any, Any]:
    """Import and return the modules keras and tensorflow."""
    backend = tensorflow()
    import keras

    return keras, backend


def start_afresh(seed: int) -> None:
    """Reset Keras before building a network, so that earlier networks cannot affect it.

    Keras numbers its layers' names through a process, and TensorFlow orders some sums by name.
    """
    keras, _ = libraries()
    keras.backend.clear_session()
    keras.utils.set_random_seed(seed)
