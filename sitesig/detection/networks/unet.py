"""The U-Net (Ronneberger et al. 2015), which is also the CycleGAN's generator."""

from collections.abc import Sequence
from typing import Any

from sitesig.models.runtime import import_keras


def unet(images: Any, filters: Sequence[int], *, dropout: float = 0.0, activation: str = "relu") -> Any:
    """Features at the images' own size, through one level for each of `filters`."""
    layers = import_keras().layers

    def block(features: Any, count: int) -> Any:
        options = {"padding": "same", "activation": activation, "kernel_initializer": "he_normal"}
        features = layers.Conv2D(count, 3, **options)(features)
        if dropout:
            features = layers.SpatialDropout2D(dropout)(features)
        return layers.Conv2D(count, 3, **options)(features)

    features, skips = images, []
    for count in filters[:-1]:
        skips.append(block(features, count))
        features = layers.MaxPooling2D(2)(skips[-1])
    features = block(features, filters[-1])
    for count in reversed(filters[:-1]):
        enlarged = layers.Conv2DTranspose(count, 2, strides=2)(features)
        features = block(layers.Concatenate()([enlarged, skips.pop()]), count)
    return features
