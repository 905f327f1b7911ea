"""Importing the inference libraries quietly, and asking what the machine can do."""

import logging
import os
import shutil
import sys
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

from sitesig.models.settings import Precision

_DEFAULTS = {
    "TF_CPP_MIN_LOG_LEVEL": "3",
    # Otherwise the first process to ask for the GPU takes its memory from all the others.
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
}
# Without it, two fine-tunes from one seed end with different weights on a GPU.
_REPEATABLE = "--xla_gpu_deterministic_ops=true"


@cache
def import_keras() -> Any:
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)
    flags = os.environ.get("XLA_FLAGS", "").strip()
    # The last flag counts, so the user's own come after. What is not a flag names a file of them.
    if not flags or flags.startswith("--"):
        os.environ["XLA_FLAGS"] = f"{_REPEATABLE} {flags}".strip()
    # TensorFlow writes notices straight to standard error before it reads its log level.
    with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        standard_error = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            import keras
        finally:
            os.dup2(standard_error, 2)
            os.close(standard_error)
    # Its warnings of retracing are for those who write networks.
    logging.getLogger("tensorflow").setLevel(logging.ERROR)
    return keras


def import_openvino() -> Any:
    # OpenVINO reports usage unless this import fails, in which case it uses a stub.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    return openvino


@cache
def has_gpu() -> bool:
    # Asking Keras takes seconds, so only a machine with NVIDIA's driver is asked.
    if not shutil.which("nvidia-smi"):
        return False
    keras = import_keras()
    if keras.backend.backend() == "torch":
        import torch

        return torch.cuda.is_available()
    try:
        return bool(keras.distribution.list_devices("gpu"))
    except RuntimeError:  # JAX's way to say that there is none
        return False


def in_fixed_order() -> AbstractContextManager[Any]:
    """Run a graph's operations one by one. Side by side on a CPU, TensorFlow's rounding can vary."""
    if import_keras().backend.backend() != "tensorflow" or has_gpu():
        return nullcontext()
    import tensorflow as tf

    return tf.experimental.function_executor_type("SINGLE_THREADED_EXECUTOR")


def cpu_precision() -> Precision:
    """The faster of the two on this CPU."""
    capabilities = import_openvino().Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    return "bfloat16" if "BF16" in capabilities else "float32"


def keras_device(precision: Precision) -> str:
    return f"{'gpu' if has_gpu() else 'cpu'} (Keras on {import_keras().backend.backend()}, {precision})"
