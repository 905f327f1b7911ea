"""ResNet-18 embeddings. Each contender saves its own, so that they can be compared."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.contenders import Shard, Work

_ENCODER = "hf://timm/resnet18.a1_in1k"
_TENSORFLOW_BATCH = 16


def embeddings_file(tiles: str | Path, contender: str) -> Path:
    return Path(tiles).with_suffix(f".{contender}.npy")


def sitesig(tiles: str, shard: Shard, precision: str | None = None) -> Work:
    return _embed(_encoder(precision).embed, tiles, precision or "sitesig")


def tensorflow(tiles: str, shard: Shard, precision: str = "float32") -> Work:
    def embed(batch: np.ndarray) -> np.ndarray:
        starts = range(0, len(batch), _TENSORFLOW_BATCH)
        return np.concatenate([_graph()(batch[start : start + _TENSORFLOW_BATCH]) for start in starts])

    return _embed(embed, tiles, "tensorflow")


def _embed(embed: Callable[[np.ndarray], np.ndarray], tiles: str, contender: str) -> Work:
    batch = np.load(tiles)
    np.save(embeddings_file(tiles, contender), embed(batch))
    return lambda: len(embed(batch))


@cache
def _encoder(precision: Any) -> Any:
    from sitesig import load_encoder

    return load_encoder(_ENCODER, precision=precision)


@cache
def _graph() -> Any:
    """The same keras-hub network, as a plain TensorFlow graph in float32."""
    import tensorflow as tf

    from sitesig.models.networks import keras_network
    from sitesig.models.sources import fetch

    network = keras_network(fetch(_ENCODER), None)
    return tf.function(lambda batch: network(batch, training=False))
