"""Building blocks of the per-pixel kernels.

A kernel works on one block of pixels at a time, held as three planes in one flat array (red at `i`, green
at `SECOND + i`, blue at `THIRD + i`). A block stays in the first-level cache, and each short loop over it
compiles to vector instructions. Polynomials stand in for exp and pow, which would not.
"""

from collections.abc import Callable

import numpy as np
from numba import njit

# Not 1024: planes exactly 4096 bytes apart would compete for the same cache sets.
BLOCK = 960
SECOND, THIRD = BLOCK, 2 * BLOCK

kernel = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")

# Numba widens float32 to float64 on meeting a plain Python number, which halves a vector's lanes.
f32 = np.float32


def linear_light(srgb: np.ndarray) -> np.ndarray:
    """sRGB's values, from 0 to 1, as amounts of light."""
    return np.where(srgb > 0.04045, ((srgb + 0.055) / 1.055) ** 2.4, srgb / 12.92)


_LEVELS = np.arange(256) / 255
OPTICAL_DENSITY = np.maximum(-np.log(np.maximum(_LEVELS, 1 / 255)), 1e-6).astype(f32)
LINEAR_LIGHT = linear_light(_LEVELS).astype(f32)


def polynomial_for(function: Callable, low: float, high: float, *, degree: int) -> tuple[np.float32, ...]:
    """Coefficients, highest power first, of a near-minimax fit of `function` from `low` to `high`."""
    fit = np.polynomial.Chebyshev.interpolate(function, degree, domain=(low, high))
    return tuple(fit.convert(kind=np.polynomial.Polynomial).coef[::-1].astype(f32))


@kernel
def evaluate(coefficients: tuple[np.float32, ...], x: np.float32) -> np.float32:
    value = coefficients[0]
    for coefficient in coefficients[1:]:
        value = value * x + coefficient
    return value


@kernel
def split_planes(pixels: np.ndarray, planes: np.ndarray) -> None:
    """Spread up to one block of flat RGBRGB... bytes over three planes."""
    for i in range(len(pixels) // 3):
        planes[i] = pixels[3 * i]
        planes[SECOND + i] = pixels[3 * i + 1]
        planes[THIRD + i] = pixels[3 * i + 2]


@kernel
def merge_planes(planes: np.ndarray, pixels: np.ndarray) -> None:
    """The inverse of `split_planes`."""
    for i in range(len(pixels) // 3):
        pixels[3 * i] = planes[i]
        pixels[3 * i + 1] = planes[SECOND + i]
        pixels[3 * i + 2] = planes[THIRD + i]
