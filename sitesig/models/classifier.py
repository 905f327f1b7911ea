"""The network of Howard et al. 2021: standardised tiles, an encoder, one hidden layer and a softmax."""

from pathlib import Path
from typing import Any

import numpy as np

from sitesig.models.encoders import Encoder, KerasEncoder
from sitesig.models.networks import EXACT, PIXEL_LAYER, set_precision
from sitesig.models.runtime import import_keras
from sitesig.models.settings import Precision

_HIDDEN = "hidden"
# Of photographs, on a scale of 0 to 255.
_USUAL_MEAN, _USUAL_SPREAD = 115.0, 58.0


def build_classifier(encoder: Any, px: int, classes: int, hidden: int, precision: Precision) -> Any:
    """uint8 tiles to probabilities. `encoder` is from `keras_network`, and shares its weights with it."""
    keras = import_keras()
    pixels = encoder.get_layer(PIXEL_LAYER)
    tiles = keras.Input((px, px, 3), dtype="uint8", name="tiles")
    images = keras.layers.Rescaling(1.0, name=f"floats{EXACT}")(tiles)
    images = keras.layers.LayerNormalization([1, 2, 3], center=False, scale=False, name=f"standard{EXACT}")(
        images
    )
    if not np.any(pixels.offset):
        # This network centres its own input, so it is given standardised tiles on the scale that it expects.
        scale = pixels.scale[0]
        images = keras.layers.Rescaling(_USUAL_SPREAD * scale, _USUAL_MEAN * scale, name=f"usual{EXACT}")(
            images
        )
    embeddings = keras.Model(pixels.output, encoder.output, name="backbone")(images)
    activations = keras.layers.Dense(hidden, "relu", name=_HIDDEN)(embeddings)
    scores = keras.layers.Dense(classes, "softmax", name=f"scores{EXACT}")(activations)
    network = keras.Model(tiles, scores, name="classifier")
    set_precision(network, precision)
    return network


def load_classifier(path: Path, precision: Precision, *, activations: bool = False) -> Encoder:
    """A checkpoint that gives each tile's probabilities, or else its hidden layer's activations."""
    keras = import_keras()
    network = keras.saving.load_model(path, compile=False)
    if activations:
        network = keras.Model(network.input, network.get_layer(_HIDDEN).output)
    return KerasEncoder(network, precision)
