"""A slide's likelihood map from one U-Net, over the same windows. Each counts the mm² of its slide."""

from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.contenders import Shard, Work

_CLASSES, _PX, _OVERLAP, _MPP = 5, 256, 0.5, 1.008
_KERAS_BATCH = 8


def map_file(slide: str | Path, contender: str) -> Path:
    return Path(slide).with_suffix(f".{contender}.npy")


def sitesig(slide: str, width: float, levels: int, shard: Shard) -> Work:
    """All that a study does with a slide: tissue, map, features and regions."""
    from sitesig.detection.features import map_features
    from sitesig.detection.maps import STEPS, Detector, map_slide
    from sitesig.detection.regions import detected_regions
    from sitesig.detection.scan import Scan, find_tissue
    from sitesig.slides.reading.opening import open_slide

    detector = Detector(_encoder(width, levels), _CLASSES, [0], _PX, _OVERLAP)

    def work() -> float:
        with closing(open_slide(Path(slide))) as source:
            mpp = source.description.mpp[0]
            found = map_slide(Scan(source, mpp, find_tissue(source, mpp)[1], _MPP), detector)
        map_features(found)
        detected_regions(found, mpp)
        np.save(map_file(slide, "sitesig"), found.likelihood[:1000, :1000] / STEPS)
        return found.kind.size * (found.mpp / 1000) ** 2

    return work


def keras(slide: str, width: float, levels: int, shard: Shard) -> Work:
    """OpenSlide, batches through a compiled Keras model, and tent weights. It finds no tissue or regions."""
    from openslide import OpenSlide

    from sitesig.models.runtime import import_keras

    network = import_keras().Sequential([_network(width, levels), import_keras().layers.Softmax()])
    stride = int(_PX * (1 - _OVERLAP))
    tent = np.minimum(np.arange(_PX), np.arange(_PX)[::-1]) + 0.5
    weight = np.outer(tent, tent).astype(np.float32)

    def work() -> float:
        with OpenSlide(slide) as source:
            (columns, rows), downsample = source.level_dimensions[1], int(source.level_downsamples[1])
            total, weights = np.zeros((2, rows, columns), np.float32)
            corners = [
                (x, y) for y in range(0, rows - stride, stride) for x in range(0, columns - stride, stride)
            ]
            for start in range(0, len(corners), _KERAS_BATCH):
                batch = corners[start : start + _KERAS_BATCH]
                regions = (
                    source.read_region((x * downsample, y * downsample), 1, (_PX, _PX)) for x, y in batch
                )
                results = network.predict_on_batch(np.stack([one.convert("RGB") for one in regions]))
                for (x, y), result in zip(batch, results, strict=True):
                    total[y : y + _PX, x : x + _PX] += weight * result[..., 0]
                    weights[y : y + _PX, x : x + _PX] += weight
        np.save(map_file(slide, "keras"), (total / weights).reshape(rows // 4, 4, -1, 4).mean(axis=(1, 3)))
        return total.size * (_MPP / 1000) ** 2

    return work


@cache
def _network(width: float, levels: int) -> Any:
    from sitesig.detection.networks.building import build_network
    from sitesig.detection.settings import Architecture

    return build_network("unet", _CLASSES, Architecture(width=width, levels=levels), seed=0)


@cache
def _encoder(width: float, levels: int) -> Any:
    from sitesig.models.encoders import OpenVinoEncoder
    from sitesig.models.networks import openvino_from_keras
    from sitesig.models.runtime import cpu_precision

    return OpenVinoEncoder(openvino_from_keras(_network(width, levels)), cpu_precision())
