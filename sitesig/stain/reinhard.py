"""Reinhard et al. (2001): match the mean and spread of each CIELAB channel to the target's.

Like StainTools, this uses OpenCV's 8-bit CIELAB (2.55 L, a + 128, b + 128) and counts glass as well as
tissue. It converts there and back itself, with polynomials that vectorise in place of OpenCV's tables.
"""

import sys

import numpy as np

from sitesig.stain.arrays import read_only
from sitesig.stain.blocks import (
    BLOCK,
    SECOND,
    THIRD,
    evaluate,
    f32,
    kernel,
    linear_light,
    merge_planes,
    polynomial_for,
    split_planes,
)
from sitesig.stain.normalizer import MAX_GAIN, Normalizer

_SRGB_TO_XYZ = np.array(
    [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]]
)
_RELATIVE_TO_WHITE = _SRGB_TO_XYZ / _SRGB_TO_XYZ.sum(axis=1, keepdims=True)
_TO_XYZ = tuple(_RELATIVE_TO_WHITE.astype(f32).flat)
_FROM_XYZ = tuple(np.linalg.inv(_RELATIVE_TO_WHITE).astype(f32).flat)

# Below these knees, sRGB's and CIELAB's power laws give way to straight lines.
_LIGHT_KNEE, _XYZ_KNEE = 0.0031308, 0.008856
_LIGHT_OF_LEVEL = polynomial_for(lambda level: linear_light(level / 255), 0, 255, degree=5)
# Roots are too steep near zero for a short polynomial, so these two take the square root as their argument.
_CUBE_ROOT = polynomial_for(lambda root: root ** (2 / 3), _XYZ_KNEE**0.5, 1, degree=5)
_LEVEL_OF_LIGHT = polynomial_for(
    lambda root: 255 * (1.055 * root ** (2 / 2.4) - 0.055) + 0.5, _LIGHT_KNEE**0.5, 1, degree=4
)

_LAB_SCALE, _LAB_OFFSET = (2.55, 1.0, 1.0), (0.0, 128.0, 128.0)
# Spreads under one 8-bit step are rounding, not texture.
_LEAST_SPREAD = 0.5


class Reinhard(Normalizer):
    """Reinhard normalisation, as StainTools computes it.

    >>> normalized = Reinhard().fit(target).transform(tiles)  # uint8 (N, H, W, 3)
    """

    FIELDS = ("lab_mean", "lab_std")
    # Round figures typical of a field filled with H&E-stained tissue.
    REFERENCE = ((65.0, 28.0, -15.0), (16.0, 9.0, 8.0))
    TILE_PIXELS = sys.maxsize  # all of them, since they are converted anyway

    def _convert(self, rgb: np.ndarray, spare: np.ndarray) -> np.ndarray:
        _to_lab(rgb.reshape(-1), spare.reshape(-1))
        return read_only(spare)

    def _estimate(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        estimates = _estimate_each(samples.reshape(len(samples), -1))
        return estimates, estimates[:, 3] >= _LEAST_SPREAD

    def _render(self, tiles: np.ndarray, sources: np.ndarray, chosen: np.ndarray, out: np.ndarray) -> None:
        _transfer(tiles, sources, chosen, self._target, out)


@kernel
def _estimate_each(samples: np.ndarray) -> np.ndarray:
    estimates = np.zeros((len(samples), 6))
    levels = np.empty(3 * BLOCK, np.uint8)
    pixels = samples.shape[1] // 3
    for t in range(len(samples)):
        sums = np.zeros(6)
        for start in range(0, pixels, BLOCK):
            split_planes(samples[t, 3 * start : 3 * (start + BLOCK)], levels)
            for channel in range(3):
                plane, total, squares = levels[channel * BLOCK :], np.int32(0), np.int32(0)
                for i in range(min(BLOCK, pixels - start)):
                    total, squares = np.int32(total + plane[i]), np.int32(squares + plane[i] * plane[i])
                sums[channel] += total
                sums[3 + channel] += squares
        for channel in range(3):
            mean = sums[channel] / max(pixels, 1)
            spread = np.sqrt(max(sums[3 + channel] / max(pixels, 1) - mean * mean, 0.0))
            estimates[t, channel] = (mean - _LAB_OFFSET[channel]) / _LAB_SCALE[channel]
            estimates[t, 3 + channel] = spread / _LAB_SCALE[channel]
    return estimates


@kernel
def _transfer(
    tiles: np.ndarray, sources: np.ndarray, chosen: np.ndarray, target: np.ndarray, out: np.ndarray
) -> None:
    planes, levels = np.empty(3 * BLOCK, f32), np.zeros(3 * BLOCK, np.uint8)
    gains, shifts = np.empty(3, f32), np.empty(3, f32)
    for t in range(len(tiles)):
        if not chosen[t]:
            continue
        source, tile, result = sources[t], tiles[t], out[t]
        for channel in range(3):
            gain = min(target[3 + channel] / max(source[3 + channel], 1e-6), MAX_GAIN)
            shift = (target[channel] - gain * source[channel]) * _LAB_SCALE[channel]
            gains[channel], shifts[channel] = gain, shift + (1 - gain) * _LAB_OFFSET[channel]
        for start in range(0, len(tile), 3 * BLOCK):
            split_planes(tile[start : start + 3 * BLOCK], levels)
            _rescale(levels, gains, shifts, planes)
            _block_to_rgb(planes, levels)
            merge_planes(levels, result[start : start + 3 * BLOCK])


@kernel
def _to_lab(rgb: np.ndarray, lab: np.ndarray) -> None:
    planes, levels = np.empty(3 * BLOCK, f32), np.zeros(3 * BLOCK, np.uint8)
    for start in range(0, len(rgb), 3 * BLOCK):
        split_planes(rgb[start : start + 3 * BLOCK], levels)
        _block_to_lab(levels, planes)
        merge_planes(levels, lab[start : start + 3 * BLOCK])


@kernel
def _block_to_lab(levels: np.ndarray, planes: np.ndarray) -> None:
    for i in range(3 * BLOCK):
        planes[i] = evaluate(_LIGHT_OF_LEVEL, f32(levels[i]))
    _multiply(planes, _TO_XYZ)
    for i in range(3 * BLOCK):
        curved = evaluate(_CUBE_ROOT, np.sqrt(max(planes[i], f32(_XYZ_KNEE))))
        planes[i] = min(curved, f32(7.787) * planes[i] + f32(16 / 116))
    for i in range(BLOCK):
        x, y, z = planes[i], planes[SECOND + i], planes[THIRD + i]
        # The halves make these conversions round.
        levels[i] = np.int32(f32(116 * 2.55) * y + f32(0.5 - 16 * 2.55))
        levels[SECOND + i] = np.int32(f32(500) * (x - y) + f32(128.5))
        levels[THIRD + i] = np.int32(f32(200) * (y - z) + f32(128.5))


@kernel
def _rescale(levels: np.ndarray, gains: np.ndarray, shifts: np.ndarray, planes: np.ndarray) -> None:
    for channel in range(3):
        before, after = levels[channel * BLOCK :], planes[channel * BLOCK :]
        gain, shift = gains[channel], shifts[channel]
        for i in range(BLOCK):
            after[i] = np.floor(min(max(gain * f32(before[i]) + shift, f32(0)), f32(255)))


@kernel
def _block_to_rgb(planes: np.ndarray, levels: np.ndarray) -> None:
    for i in range(BLOCK):
        y = planes[i] * f32(1 / 116 / 2.55) + f32(16 / 116)
        x = y + (planes[SECOND + i] - f32(128)) * f32(1 / 500)
        z = y - (planes[THIRD + i] - f32(128)) * f32(1 / 200)
        planes[i], planes[SECOND + i], planes[THIRD + i] = _cube(x), _cube(y), _cube(z)
    _multiply(planes, _FROM_XYZ)
    for i in range(3 * BLOCK):
        curved = evaluate(_LEVEL_OF_LIGHT, np.sqrt(max(planes[i], f32(_LIGHT_KNEE))))
        straight = planes[i] * f32(255 * 12.92) + f32(0.5)
        levels[i] = min(max(np.int32(min(curved, straight)), np.int32(0)), np.int32(255))


@kernel
def _cube(value: np.float32) -> np.float32:
    straight = value * f32(1 / 7.787) - f32(16 / 116 / 7.787)
    return value * value * value if value > f32(_XYZ_KNEE ** (1 / 3)) else straight


@kernel
def _multiply(planes: np.ndarray, matrix: tuple[np.float32, ...]) -> None:
    for i in range(BLOCK):
        first, second, third = planes[i], planes[SECOND + i], planes[THIRD + i]
        planes[i] = matrix[0] * first + matrix[1] * second + matrix[2] * third
        planes[SECOND + i] = matrix[3] * first + matrix[4] * second + matrix[5] * third
        planes[THIRD + i] = matrix[6] * first + matrix[7] * second + matrix[8] * third
