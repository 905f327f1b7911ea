"""Importing the inference libraries quietly, and asking what the machine can do."""

import os
import shutil
import sys
from functools import cache
from typing import Any

from sitesig.models.settings import Precision


@cache
def import_keras() -> Any:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # TensorFlow writes notices straight to standard error before it reads that setting.
    with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        standard_error = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            import keras
        finally:
            os.dup2(standard_error, 2)
            os.close(standard_error)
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


def cpu_precision() -> Precision:
    """The faster of the two on this CPU."""
    capabilities = import_openvino().Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    return "bfloat16" if "BF16" in capabilities else "float32"


def keras_device(precision: Precision) -> str:
    return f"{'gpu' if has_gpu() else 'cpu'} (Keras on {import_keras().backend.backend()}, {precision})"
