"""EfficientNetB0 (Tan and Le 2019) at any width. keras-hub cannot read its noisy-student weights."""

from pathlib import Path
from typing import Any

from sitesig.atomic import read_json
from sitesig.detection.networks.densenet import NORM_MOMENTUM
from sitesig.errors import InputError
from sitesig.models.runtime import import_keras

# Each stage's blocks, kernel size, stride, filters and expansion.
_STAGES = (
    (1, 3, 1, 16, 1),
    (2, 3, 2, 24, 6),
    (2, 5, 2, 40, 6),
    (3, 3, 2, 80, 6),
    (3, 5, 1, 112, 6),
    (4, 5, 2, 192, 6),
    (1, 3, 1, 320, 6),
)
_TENSORS = "model.safetensors"
_DOT = "__"  # layers are named as timm's tensors, but PyTorch allows no dot in a name


def efficientnet_b0(images: Any, *, width: float, weights: Path | None) -> Any:
    """Pooled features (N, 1, 1, D). `weights` is the folder of a timm model, which fixes the width."""
    keras = import_keras()
    layers, width = keras.layers, 1.0 if weights else width
    as_in_tensorflow = weights is None or _architecture(weights).startswith("tf_")

    def scaled(filters: int) -> int:
        return max(round(filters * width), 4)

    def convolve(x: Any, name: str, norm: str, filters: int | None, size: int = 1, stride: int = 1) -> Any:
        """A depthwise convolution if there are no `filters`."""
        padded = stride > 1 and not as_in_tensorflow
        x = layers.ZeroPadding2D(size // 2)(x) if padded else x
        options = {
            "strides": stride,
            "padding": "valid" if padded else "same",
            "use_bias": False,
            "name": name,
        }
        x = (layers.Conv2D(filters, size, **options) if filters else layers.DepthwiseConv2D(size, **options))(
            x
        )
        # The statistics of a small batch would undo pretrained ones.
        return layers.BatchNormalization(
            momentum=NORM_MOMENTUM,
            epsilon=1e-3 if as_in_tensorflow else 1e-5,
            trainable=not weights,
            name=norm,
        )(x)

    def silu(x: Any) -> Any:
        return layers.Activation("silu")(x)

    def block(x: Any, prefix: str, size: int, stride: int, filters: int, expansion: int) -> Any:
        start, channels = x, x.shape[-1]
        norms = (f"{prefix}bn{number}" for number in (1, 2, 3))
        if expansion > 1:
            x = silu(convolve(x, f"{prefix}conv_pw", next(norms), channels * expansion))
        x = silu(convolve(x, f"{prefix}conv_dw", next(norms), None, size, stride))
        gate = layers.GlobalAveragePooling2D(keepdims=True)(x)
        gate = layers.Conv2D(channels // 4, 1, activation="silu", name=f"{prefix}se{_DOT}conv_reduce")(gate)
        gate = layers.Conv2D(x.shape[-1], 1, activation="sigmoid", name=f"{prefix}se{_DOT}conv_expand")(gate)
        projection = f"{prefix}conv_pw{'l' if expansion > 1 else ''}"
        x = convolve(layers.Multiply()([x, gate]), projection, next(norms), filters)
        return layers.Add()([x, start]) if stride == 1 and filters == channels else x

    x = silu(convolve(images, "conv_stem", "bn1", scaled(32), 3, 2))
    for stage, (blocks, size, stride, filters, expansion) in enumerate(_STAGES):
        for index in range(blocks):
            prefix = _DOT.join(["blocks", str(stage), str(index), ""])
            x = block(x, prefix, size, 1 if index else stride, scaled(filters), expansion)
    pooled = layers.GlobalAveragePooling2D(keepdims=True)(silu(convolve(x, "conv_head", "bn2", scaled(1280))))
    if weights:
        _load(keras.Model(images, pooled), weights)
    return pooled


def _architecture(folder: Path) -> str:
    config = read_json(folder / "config.json") if (folder / _TENSORS).is_file() else None
    name = config.get("architecture") if isinstance(config, dict) else None
    if name not in ("efficientnet_b0", "tf_efficientnet_b0"):
        raise InputError(
            f"{folder} is not timm's efficientnet_b0 or tf_efficientnet_b0. Set `classifier_weights` to one "
            "of those, or to null to start from random weights."
        )
    return name


def _load(backbone: Any, folder: Path) -> None:
    from safetensors.numpy import load_file

    layers, tensors = import_keras().layers, load_file(folder / _TENSORS)
    for layer in (layer for layer in backbone.layers if layer.weights):
        name = layer.name.replace(_DOT, ".")
        parts = ("weight", "bias", "running_mean", "running_var")[: len(layer.weights)]
        values = [tensors[f"{name}.{part}"] for part in parts]
        if values[0].ndim == 4:
            depthwise = isinstance(layer, layers.DepthwiseConv2D)
            values[0] = values[0].transpose((2, 3, 0, 1) if depthwise else (2, 3, 1, 0))
        layer.set_weights(values)
