"""Lanczos resampling, as Pillow defines it, for every read path alike."""

import math
from functools import lru_cache
from typing import NamedTuple

import cv2
import numba
import numpy as np

_LOBES = 3
_TAPS_PER_PASS = 2 * _LOBES


class Weights(NamedTuple):
    """For each output pixel along one axis, the input pixels that it mixes and the share of each."""

    pixels: np.ndarray
    shares: np.ndarray


@lru_cache(maxsize=512)
def lanczos_weights(
    length: int, count: int, start: float, step: float, shift: float = 0.0, sharpen: float = 0.0
) -> Weights:
    """Weights for `count` outputs, each `step` inputs wide, from `start` within `length` inputs.

    The input is in effect first moved by `shift` (under a pixel) with linear interpolation, and filtered
    with (-sharpen, 1 + 2 sharpen, -sharpen).
    """
    stretch = max(step, 1.0)
    taps = _TAPS_PER_PASS * math.ceil(stretch - 0.05)  # what this leaves of the tails is under 0.001
    centres = start + (np.arange(count)[:, None] + 0.5) * step - 0.5
    pixels = np.floor(centres + shift).astype(np.int64) + np.arange(1 - taps // 2, 1 + taps // 2)

    def kernel(offset: float) -> np.ndarray:
        distance = (pixels - offset - centres) / stretch
        return np.sinc(distance) * np.sinc(distance / _LOBES) * (np.abs(distance) < _LOBES)

    shares = (1 - abs(shift) + 2 * sharpen) * kernel(0)
    shares += (max(shift, 0) - sharpen) * kernel(1) + (max(-shift, 0) - sharpen) * kernel(-1)
    shares *= (pixels >= 0) & (pixels < length)
    shares /= shares.sum(axis=1, keepdims=True)
    return Weights(pixels.clip(0, length - 1), shares.astype(np.float32))


def resample(rgb: np.ndarray, across: Weights, down: Weights) -> np.ndarray:
    """uint8 (H, W, 3) to uint8 (len(down), len(across), 3)."""
    # Whole rows mix with vector instructions, and columns do not; so the columns are turned into rows.
    for weights in (down, across):
        mixed = np.empty((len(weights.pixels), rgb.shape[1], 3), np.uint8)
        _mix_rows(rgb.reshape(len(rgb), -1), *weights, mixed.reshape(len(mixed), -1))
        rgb = cv2.transpose(mixed)
    return rgb


@numba.njit(cache=True, nogil=True, fastmath=True)
def _mix_rows(rows: np.ndarray, pixels: np.ndarray, shares: np.ndarray, out: np.ndarray) -> None:
    f32 = np.float32
    total = np.empty(rows.shape[1], f32)
    for i in range(len(out)):
        total[:] = 0.5
        for k in range(0, pixels.shape[1], _TAPS_PER_PASS):
            p, s = pixels[i, k:], shares[i, k:]
            r0, r1, r2, r3, r4, r5 = rows[p[0]], rows[p[1]], rows[p[2]], rows[p[3]], rows[p[4]], rows[p[5]]
            s0, s1, s2, s3, s4, s5 = s[0], s[1], s[2], s[3], s[4], s[5]
            for j in range(len(total)):
                first = s0 * f32(r0[j]) + s1 * f32(r1[j]) + s2 * f32(r2[j])
                total[j] += first + s3 * f32(r3[j]) + s4 * f32(r4[j]) + s5 * f32(r5[j])
        row = out[i]
        for j in range(len(total)):
            row[j] = np.int32(min(max(total[j], f32(0)), f32(255)))
