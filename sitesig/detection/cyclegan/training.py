"""Training on unpaired tiles of two domains."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from sitesig.detection.augmentation import turn
from sitesig.detection.cyclegan.networks import for_tiles
from sitesig.detection.settings import CycleGanSettings
from sitesig.errors import RunError
from sitesig.models.runtime import import_keras, in_fixed_order

TILES_PER_SLIDE = 100
_SCALE_REACH = 0.1
_AVERAGING = 0.98
Tiles = np.ndarray | Sequence[np.ndarray]


def train_cyclegan(source: Tiles, target: Tiles, settings: CycleGanSettings, *, seed: int) -> Any:
    """The generator from `source` to `target`, both uint8 tiles, as a network for `Translator`."""
    from sitesig.detection.cyclegan.objective import HISTORY, CycleGan

    keras, rng = import_keras(), np.random.default_rng(seed)
    keras.utils.set_random_seed(seed)
    rate = keras.optimizers.schedules.ExponentialDecay(
        settings.learning_rate, settings.halve_every * settings.steps, 0.5, staircase=True
    )
    pixels = (np.concatenate([tile[::4, ::4].reshape(-1, 3) for tile in tiles]) for tiles in (source, target))
    model = CycleGan(settings, *(some / 127.5 - 1 for some in pixels))
    model.compile(
        keras.optimizers.Adam(rate, beta_1=0.5, use_ema=True, ema_momentum=_AVERAGING), lambda _, loss: loss
    )
    for _ in range(settings.epochs * settings.steps):
        images = [
            np.stack(
                [_crop(tiles[at], settings.px, rng) for at in rng.integers(len(tiles), size=settings.batch)]
            )
            for tiles in (source, target)
        ]
        places = rng.choice(HISTORY, settings.batch, replace=False).astype(np.int32)
        with in_fixed_order():
            loss = model.train_on_batch((*images, places), np.zeros(settings.batch, np.float32))
        if not np.isfinite(loss):
            raise RunError("The CycleGAN's training diverged. Lower `cyclegan.learning_rate`.")
    # Adversaries circle their balance; the running mean of their weights lies nearer to it.
    model.optimizer.finalize_variable_values(model.trainable_variables)
    return for_tiles(model.to_target)


def _crop(tile: np.ndarray, px: int, rng: np.random.Generator) -> np.ndarray:
    """Turned, mirrored and scaled. Only half are scaled, since interpolation changes sharpness."""
    side = round(px * rng.uniform(1 - _SCALE_REACH, 1 + _SCALE_REACH)) if rng.random() < 0.5 else px
    if (short := side - min(tile.shape[:2])) > 0:
        tile = cv2.copyMakeBorder(tile, 0, short, 0, short, cv2.BORDER_REFLECT)
    y, x = (rng.integers(length - side + 1) for length in tile.shape[:2])
    crop = cv2.resize(tile[y : y + side, x : x + side], (px, px), interpolation=cv2.INTER_CUBIC)
    return turn(crop, rng).astype(np.float32) / 127.5 - 1
