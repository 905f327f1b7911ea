"""The generator and the discriminator. Both take images scaled from -1 to 1.

Neither has a normalisation layer. One would make a window's colours depend on what else it holds, and would
hide from the discriminator the overall colour that is to be matched.
"""

from typing import Any

import numpy as np

from sitesig.detection.networks.unet import unet
from sitesig.detection.settings import CycleGanSettings
from sitesig.models.runtime import import_keras

# Keeps a direction in which the colours hardly vary from being stretched.
_NOISE_VARIANCE = 1e-3
_DETAIL_GAIN = 8


def build_generator(settings: CycleGanSettings, colours: np.ndarray) -> Any:
    """A U-Net that gives what to add to the image. It starts as `colours`, from `matching_colours`."""
    keras = import_keras()
    images = keras.Input((None, None, 3))
    filters = [settings.filters << level for level in range(settings.halvings + 1)]
    # With the image itself in view, a plain change of colour or sharpness needs only the last layer.
    seen = _with_detail(images)
    features = keras.layers.Concatenate()([seen, unet(seen, filters, activation="leaky_relu")])
    last = keras.layers.Conv2D(3, 1)
    change, kernel = last(features), np.zeros((1, 1, features.shape[-1], 3))
    kernel[0, 0, :3] = colours[:3] - np.eye(3)
    last.set_weights([kernel, colours[3]])
    return keras.Model(images, change)


def _with_detail(images: Any) -> Any:
    """The colours, and their fine detail amplified, without which sharpness would be learnt last."""
    layers = import_keras().layers
    detail = layers.Subtract()([images, layers.AveragePooling2D(3, strides=1, padding="same")(images)])
    return layers.Concatenate()([images, layers.Rescaling(_DETAIL_GAIN)(detail)])


def matching_colours(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The least affine change (4, 3) that gives pixels (N, 3) the target's mean and covariance."""

    def power(matrix: np.ndarray, exponent: float) -> np.ndarray:
        values, vectors = np.linalg.eigh(matrix)
        return vectors * values**exponent @ vectors.T

    own, wanted = (np.cov(pixels.T) + _NOISE_VARIANCE * np.eye(3) for pixels in (source, target))
    root, inverse_root = power(own, 0.5), power(own, -0.5)
    linear = inverse_root @ power(root @ wanted @ root, 0.5) @ inverse_root
    return np.vstack([linear, target.mean(axis=0) - source.mean(axis=0) @ linear])


def build_discriminator(settings: CycleGanSettings) -> Any:
    """A PatchGAN: one verdict for each neighbourhood, which with four halvings is 70 pixels wide."""
    keras = import_keras()
    images = keras.Input((None, None, 3))
    features = _with_detail(images)
    for level in range(settings.halvings):
        features = keras.layers.Conv2D(
            settings.discriminator_filters << level,
            4,
            strides=1 if level >= 3 else 2,
            padding="same",
            activation="leaky_relu",
            kernel_initializer="he_normal",
        )(features)
    return keras.Model(images, keras.layers.Conv2D(1, 4, padding="same")(features))


def for_tiles(generator: Any) -> Any:
    """From uint8 tiles to what must be added to them, in grey levels."""
    keras = import_keras()
    tiles = keras.Input((None, None, 3), dtype="uint8", name="tiles")
    change = generator(keras.layers.Rescaling(1 / 127.5, -1)(tiles))
    return keras.Model(tiles, keras.layers.Rescaling(127.5)(change), name="cyclegan")
