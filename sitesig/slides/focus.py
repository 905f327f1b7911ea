"""A focus score that depends on neither stain strength nor the scan's resolution."""

import cv2
import numba
import numpy as np

# Scanners and sites differ in detail finer than this, so finer detail must not decide which tiles are kept.
_FINE_UM = 2.0
_COARSE_FACTOR = 3
_SAMPLES_PER_SIDE = 48
_NOISE = 1.0  # grey levels of curvature


def focus_score(tile: np.ndarray, mpp: float) -> float:
    """Curvature of the green channel over 2 µm, relative to that over 6 µm.

    About 0.5 for sharp tissue, 0.3 under a Gaussian blur of 1.2 µm and 0.1 under one of 3 µm.
    """
    side = len(tile)
    lag = max(min(round(_FINE_UM / mpp), side // (4 * _COARSE_FACTOR)), 1)
    stride = max(side // _SAMPLES_PER_SIDE, 1)
    reach = _COARSE_FACTOR * lag
    # Sensor noise and JPEG blocks are sharp even where the tissue is not.
    green = cv2.blur(cv2.extractChannel(tile, 1), (lag, lag))
    fine, coarse = (_curvature(green, distance, reach, stride) for distance in (lag, reach))
    return max(fine - _NOISE, 0) / max(coarse, _NOISE)


@numba.njit(cache=True, nogil=True)
def _curvature(green: np.ndarray, lag: int, margin: int, stride: int) -> float:
    total = count = 0
    for y in range(margin, green.shape[0] - margin, stride):
        for x in range(margin, green.shape[1] - margin, stride):
            twice = 2 * np.int64(green[y, x])
            total += abs(twice - green[y, x - lag] - green[y, x + lag])
            total += abs(twice - green[y - lag, x] - green[y + lag, x])
            count += 2
    return total / count
