"""The pixels that an estimate is made from, and a first look at what stain they hold."""

from math import gcd

import numpy as np

from sitesig.stain.arrays import read_only
from sitesig.stain.blocks import OPTICAL_DENSITY, f32, kernel

_SCREENED_PIXELS = 2048
# Sensor and JPEG noise keep the channels of glass, or of a grey image, closer together than this.
_LEAST_CHROMA = 12
_LEAST_COLOURED_SHARE = 0.02
# Eosin absorbs at most a third as much red as green; haematoxylin absorbs both about equally.
_EOSIN_RED_PER_GREEN = f32(1 / 3)
_LEAST_EXCESS_RED = f32(0.06)
_LEAST_HAEMATOXYLIN_SHARE = 0.002


def sample_each(tiles: np.ndarray, most: int) -> np.ndarray:
    """At most `most` evenly spread pixels of every tile, as (N, pixels, 3)."""
    count, height, width, _ = tiles.shape
    if height * width <= most:
        return tiles.reshape(count, height * width, 3)
    return read_only(_every_nth(tiles.reshape(count, -1), _step(height * width, width, most)))


def sample_together(tiles: np.ndarray, most: int) -> np.ndarray:
    """About `most` evenly spread pixels of all the tiles, as (1, pixels, 3)."""
    if not len(tiles):
        return read_only(np.empty((1, 0, 3), np.uint8))
    return sample_each(tiles, max(1, most // len(tiles))).reshape(1, -1, 3)


def sample_inside(image: np.ndarray, mask: np.ndarray, most: int) -> np.ndarray:
    """About `most` evenly spread pixels of an image's mask, as (1, pixels, 3)."""
    step = _step(int(np.count_nonzero(mask)), mask.shape[1], most)
    return read_only(image.reshape(-1, 3)[::step][mask.ravel()[::step]][None])


def screen(tiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of (N, H, W, 3): whether it has any colour, and whether it has more than eosin."""
    coloured, haematoxylin = _stained_shares(sample_each(tiles, _SCREENED_PIXELS))
    has_colour = coloured >= _LEAST_COLOURED_SHARE
    return has_colour, has_colour & (haematoxylin >= _LEAST_HAEMATOXYLIN_SHARE)


def _step(pixels: int, width: int, most: int) -> int:
    step = max(1, -(-pixels // most))
    # A step that shares a factor with the width would never visit some columns.
    while step > 1 and gcd(step, width) > 1:
        step += 1
    return step


@kernel
def _every_nth(tiles: np.ndarray, step: int) -> np.ndarray:
    count = (tiles.shape[1] // 3 + step - 1) // step
    samples = np.empty((len(tiles), count, 3), np.uint8)
    for t in range(len(tiles)):
        tile, sample = tiles[t], samples[t].reshape(-1)
        for i in range(count):
            for channel in range(3):
                sample[3 * i + channel] = tile[np.uint64(3 * step * i + channel)]
    return samples


@kernel
def _stained_shares(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    coloured, haematoxylin = np.zeros(len(samples)), np.zeros(len(samples))
    pixels = max(samples.shape[1], 1)
    for t in range(len(samples)):
        with_colour = with_haematoxylin = 0
        for i in range(samples.shape[1]):
            red, green, blue = samples[t, i, 0], samples[t, i, 1], samples[t, i, 2]
            excess_red = OPTICAL_DENSITY[red] - _EOSIN_RED_PER_GREEN * OPTICAL_DENSITY[green]
            has_colour = max(red, green, blue) - min(red, green, blue) > _LEAST_CHROMA
            with_colour += has_colour
            with_haematoxylin += has_colour & (excess_red > _LEAST_EXCESS_RED)
        coloured[t], haematoxylin[t] = with_colour / pixels, with_haematoxylin / pixels
    return coloured, haematoxylin
