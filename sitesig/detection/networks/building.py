"""A network by its name."""

from pathlib import Path
from typing import Any

from sitesig.detection.networks.densenet import densenet_fcn
from sitesig.detection.networks.efficientnet import efficientnet_b0
from sitesig.detection.networks.unet import unet
from sitesig.detection.settings import Architecture
from sitesig.models.runtime import import_keras
from sitesig.models.sources import SCALINGS

HEAD = "logits"
_FEWEST_FILTERS = 2


def build_network(
    name: str, classes: int, architecture: Architecture, *, seed: int, weights: Path | None = None
) -> Any:
    """The U-Net answers for each pixel, DenseNet for each 2 × 2, and EfficientNet for the whole patch."""
    keras = import_keras()
    layers, width, dropout = keras.layers, architecture.width, architecture.dropout
    keras.utils.set_random_seed(seed)  # every initialiser and dropout layer draws its own seed from this
    patches = keras.Input((None, None, 3), dtype="uint8", name="patches")
    images = SCALINGS["imagenet"].layer()(patches)
    if name == "unet":
        first = max(round(64 * width), _FEWEST_FILTERS)
        features = unet(
            images, [first << level for level in range(architecture.levels)], dropout=0.25 * dropout
        )
    elif name == "densenet_fcn":
        halved, growth = layers.AveragePooling2D(2)(images), max(round(16 * width), _FEWEST_FILTERS)
        features = densenet_fcn(halved, blocks=architecture.levels, growth=growth, dropout=0.2 * dropout)
    else:
        features = layers.Dropout(0.2 * dropout)(efficientnet_b0(images, width=width, weights=weights))
    # A random head would send noise through pretrained layers.
    head = layers.Conv2D(classes, 1, kernel_initializer="zeros" if weights else "glorot_uniform", name=HEAD)
    return keras.Model(patches, head(features), name=name)
