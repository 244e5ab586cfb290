"""TensorFlow and Keras, imported late and set to repeat their results."""

import os
import sys
from typing import Any
from unittest.mock import patch

from primetime.models.fitting import devices
from primetime.runtime.jobs.process import is_worker


def libraries(small_steps: bool = False) -> tuple[Any, Any]:
    """Import and return the modules keras and tensorflow. A worker's first call sets them up.

    For `small_steps`, threads and oneDNN's compiling of each new shape cost more than they gain.
    """
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    # TensorFlow would otherwise take a GPU's whole memory, and leave none for the other workers.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    sets_up = small_steps and "tensorflow" not in sys.modules and is_worker()
    with patch.dict(os.environ, {"TF_ENABLE_ONEDNN_OPTS": "0"} if sets_up else {}):
        import keras
        import tensorflow
    if sets_up:
        tensorflow.config.threading.set_intra_op_parallelism_threads(1)
        tensorflow.config.threading.set_inter_op_parallelism_threads(1)
    tensorflow.config.experimental.enable_op_determinism()
    devices.require_if_chosen(bool(tensorflow.config.list_physical_devices("GPU")), "TensorFlow")
    return keras, tensorflow


def start_afresh(seed: int) -> None:
    """Reset Keras before building a network, so that earlier networks cannot affect it.

    Keras numbers its layers' names through a process, and TensorFlow orders some sums by name.
    """
    keras, _ = libraries()
    keras.backend.clear_session()
    keras.utils.set_random_seed(seed)
