"""Normalising tiles, each from its own estimate, to a target that was fitted beforehand."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from benchmarks.contenders import Shard, Work, import_tiatoolbox_tool

_TENSORFLOW_BATCH = 4


def sitesig(method: str, tiles: str, target: str, shard: Shard) -> Work:
    from sitesig import stain

    normalizer, batch = getattr(stain, method)().fit(np.load(target)), np.load(tiles)
    # A tile that is passed through would flatter the rate.
    if normalizer.normalize(batch).fallbacks:
        raise RuntimeError("Some benchmark tiles gave no estimate.")
    return lambda: len(normalizer.transform(batch))


def slideflow_tensorflow(method: str, tiles: str, target: str, shard: Shard) -> Work:
    import slideflow as sf
    import tensorflow as tf

    normalizer = sf.norm.autoselect(f"{method.lower()}_fast", backend="tensorflow")
    normalizer.fit(np.load(target))
    batch = np.load(tiles)
    size = _TENSORFLOW_BATCH if normalizer.vectorized else 1
    runs = [
        tf.constant(batch[at : at + size] if size > 1 else batch[at]) for at in range(0, len(batch), size)
    ]
    # The lambda keeps the normaliser alive: a tf.function holds its object only weakly.
    work = _one_by_one(lambda run: normalizer.tf_to_tf(run), runs)
    return lambda: work() * len(batch) / len(runs)


def slideflow_opencv(method: str, tiles: str, target: str, shard: Shard) -> Work:
    import slideflow as sf

    normalizer = sf.norm.autoselect(f"{method.lower()}_fast", backend="opencv")
    normalizer.fit(np.load(target))
    return _one_by_one(normalizer.rgb_to_rgb, np.load(tiles))


def staintools(method: str, tiles: str, target: str, shard: Shard) -> Work:
    from staintools import ReinhardColorNormalizer, StainNormalizer

    normalizer = ReinhardColorNormalizer() if method == "Reinhard" else StainNormalizer(method)
    normalizer.fit(np.load(target))
    return _one_by_one(normalizer.transform, np.load(tiles))


def tiatoolbox(method: str, tiles: str, target: str, shard: Shard) -> Work:
    normalizer = import_tiatoolbox_tool("stainnorm").get_normalizer(method.lower())
    normalizer.fit(np.load(target))
    return _one_by_one(normalizer.transform, np.load(tiles))


def torchstain_torch(method: str, tiles: str, target: str, shard: Shard) -> Work:
    import torch

    def load(file: str) -> Any:
        return torch.from_numpy(np.load(file)).movedim(-1, -3).contiguous()

    return _torchstain("torch", method, load(tiles), load(target))


def torchstain_numpy(method: str, tiles: str, target: str, shard: Shard) -> Work:
    return _torchstain("numpy", method, np.load(tiles), np.load(target))


def _torchstain(backend: str, method: str, tiles: Any, target: Any) -> Work:
    from torchstain import normalizers

    normalizer = getattr(normalizers, f"{method}Normalizer")(backend=backend)
    normalizer.fit(target)
    options = {"stains": False} if method == "Macenko" else {}
    return _one_by_one(lambda tile: normalizer.normalize(tile, **options), tiles)


def _one_by_one(normalize: Callable, tiles: Sequence) -> Work:
    def work() -> int:
        for tile in tiles:
            normalize(tile)
        return len(tiles)

    return work
