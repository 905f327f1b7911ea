"""First-order and Haralick statistics of an image: equations 1 to 8 of Howard et al. (2021).

One pass counts levels and pairs of neighbouring grey levels; every statistic follows from those counts.
"""

import cv2
import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from sitesig.parallel import core_count, stream_map
from sitesig.stain.arrays import as_image

_FIRST_ORDER = ("mean", "std", "skewness", "kurtosis", "entropy")
_TEXTURE = ("contrast", "dissimilarity", "homogeneity", "asm", "correlation")
STATISTICS = (
    *(f"{colour}_{name}" for colour in ("red", "green", "blue") for name in _FIRST_ORDER),
    *_TEXTURE,
)

# Pixels outside the mask get this level, whose counts are dropped, so that pairs need no checking.
_OUTSIDE = 256
_LEVELS = _OUTSIDE + 1
_PIXELS_PER_BAND = 1_500_000


def image_statistics(
    rgb: ArrayLike, mask: ArrayLike | None = None, *, threads: int | None = None
) -> dict[str, float]:
    """The 20 `STATISTICS` of uint8 (H, W, 3), inside the boolean `mask` (H, W) if there is one.

    Moments are the population's, kurtosis is m4 / m2² (not excess) and entropy is in nats. Texture is
    that of OpenCV's grey at a distance of one pixel, averaged over four angles; a pair of pixels counts
    only if both are inside. What is undefined is NaN: everything for an empty mask, texture without any
    pair, and the skewness and kurtosis of a flat channel.
    """
    image, inside = as_image(rgb, mask)
    height, width = inside.shape
    rows = max(1, _PIXELS_PER_BAND // width)
    tops = range(0, height, rows)

    def count_band(top: int) -> tuple[np.ndarray, np.ndarray]:
        band = slice(top, top + rows + 1)  # with the row below, for the pairs that reach into it
        grey = cv2.cvtColor(image[band], cv2.COLOR_RGB2GRAY)
        return _count(image[top : top + rows], grey, inside[band])

    bands = stream_map(count_band, tops, threads=min(threads or core_count(), len(tops)))
    levels, pairs = next(bands)
    for band_levels, band_pairs in bands:
        levels, pairs = np.add(levels, band_levels, dtype=int), np.add(pairs, band_pairs, dtype=int)
    values = [value for counts in levels[:, :_OUTSIDE] for value in _first_order(counts)]
    angles = [_texture(counts) for counts in pairs if counts[:_OUTSIDE, :_OUTSIDE].max()]
    values.extend(np.mean(angles, axis=0) if angles else [np.nan] * len(_TEXTURE))
    return dict(zip(STATISTICS, map(float, values), strict=True))


def _first_order(counts: np.ndarray) -> tuple[float, ...]:
    level = np.flatnonzero(counts)
    if not len(level):
        return (np.nan,) * len(_FIRST_ORDER)
    share = counts[level] / counts.sum()
    mean = share @ level
    m2, m3, m4 = (share @ (level - mean) ** power for power in (2, 3, 4))
    skewness, kurtosis = (m3 / m2**1.5, m4 / m2**2) if len(level) > 1 else (np.nan, np.nan)
    return mean, np.sqrt(m2), skewness, kurtosis, share @ np.log(1 / share)


@njit(cache=True, nogil=True)
def _texture(counts: np.ndarray) -> tuple[float, ...]:
    by_first, by_second = np.zeros(_OUTSIDE, np.int64), np.zeros(_OUTSIDE, np.int64)
    for row in range(_OUTSIDE):
        by_first[row] = counts[row, :_OUTSIDE].sum()
        by_second += counts[row, :_OUTSIDE]
    total, level = by_first.sum(), np.arange(_OUTSIDE)
    first_mean, second_mean = (by_first * level).sum() / total, (by_second * level).sum() / total
    contrast = dissimilarity = homogeneity = asm = covariance = first_variance = second_variance = 0.0
    seconds = np.flatnonzero(by_second)
    for i in np.flatnonzero(by_first):
        for j in seconds:
            if counts[i, j]:
                share = counts[i, j] / total
                contrast += share * (i - j) ** 2
                dissimilarity += share * abs(i - j)
                homogeneity += share / (1 + (i - j) ** 2)
                asm += share**2
                covariance += share * (i - first_mean) * (j - second_mean)
                first_variance += share * (i - first_mean) ** 2
                second_variance += share * (j - second_mean) ** 2
    spread = np.sqrt(first_variance * second_variance)
    # A flat image has a correlation of 1, as in scikit-image.
    return contrast, dissimilarity, homogeneity, asm, covariance / spread if spread else 1.0


@njit(cache=True, nogil=True)
def _count(rgb: np.ndarray, grey: np.ndarray, inside: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Counts of each channel's levels, and of pairs to the right, lower right, below and lower left."""
    height, width, _ = rgb.shape
    levels, pairs = np.zeros((3, _LEVELS), np.uint32), np.zeros((4, _LEVELS, _LEVELS), np.uint32)
    red, green, blue = levels[0], levels[1], levels[2]
    cells, plane = pairs.reshape(-1), _LEVELS * _LEVELS
    row, below = np.full(width + 2, _OUTSIDE, np.uint16), np.full(width + 2, _OUTSIDE, np.uint16)
    _mask_row(grey, inside, 0, below)
    for y in range(height):
        row, below = below, row
        _mask_row(grey, inside, y + 1, below)
        pixels = rgb[y].reshape(-1)
        for x in range(width):
            if row[x + 1] == _OUTSIDE:
                continue
            red[pixels[3 * x]] += 1
            green[pixels[3 * x + 1]] += 1
            blue[pixels[3 * x + 2]] += 1
            start = row[x + 1] * _LEVELS
            cells[start + row[x + 2]] += 1
            cells[start + plane + below[x + 2]] += 1
            cells[start + 2 * plane + below[x + 1]] += 1
            cells[start + 3 * plane + below[x]] += 1
    return levels, pairs


@njit(cache=True, nogil=True)
def _mask_row(grey: np.ndarray, inside: np.ndarray, y: int, padded: np.ndarray) -> None:
    if y == len(grey):
        padded[:] = _OUTSIDE
        return
    for x in range(grey.shape[1]):
        padded[x + 1] = grey[y, x] if inside[y, x] else _OUTSIDE
